import asyncio
import json
import os
from contextlib import asynccontextmanager

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.support import BIN
from tests.tools.helpers import until
from toolkit.server.http import serve_http
from toolkit.server.mcp_server import McpServer
from toolkit.server.mcp_tools import open_tools
from toolkit.tools.project import ProjectTools

ERAS = {"legacy": "2025-11-25", "auto": "2026-07-28"}
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def stdio_client(project, *args, **options):
    command = StdioServerParameters(
        command=str(BIN / "toolkit"), args=["mcp", *args], env=dict(os.environ), cwd=project
    )
    return Client(command, **options)


@asynccontextmanager
async def local_client(project, **options):
    """A client of a server in this process, which spares the start of Python."""
    async with (
        ProjectTools(str(project), default_exposure="codemode-only") as tools,
        open_tools(tools, tools.registry, print) as offered,
    ):
        await tools.refresh(patience=60)
        server = McpServer(offered)
        watching = asyncio.create_task(server.watch())
        try:
            async with Client(server, **options) as client:
                yield client
        finally:
            watching.cancel()


@asynccontextmanager
async def http_server(project):
    """Gives the URL of a server in this process."""
    heard = []
    async with ProjectTools(str(project)) as tools:
        serving = asyncio.create_task(serve_http("127.0.0.1:0", str(project), tools, heard.append))
        try:
            await until(lambda: (serving.done() and serving.result()) or any("http://" in each for each in heard))
            yield next(word for word in " ".join(heard).split() if word.startswith("http://"))
        finally:
            serving.cancel()
            await asyncio.wait([serving])
            assert serving.cancelled(), serving.exception()


@asynccontextmanager
async def http_client(url, token, **options):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60) as http,
        Client(streamable_http_client(url, http_client=http), **options) as client,
    ):
        yield client


async def call(client, tool, **arguments):
    """The CodeModeResult, after checking how it is wrapped."""
    reply = await client.call_tool(f"codemode_{tool}", arguments)
    result = json.loads(reply.content[0].text)
    assert (reply.is_error, reply.structured_content) == (result["result"] == "failed", None)
    return result


async def data(client, script, **arguments):
    result = await call(client, "execute", script=script, **arguments)
    assert result["result"] == "success", result
    return result.get("data")
