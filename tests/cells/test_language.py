"""What a Cell may say, what it gives back, and how its mistakes are reported."""

import json
import re
import subprocess

import pytest

from toolkit.sandbox.launch import deno_path

pytestmark = pytest.mark.asyncio(loop_scope="module")

VALUES = [
    ("```ts\n6*7\n```", 42),
    ("\ufeff```\r\n6*7\r\n```\r\n", 42),
    ("async () => { return 42 }", 42),
    ("(async function () { return 42 })", 42),
    ("'```ts\\n1\\n```'", "```ts\n1\n```"),
    ("#!/usr/bin/env deno\n1", 1),
    ("if (true) return await 1; 2", 1),
    ("1;;  // done", 1),
    ("const id = <T,>(x: T): T => x; id<number>(3)", 3),
    ("function first(x) { return x }; first<string>('a')", "a"),
    ("interface I { a: 1\n b: 2 }\ntype T<in out U> = { u: U }; declare const q: I;"
     "<number>({n: 1} satisfies object).n", 1),
    ("1 + 1 as number * 2", 4),
    ("function o(a: string): 1; function o(a: any) { return 1 }; o!('')", 1),
    ("String.raw`\\unicode\\xz`", "\\unicode\\xz"),
    ("let shut = 0; { using r = { [Symbol.dispose]() { shut++ } } } for (using r of [null]); shut", 1),
    ("enum K {A}; 'const enum Z'", "const enum Z"),
    ("({import: 'import'}).import", "import"),
    ("const é = '😀'; const size: /* 😀 */ number = é.length; size", 2),
    ("null", None),
    ("const arrow = () => {}\n[1].map(n => n + 1)", [2]),
    ("({a: undefined, b: [undefined], d: new Date(0)})", {"b": [None], "d": "1970-01-01T00:00:00.000Z"}),
    ("[new Set([1]), new Map([['k', 2]]), new (class { x = 3 })(), new Uint8Array(1)]", [[1], {"k": 2}, {"x": 3}, [0]]),
    ("new RangeError('r')", {"name": "RangeError", "message": "r"}),
    ("const twice = {}; [twice, twice]", [{}, {}]),
    ("JSON.parse('{\"__proto__\": {\"a\": 1}}')", {"__proto__": {"a": 1}}),
    ("'😀'[0]", "\ud83d"),
    ("'\ud83d'.length", 1),
    ("(await tools.echo({half: '😀'[0], gone: undefined})).structuredContent", {"half": "\ud83d"}),
    ("await tools.echo()", {"content": [], "structuredContent": {}}),
    ("await tools.text({size: 2})", {"content": [{"type": "text", "text": "xx"}]}),
    ("try { await tools.fail() } catch (e) { return [e instanceof CodeModeToolError, e.message] }", [True, "It broke"]),
    ("[Object.keys(tools).includes('sleep'), 'nope' in tools, await tools === tools]", [True, False, True]),
    ("const u = new URL('../b?x=1#h', 'https://e.test/a/c'); u.searchParams.append('y', 'é 1'); u.port = '81'; u",
     "https://e.test:81/b?x=1&y=%C3%A9+1#h"),
    ("const p = new URLSearchParams({b: 1, a: 2}); p.set('b', 3); p.sort(); [...p, URL.canParse('x')]",
     [["a", "2"], ["b", "3"], False]),
    ("const t = new TextDecoder(), e8 = new TextEncoder().encode('é😀');"
     "[e8.length, t.decode(e8.slice(0, 3), {stream: true}), t.decode(e8.slice(3))]", [6, "é", "😀"]),
    ("new TextEncoder().encodeInto('aé😀', new Uint8Array(5))", {"read": 2, "written": 3}),
    ("[btoa('a\\xff'), atob('Yf8=')]", ["Yf8=", "a\xff"]),
    ("const c = {m: new Map([[1, new Date(5)]])}; c.c = c; const k = structuredClone(c);"
     "[k.c === k, k !== c, +k.m.get(1)]", [True, True, 5]),
]  # fmt: skip

