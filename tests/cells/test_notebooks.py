"""Listing bindings, checkpoints, and keeping results that cannot be returned."""

import asyncio
import json
import stat
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolkit import ToolkitError
from toolkit.codemode.abridge import abridge
from toolkit.codemode.wire import dump_json

TRAPS = """
let touched = 0;
const getter = {get x() { return touched++ }}, listWithGetter = Object.defineProperty([], 0, {get: () => touched++});
const proxy = new Proxy({}, new Proxy({}, {get: () => void touched++})), heir = Object.create(proxy);
class Sneaky { static get name() { touched++ } }
const sneaky = new Sneaky();
Object.defineProperty(globalThis, "computed", {get: () => touched++, enumerable: true});
"""
DATA = """
const shared = {n: 1}; shared.self = shared;
let data = {shared, list: [shared, undefined, NaN, -0, 2n ** 70n, '😀'[0], , 1], when: new Date(5),
  bare: Object.create(null),
  map: new Map([[shared, new Set([1, 'a'])]]), match: 'ab'.match(/b/), own: JSON.parse('{"__proto__": 1}')};
var chain = null; for (let i = 0; i < 50000; i++) chain = {next: chain};
const text = '😀'.repeat(400000);
"""
CHECK_DATA = """
let depth = 0; for (let link = chain; link; link = link.next) depth++;
console.log(data.list.slice(1), data.when, data.map.get(shared), data.own);
[data.shared === shared, shared.self === shared, 6 in data.list, Object.getPrototypeOf(data.bare), data.match.index,
 depth, text === '😀'.repeat(400000)]
"""


async def test_bindings_are_listed_without_running_guest_code(start):
    notebook = await start()
    await notebook.value(
        TRAPS + "var rows = Array.from({length: 1e4}, (_, id) => ({id, s: 'x'.repeat(90)})); loose = 'abc'"
    )
    found = {each.pop("name"): each for each in (await notebook.codemode.bindings(notebook.id)).data}
    assert {name: (each["kind"], each["shape"]) for name, each in found.items()} == {
        "rows": ("var", "Array(10000) of {id, s}"),
        "touched": ("let", "number"),
        "getter": ("const", "{x}"),
        "listWithGetter": ("const", "Array(1) of undefined"),
        "proxy": ("const", "Proxy"),
        "heir": ("const", "Object"),
        "Sneaky": ("class", "class"),
        "sneaky": ("const", "Object"),
        "computed": ("var", "getter"),
        "loose": ("var", "string(3)"),
    }
    assert 0.9e6 < found["rows"]["bytes"] < 1.4e6
    saved = await notebook.codemode.checkpoint(notebook.id)
    assert saved.data["kept"] == ["rows", "touched", "loose"]
    assert await notebook.value("touched") == 0


async def test_a_checkpoint_restores_plain_data_whole_in_another_engine(kind, start):
    first = await start(kind)
    await first.value(
        DATA + "await tools.echo({}); function f() {}; const mixed = {shared, ok: [1], f}, after = [mixed.ok]"
    )
    before = await first.run(CHECK_DATA)
    await first.codemode.checkpoint(first.id)

    second = await start(kind)
    restored = await second.codemode.restore(first.id[:8])
    assert restored.data["skipped"] == [
        {"name": "f", "reason": "it is a function"},
        {"name": "mixed", "reason": "it holds a function"},
    ]
    second.id = restored.session_id
    after = await second.run(CHECK_DATA)
    assert (after.data, after.console) == ([True, True, False, None, 1, 50_000, True], before.console)
    assert await second.value("data = after; [data, typeof mixed]") == [[[1]], "undefined"]
    assert "constant" in await second.error("shared = 1")
    assert second.tools.log == []


