"""Each kind of work through each interface, at a usual size and at ten times that. Nothing should grow over tenfold."""

import argparse
import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any
from unittest import mock

import tomlkit

from benchmarks import fronts

_COLUMNS = {
    "Python": (fronts.python, "docker", ""),
    "Python, attach": (fronts.python, "docker", "attach"),
    "Python, subprocess": (fronts.python, "process", ""),
    "CLI": (fronts.command_line, "docker", ""),
    "MCP stdio": (fronts.mcp_stdio, "docker", ""),
    "MCP HTTP": (fronts.mcp_http, "docker", ""),
    "Pi": (fronts.pi, "docker", ""),
    "Compose, HTTP": (fronts.compose_http, "docker", ""),
    "Compose, `exec`": (fronts.compose_exec, "docker", ""),
    "Compose, `run`": (fronts.compose_run, "docker", ""),
}


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="bench growth", description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", default="", help="run the interfaces whose name holds this text")
    args = parser.parse_args(argv)
    _join_the_test_engines_network()
    table: dict[str, dict[str, list[float]]] = {}
    columns = [name for name in _COLUMNS if args.only in name]
    for scale in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            project = _make_project(Path(folder), scale)
            for column in columns:
                for work, ms in asyncio.run(_measure(column, project, scale, args.rounds)).items():
                    table.setdefault(work, {}).setdefault(column, []).append(ms)
    print(f"| Work: ms at the size shown → at ten times that | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for work, row in table.items():
        cells = [" → ".join(f"{ms:.2g}" if ms < 10 else f"{ms:.0f}" for ms in row.get(each, ())) for each in columns]
        print(f"| {work} | {' | '.join(cells)} |")
    print(_start_up())


def _join_the_test_engines_network() -> None:
    """It publishes Compose's port on a loopback of its own."""
    pid = os.environ.get("TOOLKIT_TEST_ENGINE_PID")
    if pid and os.readlink(f"/proc/{pid}/ns/net") != os.readlink("/proc/self/ns/net"):
        os.execvp("nsenter", ["nsenter", "--target", pid, "--net", *sys.orig_argv])


def _works(scale: int, *, in_pi: bool) -> Iterator[tuple[str, str, Any]]:
    """Each one's title, its Cell and the value that it must give. They run in this order, in one Session."""
    yield "A small Cell, among 500 tools and 3 Sessions", "6 * 7", 42
    steps = "".join(f"  if (n === {n}) return [n as number, 'step {n}'].length;\n" for n in range(1700 * scale))
    yield "A Cell of 90 kB", f"function long(n: number) {{\n{steps}}}\nlong(5)", 2
    yield "Declaring 500 bindings", "".join(f"const b{n} = {n};" for n in range(500 * scale)) + "b7", 7
    yield "A small Cell after that", "b6 * b7", 42
    reads = f"Array.from({{length: {1000 * scale}}}, () => tools.read({{path: 'small.txt'}}))"
    yield "1,000 `read` calls at once", f"(await Promise.all({reads})).length", 1000 * scale
    calls = f"Array.from({{length: {100 * scale}}}, () => tools.many_t7({{}}))"
    yield "100 upstream calls at once", f"(await Promise.all({calls})).length", 100 * scale
    if in_pi:
        return  # Its `read` and `grep` cut their output short.
    yield "500 kB read and returned", "(await tools.read({path: 'large.txt'})).content[0].text", _large_text(scale)
    search = "(await tools.grep({pattern: 'needle'})).structuredContent.matches.length"
    yield "`grep` in 1,000 files", search, 10 * scale


async def _measure(column: str, project: Path, scale: int, rounds: int) -> dict[str, float]:
    front, isolation, channel = _COLUMNS[column]
    times = {}
    own = {"TOOLKIT_ISOLATION": isolation, "TOOLKIT_CHANNEL": channel, "XDG_CONFIG_HOME": str(project.parent)}
    with mock.patch.dict(os.environ, own, BENCH_PYTHON=sys.executable, TOOLKIT_CONFIG=str(project / "toolkit.toml")):
        async with front(project) as execute:
            for _ in range(3 * scale):
                session = (await execute("await tools.many_t0({})", None))["sessionId"]
            await asyncio.sleep(1.5)  # The warm pool refills.
            for title, script, expected in _works(scale, in_pi=front is fronts.pi):
                samples = []
                for _ in range(rounds):
                    start = time.perf_counter()
                    result = await execute(script, session)
                    samples.append(result.get("ms", (time.perf_counter() - start) * 1000))
                    if result.get("data") != expected:
                        raise SystemExit(f"{column} got {title!r} wrong: {str(result)[:300]}")
                times[title] = median(samples)
    return times


def _start_up() -> str:
    def seconds(*command: str) -> float:
        start = time.perf_counter()
        subprocess.run(command, cwd=folder, capture_output=True, check=True)
        return time.perf_counter() - start

    cell = (fronts.TOOLKIT, "exec", "--name", "warm", "6 * 7")
    with tempfile.TemporaryDirectory() as folder:
        cold = seconds(*cell)
        time.sleep(1.5)
        pairs = [(seconds(*cell), seconds(sys.executable, "-c", "pass")) for _ in range(60)]
        seconds(fronts.TOOLKIT, "cancel", "warm")
        seconds(fronts.TOOLKIT, "stop")
    ours, bare = (median(each) * 1000 for each in zip(*pairs, strict=True))
    verdict = "holds" if ours <= 3 * bare else "is MISSED"
    return (
        f"\n`toolkit exec` takes {cold * 1000:.0f} ms when it starts the orchestrator, then {ours:.1f} ms: "
        f"{ours / bare:.1f}x `python -c pass`. The target of 3x {verdict}."
    )


def _make_project(folder: Path, scale: int) -> Path:
    project = folder / "project"
    for number in range(1000 * scale):
        path = project / f"src/{number // 100}/{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("some hay\n" * 100 + "needle\n" * (number % 100 == 0))
    (project / "small.txt").write_text("small\n")
    (project / "large.txt").write_text(_large_text(scale))
    shutil.copy(Path(__file__).with_name("many_tools.py"), project)
    # Compose does not pass the variable on, and its image has a Python of its own.
    python = "${BENCH_PYTHON:-/opt/toolkit/venv/bin/python}"
    server = {"command": python, "args": ["many_tools.py", str(500 * scale)]}
    (project / "toolkit.toml").write_text(tomlkit.dumps({"max_sessions": 32, "servers": {"many": server}}))
    return project


def _large_text(scale: int) -> str:
    return "a line of fifty bytes, to be read and sent back..\n" * 10_000 * scale
