"""The nine Cell workloads, in JavaScript and, for Monty, in Python, with the tools that they call."""

import asyncio
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Workload:
    title: str
    javascript: str
    """`VALUE(call)` and `TEXT(call)` stand for however the runtime unwraps a tool's result."""
    python: str
    expected: Any
    repeats: int
    times_faster: float
    """The target, against the faster peer unless `against` says otherwise."""
    against: str = "faster"
    new_session: bool = False


CHAIN_FLOOR_MS = 135


def payload_scale(scale: float) -> float:
    """More than this would be over the 8 MiB that a message may have."""
    return min(scale, 6)


class Tools:
    def __init__(self, scale: float) -> None:
        scale = payload_scale(scale)
        self.text_value = "0123456789abcde\n" * int(65536 * scale)
        self.record_values = records(int(20_000 * scale))

    async def echo(self, n: int) -> int:
        return n

    async def text(self) -> str:
        return self.text_value

    async def records(self) -> Any:
        return self.record_values

    async def wait(self, ms: int) -> int:
        await asyncio.sleep(ms / 1000)
        return ms


def records(count: int) -> list[dict[str, Any]]:
    return [{"id": i, "name": f"item {i}", "open": i % 2 == 0, "score": i * 1.5} for i in range(count)]


def workloads(scale: float) -> list[Workload]:
    calls, updates, mib = int(1000 * scale), int(10_000_000 * scale), payload_scale(scale)
    rows = int(20_000 * mib)
    total = calls * (calls - 1) // 2
    return [
        Workload("First Cell of a new Session", "return 6 * 7", "6 * 7", 42, 5, 20, "Pi", new_session=True),
        Workload("Next Cell", "const a = 6; return a * 7", "a = 6\na * 7", 42, 15, 150, "Pi"),
        Workload(
            f"{calls:,} tool calls in sequence",
            f"let sum = 0; for (let n = 0; n < {calls}; n++) sum += VALUE(await tools.echo({{n}})); return sum",
            f"total = 0\nfor n in range({calls}):\n    total += await echo(n)\ntotal",
            total,
            3,
            2,
        ),
        Workload(
            f"{calls:,} tool calls at once",
            f"const all = await Promise.all(Array.from({{length: {calls}}}, (_, n) => tools.echo({{n}})));"
            "return all.reduce((sum, each) => sum + VALUE(each), 0)",
            f"import asyncio\nsum(await asyncio.gather(*[echo(n) for n in range({calls})]))",
            total,
            3,
            4,
        ),
        Workload(
            f"{mib:g} MiB text from a tool",
            "return TEXT(await tools.text({})).length",
            "len(await text())",
            16 * int(65536 * mib),
            7,
            2,
        ),
        Workload(
            f"{rows:,} records from a tool",
            "return VALUE(await tools.records({})).length",
            "len(await records())",
            rows,
            3,
            3,
        ),
        Workload(
            f"{rows:,} records returned",
            f"return Array.from({{length: {rows}}}, (_, i) => "
            "({id: i, name: `item ${i}`, open: i % 2 === 0, score: i * 1.5}))",
            f"[{{'id': i, 'name': f'item {{i}}', 'open': i % 2 == 0, 'score': i * 1.5}} for i in range({rows})]",
            records(rows),
            3,
            2,
        ),
        Workload(
            f"{updates:,} updates of a top-level variable",
            f"let count = 0; for (let i = 0; i < {updates}; i++) count += i; return count",
            f"count = 0\nfor i in range({updates}):\n    count += i\ncount",
            updates * (updates - 1) // 2,
            1,
            4,
        ),
        # Each chain has one slow step, at its own place, so a runtime that waits for whole batches takes 800 ms.
        Workload(
            f"8 chains of uneven calls (floor {CHAIN_FLOOR_MS})",
            "const chain = async (c) => { let ms = 0;"
            "for (let s = 0; s < 8; s++) ms += VALUE(await tools.wait({ms: s === c ? 100 : 5})); return ms };"
            "return Promise.all([0, 1, 2, 3, 4, 5, 6, 7].map(chain))",
            "import asyncio\nasync def chain(c):\n    ms = 0\n    for s in range(8):\n"
            "        ms += await wait(100 if s == c else 5)\n    return ms\n"
            "await asyncio.gather(*[chain(c) for c in range(8)])",
            [CHAIN_FLOOR_MS] * 8,
            1,
            1 / 1.1,
            "floor",
        ),
    ]
