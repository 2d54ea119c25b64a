"""The life of Sessions, under each isolation."""

import asyncio
import typing

import pytest

from toolkit import CodeMode, Tool, ToolkitError, ToolResult


async def settled(codemode, session_id):
    while (result := await codemode.result(session_id)).result == "pending":
        await asyncio.sleep(0.01)
    return result


async def test_the_python_api(kind, start):
    async def add(a: int, b: int) -> int:
        return a + b

    def shout(text: str) -> str:
        return text.upper()

    raw = Tool(name="get-user", description="d", input_schema={"type": "object"}, handler=lambda given: {"id": 1})
    codemode = (await start(kind, [add, shout, raw])).codemode
    first = await codemode.execute("const n = (await tools.add({a: 1, b: 2})).structuredContent")
    second = await codemode.execute("n * 2", session_id=first.session_id, timeout_ms=30_000, wait=True)
    assert second.to_dict() == {"result": "success", "sessionId": first.session_id, "data": 6}
    assert await codemode.result(first.session_id) == second
    both = await codemode.execute("[(await tools.shout({text: 'a'})).content[0].text, await tools['get-user']()]")
    assert both.data == ["A", {"content": [], "structuredContent": {"id": 1}}]
    assert "add(" in codemode.declarations()


async def test_background_busy_and_cancel(kind, start):
    notebook = await start(kind)
    codemode = notebook.codemode
    assert (await notebook.run("1", wait=False)).to_dict() == {"result": "pending", "sessionId": notebook.id}
    assert (await settled(codemode, notebook.id)).data == 1
    await notebook.run("try { await tools.hold() } catch {}", wait=False)
    await notebook.tools.started.wait()
    await notebook.error("2", "busy")
    assert (await codemode.result(notebook.id)).result == "pending"
    assert (await codemode.cancel(notebook.id)).to_dict() == {"result": "success", "sessionId": notebook.id}
    await notebook.tools.cancelled.wait()
    assert (await codemode.result(notebook.id)).error.code == "cancellation"
    assert not codemode.live


async def test_a_spinning_cell_times_out_with_its_console(kind, start):
    notebook = await start(kind)
    await notebook.value("1")
    result = await notebook.run('for (;;) console.log("x")', timeout_ms=1500)
    assert result.error.code == "timeout"
    assert 0 < len(result.console) <= 1000
    message = await notebook.error("1", "timeout")
    assert "gone" in message and "start a new one" in message
    assert await notebook.codemode.result(notebook.id) == result


async def test_termination_cannot_be_caught(kind, start):
    notebook = await start(kind)
    cell = "tools.hold(); try { await tools.terminate() } finally { await tools.echo({}) }"
    assert "enough" in await notebook.error(cell, "termination")
    await notebook.tools.cancelled.wait()
    assert notebook.tools.log == []


@pytest.mark.parametrize("item", ["{n: hoard.length}", "new Uint8Array(2e7).fill(1)"], ids=["heap", "buffers"])
async def test_a_memory_bomb_ends_only_its_session(kind, start, item):
    notebook = await start(kind)
    other = await notebook.codemode.execute("let kept = 1")
    assert "out of memory" in await notebook.error(f"const hoard = []; for (;;) hoard.push({item})", "runtime")
    assert (await notebook.codemode.execute("kept", session_id=other.session_id)).data == 1


async def test_large_messages_cross_each_channel(kind, start):
    notebook = await start(kind)
    cell = "(await Promise.all(Array.from({length: 12}, () => tools.text({size: 3e6}))))[11].content[0].text"
    assert await notebook.value(cell) == "x" * 3_000_000
    # Sent in pieces, and each of these has a piece end at another place in the pattern.
    for lead in range(3):
        assert await notebook.value(f"'a'.repeat({lead}) + '😀€'.repeat(1e5)") == "a" * lead + "😀€" * 100_000


async def test_cancelling_the_call_cancels_the_cell(start):
    notebook = await start()
    call = asyncio.create_task(notebook.run("await tools.hold()"))
    await notebook.tools.started.wait()
    call.cancel()
    await notebook.tools.cancelled.wait()
    assert not notebook.codemode.live


async def test_unknown_ids(start):
    codemode = (await start()).codemode
    for call in [
        codemode.execute("1", session_id="x"),
        codemode.result("x"),
        codemode.cancel("x"),
        codemode.bindings("x"),
    ]:
        result = await call
        assert (result.session_id, result.error.code) == ("x", "unknown")


