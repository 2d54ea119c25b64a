"""The workspace tools beside git, grep and `docker exec`, on a large tree. Without an engine, the host alone."""

import argparse
import asyncio
import contextlib
import os
import random
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from toolkit import CodeMode
from toolkit.sandbox.engine import connect, engine_expected
from toolkit.tools.registry import Registry
from toolkit.tools.workspace import ContainerWorkspace, HostWorkspace, Workspace, workspace_tools

Work = Callable[[], Awaitable[Any]]

_SEARCHES = [
    ("find", {"pattern": "*"}, ["git", "ls-files", "-co", "--exclude-standard"]),
    ("find", {"pattern": "*.py"}, ["git", "ls-files", "-co", "--exclude-standard", "*.py"]),
    ("grep", {"pattern": "TODO"}, ["git", "grep", "-n", "--untracked", "TODO"]),
    ("grep", {"pattern": "TODO"}, ["grep", "-rnI", "--exclude-dir=.git", "TODO", "."]),
    ("grep", {"pattern": r"todo\(\w+\)", "ignoreCase": True}, ["git", "grep", "-niE", "--untracked", r"todo\(\w+\)"]),
    ("grep", {"pattern": "[A-Z]{4}"}, ["git", "grep", "-nE", "--untracked", "[A-Z]{4}"]),
]


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=50_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--image", default=os.environ.get("TOOLKIT_TEST_BASE_IMAGE", "debian:bookworm-slim"))
    options = parser.parse_args(argv)
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve()
        _plant(root, options.files)
        print("| Work | Ours, ms | Peer | Peer, ms | Peer / ours | Target |\n|---|---|---|---|---|---|")
        asyncio.run(_measure(root, options.rounds, options.image))


def _plant(root: Path, files: int) -> None:
    chance = random.Random(1)
    words = ["".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=chance.randint(2, 9))) for _ in range(2000)]
    bodies = ["".join(" ".join(chance.choices(words, k=7)) + "\n" for _ in range(size)) for size in range(10, 110)]
    for number in range(files):
        folder = root / f"package{number // 1000}" / "src" / f"module{number // 20}"
        if number % 20 == 0:
            folder.mkdir(parents=True)
        body = chance.choice(bodies) + "# TODO(me)\n" * (number % 100 == 0)
        (folder / f"file{number}.{chance.choice(['py', 'ts', 'md', 'json'])}").write_text(body)
    rules = [*words[:30], *(f"*.{word}x" for word in words[30:60]), "*.py[cod]", ".coverage.*", "/docs/_build/"]
    (root / ".gitignore").write_text("\n".join(rules))
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    # Only the index is needed, and writing every object would take longer than the benchmark.
    subprocess.run("git ls-files -o | git update-index --add --info-only --stdin", shell=True, cwd=root, check=True)


async def _measure(root: Path, rounds: int, image: str) -> None:
    def program(*argv: str) -> Work:
        return lambda: asyncio.to_thread(subprocess.run, argv, cwd=root, capture_output=True, check=True)

    def in_python(function: Callable[..., Any], *arguments: Any) -> Work:
        async def work() -> None:
            function(*arguments)

        return work

    async def files_and_searches(place: str, workspace: Workspace) -> None:
        tools = Registry(workspace_tools(workspace, ["write"]))

        def tool(name: str, arguments: dict[str, Any]) -> Work:
            return lambda: tools.call(name, arguments)

        file = root / "scratch.txt"
        for size, lines, times in (("small", 20, 100 * rounds), ("5 MB", 100_000, 5 * rounds)):
            text = ("x" * 49 + "\n") * lines
            write, read = tool("write", {"path": file.name, "content": text}), tool("read", {"path": file.name})
            await _row(f"{place}: {size} write", write, "write_text", in_python(file.write_text, text), times)
            await _row(f"{place}: {size} read", read, "read_text", in_python(file.read_text), times)
        file.unlink()
        for name, arguments, argv in _SEARCHES:
            label = f"{place}: {name} `{arguments['pattern']}`"
            await _row(label, tool(name, arguments), " ".join(argv[:2]), program(*argv), rounds)

    async with contextlib.aclosing(HostWorkspace(root)) as host:
        await files_and_searches("host", host)
    if not engine_expected():
        return
    container = connect().containers.run(
        image,
        ["sleep", "infinity"],
        detach=True,
        init=True,
        network_mode="none",
        user=f"{os.getuid()}:{os.getgid()}",
        volumes=[f"{root}:{root}"],
    )

    async def exec_by_api() -> None:
        container.exec_run(["bash", "-c", "true"])

    try:
        async with contextlib.aclosing(ContainerWorkspace(container.id, root)) as workspace:
            await files_and_searches("container", workspace)
            async with CodeMode(tools=workspace_tools(workspace, ["bash"])) as codemode:
                session = (await codemode.execute("0")).session_id

                async def from_a_cell() -> None:
                    cell = "(await tools.bash({command: 'true'})).structuredContent.exitCode"
                    result = (await codemode.execute(cell, session_id=session)).to_dict()
                    assert result.get("data") == 0, result

                peers: dict[str, Work] = {"an exec through the API": exec_by_api}
                if shutil.which("docker"):
                    peers["docker exec"] = program("docker", "exec", container.id, "bash", "-c", "true")
                for name, peer in peers.items():
                    await _row("container: bash from a Cell", from_a_cell, name, peer, 10 * rounds, target=5)
    finally:
        container.remove(force=True)


async def _row(label: str, ours: Work, peer_name: str, peer: Work, rounds: int, target: float = 0) -> None:
    times: list[list[float]] = [[], []]
    for _ in range(rounds + 1):
        for work, taken in zip((ours, peer), times, strict=True):
            start = time.perf_counter()
            await work()
            taken.append((time.perf_counter() - start) * 1000)
    mine, theirs = (statistics.median(taken[1:]) for taken in times)  # The first round warms up.
    verdict = f"{target:g}x: {'holds' if theirs / mine >= target else 'MISSED'}" if target else ""
    print(f"| {label} | {mine:.4g} | {peer_name} | {theirs:.4g} | {theirs / mine:.2f} | {verdict} |", flush=True)
