import asyncio
import socket
from contextlib import asynccontextmanager

import mcp_types as types
import pytest
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged
from starlette.responses import JSONResponse

from tests.tools.helpers import configure, until
from toolkit.errors import ToolError
from toolkit.server.http import _WebServer
from toolkit.tools.project import ProjectTools

TOKEN = {"Authorization": "Bearer s3cret"}


@asynccontextmanager
async def web_server(era, events, port=0, more_tools=()):
    """A server of the `mcp` package that demands a token. It appends what happens to `events`."""
    names, bus = ["big", "hang", "grow"], InMemorySubscriptionBus()

    async def list_tools(context, params):
        tools = [types.Tool(name=name, input_schema={"type": "object"}) for name in names]
        return types.ListToolsResult(tools=[*tools, *more_tools])

    async def call_tool(context, params):
        events.append(params.name)
        await context.session.report_progress(0)
        if params.name == "hang":
            try:
                await asyncio.Event().wait()
            finally:
                events.append("cancelled")
        if params.name == "grow":
            names.append("grown")
            await (bus.publish(ToolsListChanged()) if era == "modern" else context.session.send_tool_list_changed())
        text = "x" * 2_000_000 if params.name == "big" else context.protocol_version
        return types.CallToolResult(content=[types.TextContent(text=text)])

    server = Server("web", on_list_tools=list_tools, on_call_tool=call_tool, on_subscriptions_listen=ListenHandler(bus))
    manager = StreamableHTTPSessionManager(server)

    async def application(scope, receive, send):
        headers, respond = dict(scope["headers"]), manager.asgi_app
        if headers.get(b"authorization") != b"Bearer s3cret":
            respond = JSONResponse({}, 401, {"WWW-Authenticate": 'Bearer resource_metadata="/.well-known/x"'})
        elif scope["path"] != "/mcp":
            respond = JSONResponse({}, 404)
        elif era == "legacy" and headers.get(b"mcp-method") == b"server/discover":
            respond = JSONResponse({}, 400)
        await respond(scope, receive, send)

    with socket.create_server(("127.0.0.1", port)) as listener:
        async with manager.run():
            serving = asyncio.create_task(_WebServer(application).serve_until_cancelled(listener))
            try:
                yield listener.getsockname()[1]
            finally:
                serving.cancel()
                await asyncio.wait([serving])


@pytest.mark.parametrize(("era", "version"), [("legacy", "2025-11-25"), ("modern", "2026-07-28")])
async def test_large_results_cancellation_list_changes_and_a_restart(tmp_path, monkeypatch, era, version):
    events = []
    monkeypatch.setenv("KEY", "s3cret")
    async with ProjectTools(str(tmp_path)) as tools:
        async with web_server(era, events) as port:
            url = f"http://${{WEB_HOST:-127.0.0.1}}:{port}/mcp"
            configure(servers={"web": {"url": url, "headers": {"Authorization": "Bearer ${KEY}"}}})
            await tools.refresh()
            assert len((await tools.registry.call("web_big", {})).content[0]["text"]) == 2_000_000
            call = asyncio.create_task(tools.registry.call("web_hang", {}))
            await until(lambda: "hang" in events)
            call.cancel()
            await until(lambda: "cancelled" in events)
            assert (await tools.registry.call("web_grow", {})).content[0]["text"] == version
            await until(lambda: "web_grown" in tools.registry.in_cells)
            interrupted = asyncio.create_task(tools.registry.call("web_hang", {}))
            await until(lambda: events.count("hang") == 2)
        with pytest.raises(ToolError, match="MCP server 'web'"):
            await interrupted
        async with web_server(era, events, port):
            assert (await tools.registry.call("web_big", {})).content
            assert (events.count("hang"), events.count("big")) == (2, 2)


async def test_a_modern_server_keeps_any_output_schema_and_loses_only_invalid_tools(tmp_path):
    def tool(name, output=None, **schema):
        return types.Tool(name=name, input_schema={"type": "object", **schema}, output_schema=output)

    header = {"a": {"type": "string", "x-mcp-header": "not a token"}}
    more = [tool("array", {"type": "array"}), tool("odd", required=[{}]), tool("header", properties=header)]
    async with web_server("modern", [], more_tools=more) as port:
        configure(servers={"web": {"url": f"http://127.0.0.1:{port}/mcp", "headers": TOKEN}})
        async with ProjectTools(str(tmp_path)) as tools:
            await tools.refresh(patience=60)
            assert tools.registry.in_cells["web_array"].output_schema == {"type": "array"}
            assert [notice.split("'")[1] for notice in tools.notices] == ["web_odd", "web_header"]


async def test_refusals_are_explained_without_secrets(tmp_path, monkeypatch):
    monkeypatch.setenv("KEY", "s3cret\n")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        async with web_server("modern", []) as port:
            url = f"http://127.0.0.1:{port}/mcp"
            cases = {
                "does not do OAuth": {"url": url},
                "Check the token": {"url": url, "headers": {"Authorization": "Bearer s3cret-old"}},
                "HTTP 404": {"url": f"{url}/s3cret", "headers": TOKEN},
                "line break": {"url": url, "headers": {"Authorization": "Bearer ${KEY}"}},
                "connection failed": {"url": f"http://127.0.0.1:{closed.getsockname()[1]}/?key=s3cret"},
                "does not begin with": {"url": "127.0.0.1/s3cret"},
            }
            configure(servers={f"s{number}": server for number, server in enumerate(cases.values())})
            async with ProjectTools(str(tmp_path)) as tools:
                await tools.refresh(patience=60)
                for expected, notice in zip(cases, tools.notices, strict=True):
                    assert expected in notice
                    assert "s3cret" not in notice
