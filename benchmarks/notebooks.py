"""Checkpoint and restore at 1 MB and 10 MB, and the time of a type check. Needs Docker."""

import argparse
import asyncio
import tempfile
import time
from collections import defaultdict
from collections.abc import Awaitable
from statistics import median

from toolkit import CodeMode, Tool
from toolkit.codemode.result import CodeModeResult

# Ten times the data may take this many times as long, which leaves room for noise but not for quadratic growth.
_MOST_GROWTH = 15
_RECORDS_PER_MB = 8_000
_RECORDS = "const rows = Array.from({{length: {}}}, (_, id) => ({{id, name: `user ${{id}}`, note: 'x'.repeat(65)}}))"
_CELL = "const found = await tools.tool_0({query: 'a', limit: 2}); found.content.length"
_SCHEMA = {"type": "object", "properties": {"query": {"type": "string"}, "limit": {"type": "integer"}}}


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="bench notebooks", description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args(argv).rounds
    with tempfile.TemporaryDirectory() as project:
        asyncio.run(_checkpoints(project, rounds))
        asyncio.run(_checks(project, rounds))


async def _timed(work: Awaitable[CodeModeResult], samples: list[float]) -> CodeModeResult:
    start = time.perf_counter()
    result = await work
    samples.append((time.perf_counter() - start) * 1000)
    if result.error:
        raise SystemExit(str(result.error))
    return result


async def _checkpoints(project: str, rounds: int) -> None:
    ms: dict[tuple[str, int], list[float]] = defaultdict(list)
    sizes = {}
    async with CodeMode(isolation="docker", project=project) as codemode:
        for megabytes in (1, 10) * rounds:
            count = megabytes * _RECORDS_PER_MB
            first = (await codemode.execute(_RECORDS.format(count))).session_id
            while not codemode.pool.is_full:
                await asyncio.sleep(0.02)
            saved = await _timed(codemode.checkpoint(first), ms["Checkpoint", megabytes])
            second = (await _timed(codemode.restore(first), ms["Restore", megabytes])).session_id
            sizes[megabytes] = saved.data["bytes"] / 1e6
            if (await codemode.execute("rows.at(-1).id", session_id=second)).data != count - 1:
                raise SystemExit("The restored data is wrong")
            codemode.checkpoints.delete(first)
            await asyncio.gather(codemode.cancel(first), codemode.cancel(second))
    print(f"| Work (ms) | {sizes[1]:.1f} MB | {sizes[10]:.1f} MB | Growth | Target | Holds |\n{'|---' * 6}|")
    for work in ("Checkpoint", "Restore"):
        small, large = median(ms[work, 1]), median(ms[work, 10])
        holds = "yes" if large / small <= _MOST_GROWTH else "NO"
        print(f"| {work} | {small:.0f} | {large:.0f} | {large / small:.1f}x | at most {_MOST_GROWTH}x | {holds} |")


async def _checks(project: str, rounds: int) -> None:
    def tools(count: int) -> list[Tool]:
        return [Tool(name=f"tool_{n}", input_schema=_SCHEMA, handler=lambda _: "") for n in range(count)]

    ms: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for isolation in ("docker", "process") * rounds:
        async with CodeMode(tools(10), isolation=isolation, project=project) as codemode:
            for number in range(100):
                last = await codemode.execute(_CELL.replace("found", f"found{number}"), name="long")
            await _timed(codemode.check(_CELL), ms["An engine's first"][isolation])
            await _timed(codemode.check(f"{_CELL} + 1"), ms["Another Cell"][isolation])
            await _timed(codemode.check(f"{_CELL} + 1"), ms["The same again, which Deno remembers"][isolation])
            await _timed(codemode.check(_CELL, session_id=last.session_id), ms["After 100 Cells"][isolation])
            await _timed(codemode.check(f"{{ {_CELL} }}\n" * 1000), ms["A Cell of 1,000 lines"][isolation])
            many = CodeMode(tools(1000), isolation=isolation, project=project).tools
            await _timed(codemode.check(_CELL, tools=many), ms["With 1,000 tools"][isolation])
    print("\n| Type check (ms) | Container | Subprocess |\n|---|---|---|")
    for title, samples in ms.items():
        print(f"| {title} | {median(samples['docker']):.0f} | {median(samples['process']):.0f} |")