ERRORS = [
    ("const a: number = 1;\n\nconst b: any = null;\n  b.x", "script", "TypeError: .* at cell:4:5$"),
    ("```ts\nconst s = '😀é', t = nope\n```", "script", "ReferenceError: nope is not defined at cell:2:22$"),
    ("enum P {A}\r\n\r\nlet   z =   nope", "script", "at cell:3:13$"),
    ("1;\n await tools.fail()", "script", "^CodeModeToolError: It broke at cell:2:2$"),
    ("let x = ;", "script", "^SyntaxError: Expression expected at cell:1:9$"),
    ("1;\nbreak", "script", "^SyntaxError: Illegal break"),
    ("const c", "script", "^SyntaxError: Missing initializer"),
    ("});(async()=>{", "script", "^SyntaxError"),
    ("1 /* open", "script", "Unterminated comment"),
    ("throw {code: 5}", "script", r"^Uncaught \{code: 5\}$"),
    ("throw new Error('a', {cause: new Error('b')})", "script", r"^Error: a \(cause: Error: b\)"),
    ("import fs from 'node:fs'", "script", "cannot import"),
    ("await import('node:fs')", "script", "cannot import"),
    ("export const a = 1", "script", "cannot export"),
    ("eval('1')", "script", "EvalError.*withheld"),
    ("(() => {}).constructor('return 1')()", "script", "EvalError"),
    ("setTimeout(() => {})", "script", r"tools\.sleep"),
    ("Deno.readTextFile('x')", "script", "Deno has only `version`"),
    ("tools.echo = 1", "script", "read-only"),
    ("await tools.ecoh({})", "script", "no tool named 'ecoh'. Did you mean 'echo'"),
    ("await tools.text({szie: 1})", "script", "text.*'szie'. Did you mean 'size'"),
    ("await tools.echo('x')", "script", "one object"),
    ("await new Promise(() => {})", "script", "nothing is left to settle"),
    ("[1].forEach(async () => { await tools.fail({}) })", "script", "^Unhandled rejection: CodeModeToolError"),
    ("function deep() { deep() } deep()", "script", "RangeError: Maximum call stack"),
    ("({xs: [1, 2].map(n => tools.echo({n}))})", "serialization", r"xs\[0\] is a Promise. Use await"),
    ("const cy = {a: {}}; cy.a['b c'] = cy; cy", "serialization", r'result\.a\["b c"\] is a cycle'),
    ("[1n]", "serialization", r"result\[0\] is a BigInt"),
    ("({n: NaN})", "serialization", "result.n is NaN"),
    ("({f() {}})", "serialization", "result.f is a function"),
    ("new Map([[1, 2]])", "serialization", "keys that are not strings"),
    ("new Map().keys()", "serialization", "Spread it"),
    ("/a/", "serialization", "is a RegExp"),
    ("({get g() { throw new Error('no') }})", "serialization", "Error: no"),
    ("await tools.echo({n: 1n})", "serialization", "Cannot call echo: input.n is a BigInt"),
    ("'é'.repeat(4.1 * 2 ** 20)", "serialization", "limit of 8 MiB"),
    ("let dag = [1]; for (let i = 0; i < 60; i++) dag = [dag, dag]; dag", "serialization", "limit of 8 MiB"),
    ("await tools.echo({s: 'x'.repeat(9e6)})", "serialization", "limit of 8 MiB"),
    ("await tools.text({size: 9e6})", "script", "too large"),
]


@pytest.mark.parametrize(("cell", "expected"), VALUES, ids=lambda value: ascii(value)[:40])
async def test_value(shared, cell, expected):
    result = await shared.run(cell)
    assert json.loads(result.to_json()) == {"result": "success", "sessionId": shared.id, "data": expected}


@pytest.mark.parametrize(("cell", "code", "pattern"), ERRORS, ids=lambda value: ascii(value)[:40])
async def test_error_leaves_the_session_usable(shared, cell, code, pattern):
    assert re.search(pattern, message := await shared.error(cell, code)), message
    assert await shared.value("1") == 1


@pytest.mark.parametrize("cell", ["", "// nothing", "function lone() { return 1 }", "undefined", "type T = 1"])
async def test_no_value_means_no_data(shared, cell):
    assert (await shared.run(cell)).to_dict() == {"result": "success", "sessionId": shared.id}


async def test_console_is_readable_and_comes_with_a_failure(shared):
    result = await shared.run('console.log({a: {b: 1}}, NaN, new Map([[1, 2]]), 5n); throw new Error("x")')
    assert result.to_dict()["console"] == ["{a: {b: 1}} NaN Map(1) {1 => 2} 5n"]
    assert result.error.code == "script"
    assert (await shared.run("console.warn('%s is %d', 'a', 1, [2])")).console == ("a is 1 [2]",)


