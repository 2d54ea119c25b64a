"""Nothing of the outer realm reaches a Cell."""

import pytest

pytestmark = pytest.mark.asyncio(loop_scope="module")

# An object of the outer realm has a prototype chain that ends at another Object.prototype.
FOREIGN = """
function isForeign(value) {
  if (Object(value) !== value) return false;
  let top = value;
  while (Object.getPrototypeOf(top)) top = Object.getPrototypeOf(top);
  return top !== Object.prototype && Object.hasOwn(top, "isPrototypeOf");
}
"""


async def test_only_the_documented_globals_exist(shared):
    absent = ["process", "require", "fetch", "setTimeout", "Worker", "WebAssembly", "Buffer", "window", "crypto"]
    assert await shared.value(f"{absent}.filter(name => name in globalThis)") == []
    assert await shared.value("[Object.keys(Deno), Deno.version.deno, Object.isFrozen(Deno.version)]") == [
        *(["version"], "2.9.5", True)
    ]


async def test_everything_reachable_belongs_to_the_guest(shared):
    await shared.value(FOREIGN)
    found = await shared.value("""
      const caught = async (attempt) => { try { return await attempt() } catch (error) { return error } };
      const pending = [globalThis, tools.echo, tools.echo({}), await tools.echo({a: [1]}), new URL("a://b").searchParams,
        new TextEncoder().encode("a"), structuredClone([new Date(), new Map()]), ...await Promise.all([
          tools.fail, () => new URL("?"), () => atob("*"), () => new TextDecoder("?"), () => eval("1"),
          () => new TextDecoder("utf-8", {fatal: true}).decode(new Uint8Array([255])), () => structuredClone(caught),
        ].map(caught))];
      const seen = new Set();
      while (pending.length) {
        const value = pending.pop();
        if (Object(value) !== value || seen.has(value)) continue;
        seen.add(value);
        pending.push(Object.getPrototypeOf(value));
        for (const key of Reflect.ownKeys(value)) {
          pending.push(...Object.values(Object.getOwnPropertyDescriptor(value, key)));
        }
      }
      [seen.size > 500, [...seen].filter(isForeign).length]""")
    assert found == [True, 0]


@pytest.mark.parametrize("call", ["btoa('a')", "new URL('a://b')", "new TextDecoder().decode()", "new Error().stack"])
async def test_a_stack_overflow_inside_the_bridge_gives_a_guest_error(shared, call):
    await shared.value(FOREIGN)
    errors = await shared.value(f"""
      const errors = []; let tries = 0;
      (function dive() {{
        try {{ dive() }} catch {{}}
        if (tries++ < 400) try {{ {call} }} catch (error) {{ errors[errors.length] = error }}
      }})();
      errors.map(isForeign)""")
    assert errors and not any(errors)


async def test_stack_hooks_cannot_be_installed(shared):
    cell = """
      let called = false; const hook = () => called = true;
      Error.prepareStackTrace = hook; Reflect.defineProperty(Error, "prepareStackTrace", {value: hook});
      Error = {prepareStackTrace: hook}; Reflect.set(globalThis, "Error", {prepareStackTrace: hook});
      [typeof new TypeError().stack, called]"""
    assert await shared.value(cell) == ["string", False]
