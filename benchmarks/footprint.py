"""What a Session costs: its memory when idle and after many Cells, and the time to start a container cold.

A target holds if both measures meet it. The container's own figure, as in `docker stats`, is what one more Session
costs. RSS, summed over its processes, also counts the pages of Deno's binary, which all Sessions share. It is read from
/proc, so it needs an engine on this machine's kernel.
"""

import argparse
import asyncio
import contextlib
import re
import time
from pathlib import Path
from statistics import median

from toolkit import CodeMode
from toolkit.codemode.connection import Worker
from toolkit.codemode.engine import WORKER
from toolkit.codemode.result import Failure
from toolkit.sandbox.engine import connect
from toolkit.sandbox.isolation import provider_for

# Each differs from the others, as a model's do: declarations, types, a tool call, an error.
_CELLS = (
    "const rows = Array.from({length: 50}, (_, id) => ({id, name: `row #`})); rows.length",
    "function total(list: {id: number}[]): number { return list.reduce((sum, row) => sum + row.id, #) } total(rows)",
    "let reply = (await tools.echo({text: '#'})).content[0].text; reply",
    "try { JSON.parse('{#') } catch (error) { console.log(error.name) } rows.slice(0, 3)",
)


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks footprint", description=__doc__)
    parser.add_argument("--cells", type=int, default=20_000)
    parser.add_argument("--starts", type=int, default=9)
    args = parser.parse_args(argv)
    asyncio.run(_memory(args.cells))
    asyncio.run(_cold_start(args.starts))


async def _memory(cells: int) -> None:
    async def echo(text: str) -> str:
        return text

    print("| A Session (MiB) | Container | RSS | RSS without shared files | Target | Holds |\n" + "|---" * 6 + "|")
    async with CodeMode([echo], isolation="docker") as codemode:
        session = None
        for number in range(cells):
            result = await codemode.execute(_CELLS[number % 4].replace("#", str(number)), session_id=session)
            if result.error:
                raise SystemExit(result.error.message)
            session = result.session_id
            if number == 0:
                _print_memory("Idle", codemode.live[session].worker.sandbox._id, 50)
        _print_memory(f"After {cells:,} Cells", codemode.live[session].worker.sandbox._id, 100)


def _print_memory(title: str, container: str, target: int) -> None:
    with contextlib.closing(connect()) as client:
        memory = client.api.stats(container, stream=False, one_shot=True)["memory_stats"]
        pids = [row[1] for row in client.api.top(container)["Processes"]]
    used = (memory["usage"] - memory["stats"]["inactive_file"]) / 2**20
    status = "".join(Path(f"/proc/{pid}/status").read_text() for pid in pids)
    rss, own = (sum(map(int, re.findall(rf"{key}:\s*(\d+)", status))) / 1024 for key in ("VmRSS", "RssAnon"))
    print(
        f"| {title} | {used:.0f} | {rss:.0f} | {own:.0f} | {target} | {'yes' if max(used, rss) <= target else 'NO'} |",
        flush=True,
    )


async def _cold_start(starts: int) -> None:
    provider, created, ready = provider_for("docker", WORKER, print), [], []
    start_container = provider.start

    async def timed_start(*callbacks: object, **options: object) -> object:
        sandbox = await start_container(*callbacks, **options)
        created.append(time.perf_counter() - began)
        return sandbox

    provider.start = timed_start
    try:
        for _ in range(starts):
            began = time.perf_counter()
            worker = await Worker.start(provider)
            ready.append(time.perf_counter() - began)
            worker.end(Failure("cancellation", "It was only timed"))
            await asyncio.sleep(0.5)  # Its removal should not slow the next start.
    finally:
        await provider.aclose()
    print("\n| A cold container (ms) | Median | Fastest |\n|---|---|---|")
    for title, seconds in ("The engine has started it", created), ("Its worker is ready", ready):
        print(f"| {title} | {median(seconds) * 1000:.0f} | {min(seconds) * 1000:.0f} |")