async def test_console_says_what_it_dropped(shared):
    lines = (await shared.run("for (let i = 0; i < 1500; i++) console.log(i)")).console
    assert lines[999:] == ("999", "… 500 more lines were not kept")
    (line,) = (await shared.run("console.log('x'.repeat(60000))")).console
    assert line.endswith("x… 10000 more characters")


async def test_calls_that_nobody_awaits_finish_before_the_result(shared):
    shared.tools.log.clear()
    assert await shared.value("tools.echo({a: 1}).then(() => tools.echo({b: 2})); 1") == 1
    assert shared.tools.log == [{"a": 1}, {"b": 2}]


async def test_a_resumed_earlier_cell_does_not_decide_the_result(shared):
    await shared.error("var wake; await new Promise(resolve => wake = resolve); throw 1")
    assert await shared.value("wake(); await tools.sleep({ms: 1}); 2") == 2


async def test_more_calls_than_may_be_in_flight_take_turns(shared):
    cell = "(await Promise.all(Array.from({length: 10000}, (_, n) => tools.echo({n})))).map(r => r.structuredContent.n)"
    assert await shared.value(cell) == list(range(10_000))


async def test_messages_just_under_the_limit_arrive_whole(shared):
    assert await shared.value("(await tools.text({size: 2 ** 23})).content[0].text.length") == 2**23
    assert await shared.value("'x'.repeat(2 ** 23 - 2)") == "x" * (2**23 - 2)


@pytest.mark.parametrize(
    "cell",
    [
        "//" + "x" * 2**20,
        "(" * 20_000 + "1" + ")" * 20_000,
        "a=>" * 20_000 + "1",
        "let x: " + "A<" * 100 + "[" * 50_000,
    ],
    ids=["size", "brackets", "arrows", "types"],
)
async def test_a_cell_that_deno_cannot_take_is_refused_and_the_session_lives(shared, cell):
    await shared.value("let survivor = 7")
    assert re.search("over the limit of 1 MiB|nested too deeply", await shared.error(cell))
    assert await shared.value("survivor") == 7


async def test_a_large_cell_runs(shared):
    declarations = "".join(f"const big{n}: number = {n};\n" for n in range(5000))
    assert await shared.value(f"{declarations} '{'(' * 9000}'.length + big4999") == 13_999


DECORATED = """
const log: string[] = [];
function note(value: any, context: any): any {
  log.push([context.kind, String(context.name), context.static, context.private].join());
  context.metadata[String(context.name)] = true;
  if (context.kind !== "field") context.addInitializer(() => log.push(`init ${String(context.name)}`));
  if (context.kind === "field") return (first: number) => first + 1;
  if (context.kind === "accessor") return { get() { return value.get.call(this) * 2 }, init: (n: number) => n + 1 };
  if (context.kind === "class") return class extends value { wrapped = true };
  return function (this: any, ...args: unknown[]) { return `<${value.apply(this, args)}>` };
}
@note
class Box {
  @note field = 1;
  @note static shared = 2;
  @note #hidden = 3;
  @note accessor auto = 4;
  @note accessor #quiet = 5;
  @note @note method() { return "m" }
  @note static make() { return "s" }
  @note #secret() { return "p" }
  @note get #view() { return "g" }
  all() { return [this.field, this.#hidden, this.auto, this.#quiet, this.method(), this.#secret(), this.#view] }
}
"""
USE = "[new Box().all(), (new Box() as any).wrapped, Box.shared, Box.make(), log]"


async def test_decorators_behave_as_in_plain_deno(shared, tmp_path):
    (tmp_path / "whole.ts").write_text(f"{DECORATED}\nconsole.log(JSON.stringify({USE}))")
    plain = subprocess.run([deno_path(), "run", tmp_path / "whole.ts"], capture_output=True, check=True).stdout
    await shared.value(DECORATED)
    await shared.value("const zero = () => () => 0; class Other { @zero field = 1; accessor plain = 2 }")
    assert await shared.value(USE) == json.loads(plain)
    assert await shared.value("class Plain { accessor x = 2 }; new Plain().x") == 2
