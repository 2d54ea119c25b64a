"""What each megabyte of text costs as it grows, beside what V8 alone takes to make its JSON."""

import argparse
import asyncio
import time
from statistics import median

from benchmarks.runtimes import pool_is_warm
from toolkit import CodeMode

_MEGABYTES = (0.5, 1, 2, 4, 6, 8)
_CELLS = {
    "From a tool": "text = (await tools.get({})).content[0].text; 0",
    "Returned": "text",
    "`JSON.stringify` in the Cell, with nothing sent": "JSON.stringify(text).length",
}


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="bench payloads", description=__doc__)
    parser.add_argument("--rounds", type=int, default=31)
    rows = asyncio.run(_measure(parser.parse_args(argv).rounds))
    print(
        f"| ms for each MB | {' | '.join(f'{each:g} MB' for each in _MEGABYTES)} |\n{'|---' * (len(_MEGABYTES) + 1)}|"
    )
    for title, row in rows.items():
        print(f"| {title} | {' | '.join(f'{ms:.1f}' for ms in row)} |")


async def _measure(rounds: int) -> dict[str, list[float]]:
    async def get() -> str:
        return text

    async def milliseconds(script: str) -> float:
        start = time.perf_counter()
        if error := (await codemode.execute(script, name="payloads")).error:
            raise SystemExit(error.message)
        return (time.perf_counter() - start) * 1000

    rows: dict[str, list[float]] = {title: [] for title in _CELLS}
    async with CodeMode([get], isolation="docker") as codemode:
        await milliseconds("let text")
        await pool_is_warm(codemode)
        for megabytes in _MEGABYTES:
            text = ("x" * 49 + "\n") * int(megabytes * 20_000)
            for title, script in _CELLS.items():
                rows[title].append(median([await milliseconds(script) for _ in range(rounds)]) / megabytes)
    return rows
