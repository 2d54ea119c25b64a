import asyncio
import json
import os
import signal
import subprocess
from pathlib import Path

import httpx2
import mcp_types as types
import pytest

from tests.mcp_server.helpers import ERAS, call, data, http_client, http_server, local_client, stdio_client
from tests.support import BIN, eventually, run
from tests.tools.helpers import alive, configure, logged, rules, scripted, serving, until
from toolkit.errors import ToolkitError
from toolkit.server.http import parse_address, serve_http
from toolkit.server.http_tokens import bearer_tokens, token_file
from toolkit.tools.project import ProjectTools

HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
INITIALIZE = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO}


async def assert_apart(owner, other):
    session = {"sessionId": (await call(owner, "execute", script="const mine = 1"))["sessionId"]}
    for tool, arguments in [("result", {}), ("cancel", {}), ("execute", {"script": "mine"})]:
        assert (await call(other, tool, **session, **arguments))["error"]["code"] == "unknown"
    for action in ("bindings", "checkpoint"):
        assert (await call(other, "notebook", action=action, **session))["error"]["code"] == "unknown"
        assert (await call(owner, "notebook", action=action, **session))["result"] == "success"
    guess = await call(other, "notebook", action="restore", sessionId=session["sessionId"][:8])
    assert guess["result"] == "failed"
    assert await data(owner, "mine", **session) == 1
    return session


async def test_sessions_belong_to_their_connection(tmp_path):
    async with stdio_client(tmp_path) as owner, local_client(tmp_path) as other:
        await assert_apart(owner, other)


async def test_half_an_emoji_from_a_direct_tool_does_not_end_the_connection(tmp_path):
    server = serving(tmp_path, [{"name": "big", "description": "cut \ud83d", "inputSchema": {"type": "object"}}])
    configure(servers={"s": server}, tools=rules(s_big="direct-and-codemode"))
    async with stdio_client(tmp_path) as client:
        assert (await client.call_tool("s_big", {"times": 2})).content[0].text == "??"
        assert (await client.list_tools()).tools[-1].description == "cut ?"


