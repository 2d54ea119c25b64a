"""The ways to run a Cell on a project. Each gives a function from (script, Session ID) to the CodeModeResult."""

import asyncio
import contextlib
import json
import os
import re
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import Any

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from toolkit.server.configured import engine_for
from toolkit.tools.project import ProjectTools

Execute = Callable[[str, str | None], Awaitable[dict[str, Any]]]

TOOLKIT = str(Path(sys.executable).with_name("toolkit"))
_TOKEN = "a-token-for-the-benchmark"


@contextlib.asynccontextmanager
async def python(project: Path) -> AsyncIterator[Execute]:
    async with ProjectTools(str(project)) as tools, engine_for(tools, tools.registry) as codemode:
        await tools.refresh(patience=60)

        async def execute(script: str, session: str | None) -> dict[str, Any]:
            return (await codemode.execute(script, session_id=session)).to_dict()

        yield execute


@contextlib.asynccontextmanager
async def command_line(project: Path) -> AsyncIterator[Execute]:
    async def toolkit(*args: str, given: str = "") -> bytes:
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], asyncio.subprocess.PIPE)
        process = await asyncio.create_subprocess_exec(TOOLKIT, *args, cwd=project, **pipes)
        return (await process.communicate(given.encode()))[0]

    async def execute(script: str, session: str | None) -> dict[str, Any]:
        return json.loads(await toolkit("exec", "-", "--json", *["--session", session] * bool(session), given=script))

    try:
        yield execute
    finally:
        await toolkit("stop")


@contextlib.asynccontextmanager
async def mcp_stdio(project: Path) -> AsyncIterator[Execute]:
    async with Client(
        StdioServerParameters(command=TOOLKIT, args=["mcp"], env=dict(os.environ), cwd=project)
    ) as client:
        yield _through(client)


@contextlib.asynccontextmanager
async def mcp_http(project: Path) -> AsyncIterator[Execute]:
    server = await asyncio.create_subprocess_exec(
        *(TOOLKIT, "serve", "--http", "127.0.0.1:0"),
        cwd=project,
        env=os.environ | {"TOOLKIT_TOKEN": _TOKEN},
        stderr=asyncio.subprocess.PIPE,
    )
    try:
        while not (url := re.search(r"http://\S+", line := (await server.stderr.readline()).decode())):
            if not line:
                raise SystemExit("`toolkit serve --http` did not start.")
        async with (
            httpx2.AsyncClient(headers={"Authorization": f"Bearer {_TOKEN}"}, timeout=120) as http,
            Client(streamable_http_client(url[0], http_client=http)) as client,
        ):
            yield _through(client)
    finally:
        server.terminate()
        await server.communicate()


def _through(client: Client) -> Execute:
    async def execute(script: str, session: str | None) -> dict[str, Any]:
        reply = await client.call_tool("codemode_execute", {"script": script, "sessionId": session})
        return json.loads(reply.content[0].text)

    return execute