async def test_only_idle_one_off_sessions_are_reclaimed(start):
    codemode = (await start(max_sessions=3)).codemode
    named = await codemode.execute("1", name="kept")
    continued = await codemode.execute("1")
    await codemode.execute("2", session_id=continued.session_id)
    one_off = await codemode.execute("1")
    running = await codemode.execute("await tools.hold()", wait=False)
    assert (await codemode.execute("1", session_id=one_off.session_id)).error.code == "capacity"
    refused = await codemode.execute("1")
    assert refused.error.code == "capacity"
    assert await codemode.result(refused.session_id) == refused
    assert set(codemode.live) == {named.session_id, continued.session_id, running.session_id}


async def test_reclaiming_keeps_a_result_that_was_not_fetched(start):
    codemode = (await start(max_sessions=1)).codemode
    background = await codemode.execute("7", wait=False)
    await codemode.live[background.session_id].task
    assert (await codemode.execute("1")).data == 1
    assert (await codemode.result(background.session_id)).data == 7


async def test_twenty_calls_without_an_id_all_succeed(start):
    codemode = (await start(max_sessions=4)).codemode
    results = await asyncio.gather(*(codemode.execute(str(n)) for n in range(20)))
    assert [result.data for result in results] == list(range(20))


async def test_sixty_four_records_are_retained(start):
    codemode = (await start(max_sessions=1)).codemode
    await codemode.execute("1", name="full")
    refused = [await codemode.execute("1") for _ in range(65)]
    assert [(await codemode.result(each.session_id)).error.code for each in refused] == ["unknown"] + ["capacity"] * 64


async def test_retained_records_let_go_of_large_results_that_were_fetched(start):
    codemode = (await start(max_sessions=1)).codemode
    unread = (await codemode.execute("'x'.repeat(8e6)", wait=False)).session_id
    await codemode.live[unread].task
    ids = [(await codemode.execute("'x'.repeat(8e6)")).session_id for _ in range(7)]
    assert [len(codemode.retained[each].cells) for each in ids[:-1]] == [0, 0, 1, 1, 1, 1]
    assert (await codemode.result(ids[0])).error.code == "capacity"
    assert {each["cells"] for each in codemode.sessions()} == {1}
    assert len((await codemode.result(unread)).data) == 8_000_000


async def test_idle_sessions_expire(start):
    notebook = await start(idle_seconds=0.2)
    await notebook.value("1")
    while notebook.codemode.live:
        await asyncio.sleep(0.02)
    assert "expired" in await notebook.error("1", "timeout")


async def test_python_values_that_are_not_json_reject_the_call(start):
    values = {"nan": [float("nan")], "object": object(), "set": {1}, "big": 1e22, "keys": {1: None}}

    async def give(name: str):
        return values[name]

    def crash():
        raise KeyError("k")

    notebook = await start(more_tools=[give, crash])
    for name in ["nan", "object"]:
        assert "is not JSON" in await notebook.error(f"await tools.give({{name: '{name}'}})")
    cell = "Promise.all(['set', 'big', 'keys'].map(async name => (await tools.give({name})).structuredContent))"
    assert await notebook.value(cell) == [[1], 1e22, {"1": None}]
    assert "crash failed: KeyError: 'k'" in await notebook.error("await tools.crash()")


async def test_wrong_use_is_explained(start):
    codemode = (await start()).codemode
    for options in [{"timeout_ms": 0}, {"timeout_ms": "5"}, {"name": ""}, {"name": "a", "session_id": "b"}]:
        with pytest.raises(ToolkitError):
            await codemode.execute("1", **options)
    with pytest.raises(ToolkitError, match="async with"):
        await CodeMode(isolation="process").execute("1")
    with pytest.raises(ToolkitError, match="Unknown isolation"):
        CodeMode(isolation="vm")


async def test_a_return_type_without_a_schema_does_not_cost_the_tool(start):
    class Point(typing.TypedDict):
        x: int

    def point() -> Point:
        return {"x": 1}

    assert await (await start(more_tools=[point])).value("(await tools.point()).structuredContent") == {"x": 1}


async def test_an_integer_that_a_number_would_round_stays_exact(start):
    async def newest():
        return {"id": 2**63 + 1, "safe": 2**53 - 1, "ratio": 0.1 + 0.2}

    notebook = await start(more_tools=[newest])
    cell = "const {id, ...rest} = (await tools.newest()).structuredContent; await tools.echo({id}); [`${id}`, rest]"
    assert await notebook.value(cell) == [str(2**63 + 1), {"safe": 2**53 - 1, "ratio": 0.1 + 0.2}]
    assert notebook.tools.log == [{"id": 2**63 + 1}]


async def test_text_that_is_also_the_data_travels_once(start):
    async def twice():
        return ToolResult([{"type": "text", "text": "x" * 5_000_000}], "x" * 5_000_000)

    cell = (
        "const {content, structuredContent} = await tools.twice(); [content[0].text.length, structuredContent.length]"
    )
    assert await (await start(more_tools=[twice])).value(cell) == [5_000_000] * 2