async def test_sessions_belong_to_their_token(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLKIT_TOKEN", "first, second")
    async with http_server(tmp_path) as url:
        async with http_client(url, "first") as owner, http_client(url, "second") as other:
            session = await assert_apart(owner, other)
            assert (await call(other, "notebook", action="restore", **session))["result"] == "failed"
        async with http_client(url, "first", mode="legacy") as again:
            assert await data(again, "mine", **session) == 1
            await call(again, "cancel", **session)
            restored = await call(again, "notebook", action="restore", **session)
            assert await data(again, "mine", sessionId=restored["sessionId"]) == 1


async def test_http_checks_token_host_and_origin(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLKIT_ALLOWED_HOSTS", "toolkit")
    async with http_server(tmp_path) as url, httpx2.AsyncClient() as http:
        stored = Path(token_file(str(tmp_path)))
        token = stored.read_text().strip()
        assert (stored.stat().st_mode & 0o777, len(token) >= 40, bearer_tokens(str(tmp_path))) == (0o600, True, [token])
        assert run("toolkit", "config", "token", cwd=tmp_path).stdout == f"{token}\n"
        right = {"Authorization": f"Bearer {token}", "Accept": "application/json, text/event-stream"}
        for headers, status in [
            ({}, 200),
            ({"Host": "localhost:1", "Origin": "http://localhost:2"}, 200),
            ({"Host": "toolkit:8765"}, 200),
            ({"Authorization": ""}, 401),
            ({"Authorization": "Bearer"}, 401),
            ({"Authorization": f"Bearer {token[:-1]}"}, 401),
            ({"Authorization": f"Basic {token}"}, 401),
            ({"Host": "localhost.example.com"}, 421),
            ({"Origin": "https://example.com"}, 403),
            ({"Origin": "null"}, 403),
        ]:
            assert (await http.post(url, json=INITIALIZE, headers=right | headers)).status_code == status, headers
        assert (await http.get(url)).status_code == 401
        assert (await http.get(url.replace("/mcp", "/healthz"))).text == "ok\n"
        async with ProjectTools(str(tmp_path)) as tools:
            with pytest.raises(ToolkitError, match="already in use"):
                await serve_http(url.split("/")[2], str(tmp_path), tools, print)


async def test_the_serve_command(tmp_path):
    command = [BIN / "toolkit", "serve", "--http", "127.0.0.1:0"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(word for line in server.stderr for word in line.split() if word.startswith("http://"))
            async with http_client(url, *bearer_tokens(str(tmp_path)), mode="legacy") as client:
                assert len((await client.list_tools()).tools) == 5
                assert await data(client, "6 * 7") == 42
                server.terminate()
                assert await asyncio.to_thread(server.wait, 60) == 0
        finally:
            server.kill()
        assert "Traceback" not in server.stderr.read()


def test_addresses():
    written = ["0.0.0.0:80", "[::1]:80", ":80", "80"]
    assert [parse_address(each)[0] for each in written] == ["0.0.0.0", "[::1]", "127.0.0.1", "127.0.0.1"]
    for wrong in ("localhost", "a:99999", "http://a:80", ""):
        with pytest.raises(ToolkitError, match="HOST:PORT"):
            parse_address(wrong)


@pytest.mark.parametrize("mode", ERAS)
@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_list_changes_progress_and_cancellation(tmp_path, mode, transport):
    heard, ticks, servers = [], [], {"s": scripted(LOG=tmp_path / "log")}
    configure(servers=servers)

    async def on_message(message):
        heard.append(type(message))

    async def on_progress(progress, total, message):
        ticks.append(progress)

    async def drive(client):
        assert client.server_capabilities.tools.list_changed
        assert len((await client.list_tools()).tools) == 5
        if mode == "legacy":
            configure(servers=servers, tools=rules(sleep="direct-only"))
            await until(lambda: types.ToolListChangedNotification in heard)
        else:
            async with client.listen(tools_list_changed=True) as changes:
                configure(servers=servers, tools=rules(sleep="direct-only"))
                await anext(aiter(changes))
        assert (await client.list_tools()).tools[-1].name == "sleep"
        arguments = {"script": "await tools.s_hang()"}
        request = asyncio.create_task(client.call_tool("codemode_execute", arguments, progress_callback=on_progress))
        await until(lambda: ticks[:2] == [0, 1] and logged(tmp_path / "log", '"hang"'))
        request.cancel()
        await until(lambda: logged(tmp_path / "log", "notifications/cancelled"))
        assert await data(client, "(await tools.s_echo()).content[0].text") == "echo"

    options = {"mode": mode, "message_handler": on_message}
    if transport == "stdio":
        async with stdio_client(tmp_path, **options) as client:
            await drive(client)
    else:
        async with http_server(tmp_path) as url, http_client(url, *bearer_tokens(str(tmp_path)), **options) as client:
            await drive(client)


@pytest.mark.parametrize("ending", ["eof", "signal"])
def test_stdio_survives_junk_and_leaves_nothing_behind(tmp_path, ending):
    configure(servers={"s": scripted(LOG=tmp_path / "log")})
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([BIN / "toolkit", "mcp"], cwd=tmp_path, **pipes) as server:

        def execute(number, script):
            params = {"name": "codemode_execute", "arguments": {"script": script}}
            message = {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}
            os.write(server.stdin.fileno(), json.dumps(message).encode() + b"\n")

        os.write(server.stdin.fileno(), json.dumps(INITIALIZE).encode() + b"\r\n\nnot json \xff\n")
        execute(2, "[(await tools.s_pid()).content[0].text, 'x'.repeat(1e6)]")
        reply = next(each for each in map(json.loads, server.stdout) if each["id"] == 2)
        pid, long = json.loads(reply["result"]["content"][0]["text"])["data"]
        assert len(long) == 1_000_000
        execute(3, "await tools.s_hang()")
        eventually(lambda: logged(tmp_path / "log", '"hang"'))
        server.stdin.close() if ending == "eof" else server.send_signal(signal.SIGTERM)
        assert server.wait(60) == 0
        assert b"Traceback" not in server.stderr.read()
    assert not alive(int(pid))


def test_invalid_settings_stop_the_server_from_starting(tmp_path):
    configure(max_sessions=0)
    done = run("toolkit", "mcp", cwd=tmp_path)
    assert (done.returncode, done.stdout, "max_sessions" in done.stderr) == (1, "", True)
