"""The runtimes that the Cell workloads run on. Each `run` gives the milliseconds taken and the value."""

import asyncio
import contextlib
import json
import os
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import Any
from unittest import mock

from benchmarks.workloads import Tools, Workload
from toolkit import CodeMode

Run = Callable[[Workload], Awaitable[tuple[float, Any]]]

PEERS = Path(__file__).with_name(".peers")
PI = "@earendil-works/pi-codemode"


def install_peers() -> None:
    if not (PEERS / "node_modules" / PI).exists():
        subprocess.run(
            ["npm", "install", "--prefix", PEERS, "--ignore-scripts", "--silent", f"{PI}@1.11.0"], check=True
        )
    if not (PEERS / "python" / "pydantic_monty").exists():
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--target", PEERS / "python"]
        subprocess.run([*install, "pydantic-monty==1.7.0"], check=True)
    sys.path.append(str(PEERS / "python"))


async def pool_is_warm(codemode: CodeMode) -> None:
    async with asyncio.timeout(120):
        while not codemode.pool.is_full:
            await asyncio.sleep(0.02)


@contextlib.asynccontextmanager
async def toolkit(tools: Tools, isolation: str, channel: str = "") -> AsyncIterator[Run]:
    async def run(workload: Workload) -> tuple[float, Any]:
        script = workload.javascript.replace("VALUE(", "value(").replace("TEXT(", "text(")
        start = time.perf_counter()
        result = await codemode.execute(script, session_id=None if workload.new_session else session)
        elapsed = time.perf_counter() - start
        if workload.new_session:
            await codemode.cancel(result.session_id)
            await asyncio.sleep(0.05)
            await pool_is_warm(codemode)
        return elapsed * 1000, result.error or result.data

    async with CodeMode([tools.echo, tools.text, tools.records, tools.wait], isolation=isolation) as codemode:
        with mock.patch.dict(os.environ, TOOLKIT_CHANNEL=channel):
            first = await codemode.execute("const value = (r) => r.structuredContent, text = (r) => r.content[0].text")
        if first.error:
            sys.exit(first.error.message)
        session = first.session_id
        await pool_is_warm(codemode)
        yield run


@contextlib.asynccontextmanager
async def pi(scale: float) -> AsyncIterator[Run]:
    driver = Path(__file__).with_name("pi_codemode.mjs")
    library = PEERS / "node_modules" / PI / "dist" / "index.js"
    node = await asyncio.create_subprocess_exec(
        "node", driver, library, str(scale), stdin=subprocess.PIPE, stdout=subprocess.PIPE, limit=2**28
    )
    assert node.stdin and node.stdout

    async def run(workload: Workload) -> tuple[float, Any]:
        script = workload.javascript.replace("VALUE(", "(").replace("TEXT(", "(")
        node.stdin.write(json.dumps(script).encode() + b"\n")
        elapsed, value = json.loads(await node.stdout.readline())
        return elapsed, value

    try:
        yield run
    finally:
        node.stdin.close()
        await node.wait()


@contextlib.asynccontextmanager
async def monty(tools: Tools) -> AsyncIterator[Run]:
    from pydantic_monty import AsyncMonty

    functions = {name: getattr(tools, name) for name in ("echo", "text", "records", "wait")}
    limits = {"max_suspensions": 10**9}

    async def run(workload: Workload) -> tuple[float, Any]:
        start = time.perf_counter()
        async with pool.checkout(limits=limits) if workload.new_session else contextlib.nullcontext(session) as used:
            value = await used.feed_run(workload.python, external_lookup=functions)
            return (time.perf_counter() - start) * 1000, value

    binary = PEERS / "python" / "bin" / "monty"
    async with AsyncMonty(binary_path=binary, min_processes=2) as pool, pool.checkout(limits=limits) as session:
        yield run
