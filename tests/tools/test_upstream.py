import asyncio
import os
import signal

import pytest

from tests.tools.helpers import alive, configure, logged, scripted, serving, text, until
from toolkit.errors import ToolError
from toolkit.tools.project import ProjectTools


async def test_pages_results_errors_and_shutdown(tmp_path):
    configure(servers={"s": scripted(SECRET="s3cret")})
    async with ProjectTools(str(tmp_path)) as tools:
        await tools.refresh(patience=60)
        assert len([name for name in tools.registry.in_cells if name.startswith("s_")]) == 8
        result = await tools.registry.call("s_echo", {"a": [1, None], "b": None})
        assert (result.content, result.structured_content) == (
            [{"type": "text", "text": "echo"}],
            {"a": [1, None], "b": None},
        )
        with pytest.raises(ToolError, match="s_fail failed: no luck with <hidden>"):
            await text(tools, "s_fail")
        with pytest.raises(ToolError, match="Did you mean 's_echo'"):
            await text(tools, "s_ecoh")
        pid = int(await text(tools, "s_pid"))
    assert not alive(pid)


async def test_protocol_errors_and_malformed_answers_fail_one_call(tmp_path):
    configure(servers={"s": scripted()})
    async with ProjectTools(str(tmp_path)) as tools:
        with pytest.raises(ToolError, match="server 's' failed: bad luck"):
            await text(tools, "s_echo", reply={"error": {"code": -32602, "message": "bad luck"}})
        for reply in ({}, {"result": 1}, {"result": {"content": "text"}}, {"result": {"content": [1]}}, {"error": 1}):
            with pytest.raises(ToolError, match="not valid MCP"):
                await text(tools, "s_echo", reply=reply)
        results = await asyncio.gather(*(tools.registry.call("s_echo", {"n": n}) for n in range(2000)))
        assert [each.structured_content["n"] for each in results] == list(range(2000))


async def test_an_invalid_definition_costs_only_its_tool(tmp_path):
    sound = deep = {"type": "object"}
    for _ in range(150):
        deep = sound | {"properties": {"a": deep}}
    faults = {
        "untyped": {"inputSchema": {}},
        "bare": {},
        "array": {"inputSchema": sound, "outputSchema": {"type": "array"}},
        "deep": {"inputSchema": deep},
        "required": {"inputSchema": sound | {"required": True}},
        "numbered": {"inputSchema": sound, "description": 1},
    }
    unused_fault = {"name": "last", "inputSchema": sound | {"properties": {"\ud83d": {}}}, "icons": 1}
    listed = ["first", *({"name": name} | each for name, each in faults.items()), None, unused_fault]
    configure(servers={"s": serving(tmp_path, listed)})
    async with ProjectTools(str(tmp_path)) as tools:
        for name in faults:
            with pytest.raises(ToolError, match=f"'s_{name}' is left out"):
                await text(tools, f"s_{name}")
        assert [await text(tools, tool.name) for tool in tools.servers["s"].tools] == ["first", "last"]
        assert "'s_untyped' is left out: its definition is not valid MCP (inputSchema.type: " in tools.notices[0]
        assert tools.notices[5:] == ["2 more tools are left out. A call to one says why."]


async def test_half_an_emoji_fails_one_call_and_not_the_connection(tmp_path):
    configure(servers={"s": scripted()})
    async with ProjectTools(str(tmp_path)) as tools:
        pid = await text(tools, "s_pid")
        with pytest.raises(ToolError, match="'s'"):
            await text(tools, "s_echo", half="\ud83d")
        assert await text(tools, "s_pid") == pid


async def test_a_server_may_send_half_an_emoji_and_leave_a_child_holding_its_pipes(tmp_path):
    server = scripted()
    wrapped = ["-c", 'sleep 600 & exec "$@"', "sh", server["command"], *server["args"]]
    configure(servers={"s": {"command": "sh", "args": wrapped}})
    async with ProjectTools(str(tmp_path)) as tools:
        assert await text(tools, "s_big", times=1) == "\ud83d"
        with pytest.raises(ToolError, match="exited with code 1"):
            await text(tools, "s_crash")
        with pytest.raises(ToolError, match="more than 64 MiB"):
            await text(tools, "s_big", text="x", times=70_000_000)


async def test_broken_and_slow_servers_hold_up_nobody(tmp_path):
    broken = {
        "missing": {"command": "no-such-program"},
        "dies": {"command": "sh", "args": ["-c", "echo bad flag >&2"]},
        "endless": scripted(ENDLESS=1),
        "never": scripted(WAIT_FOR=tmp_path / "never") | {"startup_timeout_seconds": 0.2},
        "nowhere": scripted() | {"cwd": "missing"},
    }
    configure(servers={"slow": scripted(WAIT_FOR=tmp_path / "go"), **broken, "old": scripted(INITIALIZE_FIRST=1)})
    heard = []
    async with ProjectTools(str(tmp_path), notify=heard.append) as tools:
        await tools.refresh("tools.sleep({ms: 1})", patience=600)
        await tools.refresh("tools.old_echo()", patience=600)
        assert "old_echo" in tools.registry.in_cells
        await tools.refresh(patience=0.1)
        waiting = asyncio.create_task(text(tools, "slow_echo"))
        await until(lambda: len(heard) == len(broken))
        assert not waiting.done()
        (tmp_path / "go").touch()
        assert await waiting == "echo"
        reasons = ["cannot run no-such-program", "stderr: bad flag", "does not end", "within 0.2 s", "`cwd`"]
        for name, reason, notice in zip(broken, reasons, tools.notices, strict=True):
            assert f"{name!r} did not start" in notice
            assert reason in notice
        with pytest.raises(ToolError, match="cannot run no-such-program"):
            await text(tools, "missing_anything")
        assert len(heard) == len(broken)


