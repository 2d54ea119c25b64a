"""The ways to run a Cell on a project. Each gives a function from (script, Session ID) to the CodeModeResult.

One that knows better than its caller how long the Cell took adds `ms`.
"""

import asyncio
import contextlib
import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import tomllib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from pathlib import Path
from typing import Any

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from benchmarks.pi import last_call_ms, with_many_tools
from tests.pi.driver import Pi, cell
from tests.pi.scripted_model import ScriptedModel
from tests.support import ROOT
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
    try:
        yield _running([TOOLKIT], project)
    finally:
        subprocess.run([TOOLKIT, "stop"], cwd=project, capture_output=True)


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
        async with _over_http(url[0]) as execute:
            yield execute
    finally:
        server.terminate()
        await server.communicate()


@contextlib.asynccontextmanager
async def compose_run(project: Path) -> AsyncIterator[Execute]:
    with _service(project) as compose:
        yield _running([*compose, "run", "--rm", "-T", "toolkit"], project)


@contextlib.asynccontextmanager
async def compose_exec(project: Path) -> AsyncIterator[Execute]:
    with _service(project) as compose:
        yield _running([*compose, "exec", "-T", "toolkit", "toolkit"], project)


@contextlib.asynccontextmanager
async def compose_http(project: Path) -> AsyncIterator[Execute]:
    with _service(project) as compose:
        address = subprocess.check_output([*compose, "port", "toolkit", "8765"], text=True).strip()
        async with _over_http(f"http://{address}/mcp") as execute:
            yield execute


@contextlib.asynccontextmanager
async def pi(project: Path) -> AsyncIterator[Execute]:
    """The `many` server's tools come from an extension. The time is Pi's own measure, which leaves out the model."""

    async def execute(script: str, session: str | None) -> dict[str, Any]:
        driver.events.clear()
        result = driver.answer(cell(script, **{"sessionId": session} if session else {}))
        return result | {"ms": last_call_ms(driver)}

    settings = tomllib.loads((project / "toolkit.toml").read_text())
    (folder := project.parent / "pi").mkdir()
    with ScriptedModel() as model, Pi(model, folder) as driver:
        driver.project = project
        count = int(settings["servers"]["many"]["args"][-1])
        driver.start("--no-session", *with_many_tools(driver, count, maxSessions=settings["max_sessions"]))
        yield execute


@contextlib.contextmanager
def _service(project: Path) -> Iterator[list[str]]:
    """Builds the image and starts the service. Gives the beginning of a Compose command."""
    program = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    checkout = project.parent / f"checkout-{secrets.token_hex(4)}"
    for name in ("toolkit", "images"):
        shutil.copytree(ROOT / name, checkout / name)
    for name in ("compose.yaml", "Dockerfile", ".dockerignore", "requirements.txt"):
        shutil.copy(ROOT / name, checkout)
    variables = {"TOOLKIT_PROJECT": project, "TOOLKIT_PORT": 0, "TOOLKIT_TOKEN": _TOKEN}
    if base_image := os.environ.get("TOOLKIT_TEST_BASE_IMAGE"):  # The test engine reaches no registry or index.
        shutil.copytree(Path(os.environ["TOOLKIT_TEST_WHEELS"], "3.11"), checkout / "wheels")
        socket = os.environ["DOCKER_HOST"].removeprefix("unix://")
        variables |= {"BASE_IMAGE": base_image, "TOOLKIT_DOCKER_SOCKET": socket}
    (checkout / ".env").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
    compose = [*program, "--progress", "quiet", "-f", str(checkout / "compose.yaml")]
    try:
        for step in (["run", "--rm", "-T", "toolkit", "trust"], ["up", "--wait"]):
            subprocess.run([*compose, *step], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=True)
        yield compose
    except subprocess.CalledProcessError:
        subprocess.run([*compose, "logs"])
        raise
    finally:
        subprocess.run([*compose, "down", "--volumes", "--rmi", "local"], check=True)


def _running(toolkit: list[str], project: Path) -> Execute:
    async def execute(script: str, session: str | None) -> dict[str, Any]:
        command = [*toolkit, "exec", "-", "--json", *["--session", session] * bool(session)]
        return json.loads(subprocess.run(command, cwd=project, input=script.encode(), capture_output=True).stdout)

    return execute


@contextlib.asynccontextmanager
async def _over_http(url: str) -> AsyncIterator[Execute]:
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {_TOKEN}"}, timeout=120) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        yield _through(client)


def _through(client: Client) -> Execute:
    async def execute(script: str, session: str | None) -> dict[str, Any]:
        reply = await client.call_tool("codemode_execute", {"script": script, "sessionId": session})
        return json.loads(reply.content[0].text)

    return execute