@pytest.mark.parametrize(
    "huge",
    [
        "Array.from({length: 1.5e6}, (_, n) => ({n}))",
        "{length: 1.5e6}; for (let n = 0; n < 1e6; n++) huge[n * 1009] = n",
        "{length: 1.5e6}; for (let n = 0; n < 1.3e6; n++) huge['k' + n] = n",
    ],
    ids=["objects", "scattered ids", "names"],
)
async def test_data_that_would_exhaust_the_heap_is_named_and_the_session_lives(start, huge):
    notebook = await start()
    await notebook.value(f"const small = 1, huge = {huge}")
    saved = await notebook.codemode.checkpoint(notebook.id)
    assert (saved.data["kept"], saved.data["skipped"][0]["name"]) == (["small"], "huge")
    assert await notebook.value("huge.length") == 1_500_000


async def test_looking_at_a_large_table_or_countless_bindings_does_not_end_the_session(start):
    notebook = await start()
    await notebook.value("const few = {100000: 1}, memo = {}; for (let n = 0; n < 3e6; n++) memo[n] = n")
    few, memo = (await notebook.codemode.bindings(notebook.id)).data
    assert (few["shape"], memo["shape"][:8]) == ("{100000}", "{about 3")
    assert (await notebook.codemode.checkpoint(notebook.id)).data["kept"] == ["few"]
    await notebook.value("for (let n = 0; n < 900; n++) globalThis['v'.repeat(1e4) + n] = n")
    assert "too many" in (await notebook.codemode.bindings(notebook.id)).error.message
    assert await notebook.value("memo[5]") == 5


async def test_a_checkpoint_of_format_1_still_opens(start):
    notebook = await start()
    stored = Path(__file__).with_name("format-1.checkpoint").read_bytes()
    notebook.codemode.checkpoints.path_of(None, "sample").write_bytes(stored)
    notebook.id = (await notebook.codemode.restore("sample")).session_id
    assert (await notebook.run("console.log(a, b)")).console == (
        '{n: 5n, d: 1970-01-01T00:00:00.000Z, s: Set(1) {undefined}, m: Map(1) {"k" => [NaN]}, a: [Circular]} é',
    )


async def test_a_timeout_points_to_the_checkpoint(start):
    notebook = await start()
    await notebook.value("1")
    await notebook.codemode.checkpoint(notebook.id)
    assert f"restore('{notebook.id}')" in await notebook.error("for (;;);", "timeout", timeout_ms=50)


async def test_files_are_private_and_damage_is_reported_and_left(start):
    codemode = (await start(keep_named=True)).codemode
    session = (await codemode.execute("const a = 'abc'", name="n")).session_id
    await codemode.checkpoint(session)
    await codemode.cancel(session)
    path = Path(codemode.checkpoints.listing()[0]["file"])
    assert (stat.S_IMODE(path.stat().st_mode), stat.S_IMODE(path.parent.stat().st_mode)) == (0o600, 0o700)
    whole = path.read_bytes()
    newer = whole.replace(b'"format": 1', b'"format": 2')
    for content in [whole.replace(b"abc", b"abd"), whole[:-3], b"", newer]:
        path.write_bytes(content)
        with pytest.raises(ToolkitError, match="Upgrade" if content == newer else "is damaged"):
            await codemode.execute("a", name="n")
        assert "problem" in codemode.checkpoints.listing()[0]
        assert path.read_bytes() == content
    codemode.checkpoints.delete("n")
    assert codemode.checkpoints.listing() == []


async def test_an_idle_named_session_comes_back(start):
    codemode = (await start(keep_named=True, idle_seconds=0.2)).codemode
    await codemode.execute("let a = 4", name="n")
    while codemode.live:
        await asyncio.sleep(0.02)
    result = await codemode.execute("a", name="n")
    assert result.data == 4
    assert result.notices[0].startswith("Restored 1 binding of 'n'")