async def test_closing_ends_a_server_that_is_still_starting(tmp_path):
    configure(servers={"s": {"command": "sh", "args": ["-c", "echo $$ > pid; exec sleep 600"]}})
    async with ProjectTools(str(tmp_path)):
        await until(lambda: logged(tmp_path / "pid", "\n"))
    assert not alive(int((tmp_path / "pid").read_text()))


async def test_closing_fails_a_call_that_waits(tmp_path):
    configure(servers={"s": scripted(LOG=tmp_path / "log")})
    async with ProjectTools(str(tmp_path)) as tools:
        call = asyncio.create_task(text(tools, "s_hang"))
        await until(lambda: logged(tmp_path / "log", '"hang"'))
    with pytest.raises(ToolError, match="server 's'"):
        await call


async def test_a_crash_is_not_retried_and_the_next_call_restarts(tmp_path):
    configure(servers={"s": scripted(LOG=tmp_path / "log", SECRET="s3cret")})
    async with ProjectTools(str(tmp_path)) as tools:
        first = await text(tools, "s_pid")
        with pytest.raises(ToolError, match=r"server 's' failed: it exited with code 1 \(stderr: dying with <hidden>"):
            await text(tools, "s_crash")
        (second,) = set(await asyncio.gather(*(text(tools, "s_pid") for _ in range(5))))
        assert (second != first, logged(tmp_path / "log", '"crash"')) == (True, 1)

        os.kill(int(second), signal.SIGKILL)
        await until(lambda: not tools.servers["s"]._connection.usable)
        assert await text(tools, "s_pid") != second


async def test_cancellation_reaches_the_server_and_its_late_reply_is_ignored(tmp_path):
    configure(servers={"s": scripted(LOG=tmp_path / "log")})
    async with ProjectTools(str(tmp_path)) as tools:
        call = asyncio.create_task(text(tools, "s_hang"))
        await until(lambda: logged(tmp_path / "log", '"hang"'))
        call.cancel()
        await until(lambda: logged(tmp_path / "log", "notifications/cancelled"))
        assert await text(tools, "s_echo") == "echo"


async def test_a_changed_list_is_followed(tmp_path):
    configure(servers={"a": scripted(), "b": scripted()})
    async with ProjectTools(str(tmp_path)) as tools:
        await text(tools, "a_grow")
        assert await text(tools, "a_grown") == "grown"
        await text(tools, "b_grow")
        await until(lambda: "b_grown" in tools.registry.in_cells)


async def test_read_only_keeps_what_the_server_marks(tmp_path):
    configure(servers={"s": scripted() | {"read_only": True}})
    async with ProjectTools(str(tmp_path)) as tools:
        assert await text(tools, "s_echo") == "echo"
        assert [tool.name for tool in tools.servers["s"].tools] == ["s_echo"]
        with pytest.raises(ToolError, match="no tool named"):
            await text(tools, "s_pid")


async def test_variables(tmp_path, monkeypatch):
    monkeypatch.setenv("SET", "s3cret ${EMPTY}")
    monkeypatch.setenv("EMPTY", "")
    monkeypatch.setenv("UNRELATED", "private")
    configure(
        servers={
            "good": scripted("${SET}", "$SET", A="${SET:-x}", B="${UNSET:-x}", C="${EMPTY:-x}${EMPTY}"),
            "unset": scripted("${SET}", A="${UNSET}"),
            "loud": {"command": "sh", "args": ["-c", 'echo "$0" >&2', "${SET}"]},
            "empty": {"command": "${EMPTY}"},
            "args": scripted("${UNSET}"),
            "url": {"url": "http://127.0.0.1/${SET}/${UNSET}"},
            "headers": {"url": "http://127.0.0.1/", "headers": {"A": "${SET}${UNSET}"}},
        }
    )
    async with ProjectTools(str(tmp_path)) as tools:
        seen = (await tools.registry.call("good_environment", {})).structured_content
        assert seen["args"] == ["s3cret ${EMPTY}", "$SET"]
        assert [seen["env"].get(name) for name in ("A", "B", "C", "UNRELATED")] == ["s3cret ${EMPTY}", "x", "x", None]
        await tools.refresh(patience=60)
        assert "`env.A` uses ${UNSET}, which is not set" in tools.notices[0]
        assert "stderr: ${SET}" in tools.notices[1]
        assert "its `command` is empty" in tools.notices[2]
        for key, notice in zip(["args", "url", "headers.A"], tools.notices[3:], strict=True):
            assert f"`{key}` uses ${{UNSET}}" in notice
        assert "s3cret" not in str(tools.notices)