async def test_a_value_that_cannot_be_returned_is_kept(start):
    notebook = await start(max_result_bytes=500)
    assert "$_" in await notebook.error("({n: 5n})", "serialization")
    assert await notebook.value("Number($_.n)") == 5
    result = await notebook.value("({rows: Array.from({length: 1000}, (_, n) => n), total: 1000})")
    assert len(dump_json(result)) <= 500
    assert "$_" in result["abridged"]
    *shown, rest = result["preview"]["rows"]
    assert (shown, rest) == (list(range(len(shown))), f"… {1000 - len(shown)} more items")
    assert result["preview"]["total"] == await notebook.value("$_.rows.length") == 1000

    assert (await notebook.value("$_.rows.slice(0, 900)"))["abridged"].endswith("$__")
    assert await notebook.value("[$_.rows.length, $__.length]") == [1000, 900]
    assert (await notebook.error("BigInt($_.total)", "serialization")).endswith("$__")
    assert (await notebook.value("$_"))["abridged"].endswith(" $_")


async def test_every_named_session_that_can_be_saved_is_saved(start):
    codemode = (await start()).codemode
    for name in ("blocked", "deleted"):
        session = (await codemode.execute("let a = 1", name=name)).session_id
    await codemode.checkpoint(session)
    codemode.checkpoints.delete("deleted")
    codemode.checkpoints.path_of(None, "blocked").mkdir()
    with pytest.raises(ToolkitError, match="Cannot write"):
        await codemode.save_named()
    assert (await codemode.restore("deleted")).data["kept"] == ["a"]


@pytest.mark.parametrize(
    "cell",
    [
        "let b = 2; try { const [c, d = await tools.hold()] = [3] } finally { a = 'finally ran' }",
        "let b = 2; const [c, d = await tools.hold()] = [3]",
        "let b = 2; tools.hold(); 'returned, but still waiting'",
        "let b = 2; tools.hold(); for (;;) await Promise.all([tools.echo(), tools.echo()]).catch(() => {})",
    ],
)
async def test_a_named_session_is_saved_although_its_cell_waits(start, cell):
    notebook = await start()
    codemode = notebook.codemode
    await codemode.execute("let a = 1", name="n")
    running = asyncio.create_task(codemode.execute(cell, name="n"))
    await notebook.tools.started.wait()
    assert "Saved 2 bindings of 'n'." in await codemode.save_named()
    assert (await running).error.code == "cancellation"
    await notebook.tools.cancelled.wait()
    # Had the file not been written, the Session would have to go on.
    assert (await codemode.execute("(await tools.echo({a})).structuredContent", name="n")).data == {"a": 1}
    restored = await codemode.restore("n")
    assert (await codemode.execute("[a, b, typeof c]", session_id=restored.session_id)).data == [1, 2, "undefined"]


async def test_a_cell_that_has_not_begun_is_dropped_and_one_that_spins_is_named(start, monkeypatch):
    codemode = (await start()).codemode
    await codemode.execute("let a = 1", name="n")
    await codemode.execute("let b = 2", name="n", wait=False)
    await next(iter(codemode.live.values())).interrupt()  # Before its task has had a turn.
    assert "Saved 1 binding of 'n'." in await codemode.save_named()

    monkeypatch.setattr("toolkit.codemode.session._INTERRUPT_SECONDS", 0.1)
    session = (await codemode.execute("console.log(1); for (;;);", name="n", wait=False)).session_id
    while not codemode.live[session].running.console:
        await asyncio.sleep(0.01)
    assert (await codemode.save_named())[-1].startswith("Not saved")


JSON = st.recursive(
    st.none() | st.integers(-9, 10**9) | st.text(max_size=300),
    lambda inner: st.lists(inner, max_size=30) | st.dictionaries(st.text(max_size=50), inner, max_size=30),
)


@given(JSON, st.integers(256, 2000))
def test_an_abridged_result_is_bounded_json(value, limit):
    text = dump_json(abridge([value] * 50, 10**6, limit))
    assert len(text) <= limit
    assert json.loads(text).keys() == {"abridged", "preview"}
