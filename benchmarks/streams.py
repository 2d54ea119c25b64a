"""Streams beside the bare git and docker commands that do the same work.

`create` and `land` on a large repository, `status` with many streams, and `bash` from a Cell. The container rows need
an image with sh and git: --image, or the test engine's.
"""

import argparse
import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from toolkit import CodeMode, workspace_tools
from toolkit.streams.container import ContainerRunner
from toolkit.streams.join import stream_workspace
from toolkit.streams.lifecycle import create_stream
from toolkit.streams.project import Project
from toolkit.streams.removal import remove
from toolkit.streams.status import list_streams
from toolkit.streams.stream import Stream

CODELESS = str(Path(sys.executable).with_name("codeless"))
Row = tuple[str, float, float, str, bool]


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks streams", description=__doc__)
    parser.add_argument("--files", type=int, default=50_000, help="files for create and land")
    parser.add_argument("--status-files", type=int, default=5_000, help="files in each stream for status")
    parser.add_argument("--streams", type=int, default=50)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--image", default=os.environ.get("TOOLKIT_TEST_BASE_IMAGE"))
    parser.add_argument("--only", choices=["lifecycle", "status", "journal", "bash"])
    args = parser.parse_args(argv)
    print("| Work | Ours, ms | Bare, ms | Ours / bare | Target | Holds |\n|---|---|---|---|---|---|")
    parts = {"lifecycle": _create_and_land, "status": _status, "journal": _journal, "bash": _bash}
    for name in [args.only] if args.only else parts:
        with tempfile.TemporaryDirectory() as scratch:
            root = Path(scratch).resolve() / "project"
            try:
                for work, ours, bare, target, holds in parts[name](root, args):
                    cells = [work, f"{ours * 1e3:.1f}", f"{bare * 1e3:.1f}", f"{ours / bare:.2f}", target]
                    print(f"| {' | '.join(cells)} | {'yes' if holds else 'NO'} |", flush=True)
            finally:
                for stream in list_streams(Project.discover(root)) if root.exists() else []:
                    if stream.contained:
                        remove(stream, True, _quiet)


def _create_and_land(root: Path, args: argparse.Namespace) -> Iterator[Row]:
    _make_repository(root, args.files, 2 * args.rounds)
    number = 0
    for place, image in _places(args):
        _configure(root, image)
        times: dict[str, list[float]] = {name: [] for name in ("create", "bare create", "land", "bare land")}
        for _ in range(args.rounds):
            slug, number = f"s{number}", number + 1
            bare = root.with_name(f"bare-{slug}")
            add = partial(_run, root, "git", "worktree", "add", "-qb", bare.name, str(bare), "main")
            times["bare create"].append(_time(add))
            times["create"].append(_time(partial(_run, root, CODELESS, "create", slug)))
            time.sleep(1)  # Until a file is older than the index, git reads it again each time.
            for folder in (bare, root / ".codeless/state/worktree" / slug, root):
                _commit(folder, f"{folder.name}-{slug}.txt", "new")
            times["bare land"].append(_time(partial(_bare_land, root, bare)))
            times["land"].append(_time(partial(_run, root, CODELESS, "land", slug)))
        for work in ("create", "land"):
            ours, theirs = statistics.median(times[work]), statistics.median(times[f"bare {work}"])
            yield f"`{work}`, {args.files:,} files, {place}", ours, theirs, "1.5x + 1 s", ours <= 1.5 * theirs + 1


def _bare_land(root: Path, worktree: Path) -> None:
    for folder in (root, worktree):
        _run(folder, "git", "status", "--porcelain")
    _run(worktree, "git", "rebase", "-q", "main")
    _run(worktree, "git", "status", "--porcelain")
    _run(root, "git", "merge", "-q", "--ff-only", worktree.name)


def _status(root: Path, args: argparse.Namespace) -> Iterator[Row]:
    _make_repository(root, args.status_files, args.streams)
    _configure(root, None)
    streams = [create_stream(Project.discover(root), f"s{number}", _quiet) for number in range(args.streams)]
    time.sleep(1)
    for stream in streams:
        _commit(stream.worktree, f"{stream.slug}.txt", "new")
    loop = ["sh", "-c", 'for folder; do git -C "$folder" status --porcelain; done', "sh"]
    loop += [str(stream.worktree) for stream in streams]
    for place, image in _places(args):
        if image:  # `status` asks the engine once, however many containers there are.
            _configure(root, image)
            _run(root, CODELESS, "open", "s0")
        ours, bare = _compare(partial(_run, root, CODELESS, "status"), partial(_run, root, *loop), args.rounds + 2)
        yield (
            f"`status`, {args.streams} streams of {args.status_files:,} files, {place}",
            ours,
            bare,
            "2x",
            ours <= 2 * bare,
        )


def _journal(root: Path, args: argparse.Namespace) -> Iterator[Row]:
    _make_repository(root, 10, 1)
    _configure(root, None)
    stream = create_stream(Project.discover(root), "s0", _quiet)
    times = []
    for entries in (1_000, 10_000):
        notes = (f"## 2030-01-01 — Note {n}\n\n{'Some words. ' * 40}\n\n```sh\nmake\n```\n\n" for n in range(entries))
        stream.proposal_path.with_name("planner.md").write_text("".join(notes), encoding="utf-8")
        times.append(statistics.median(_time(partial(_run, root, CODELESS, "status")) for _ in range(args.rounds)))
    yield (
        "`status`, a journal of 10,000 entries beside one of 1,000",
        times[1],
        times[0],
        "10x",
        times[1] <= 10 * times[0],
    )


def _bash(root: Path, args: argparse.Namespace) -> Iterator[Row]:
    if not args.image:
        return
    _make_repository(root, 10, 1)
    _configure(root, args.image)
    _run(root, CODELESS, "create", "s0")
    name = ContainerRunner(Stream.find("s0", root), _quiet).name
    workspace = stream_workspace(str(root), "s0").workspace

    async def measure() -> tuple[float, float]:
        ours, bare, session = [], [], None
        async with CodeMode(tools=workspace_tools(workspace, ["bash"])) as codemode:
            for _ in range(10 * args.rounds):
                began = time.perf_counter()
                result = await codemode.execute('await tools.bash({command: "echo hi"})', session_id=session)
                ours.append(time.perf_counter() - began)
                assert "hi" in result.to_dict()["data"]["structuredContent"]["stdout"]
                session = result.session_id
                bare.append(_time(partial(_run, root, "docker", "exec", name, "bash", "-c", "echo hi")))
        await workspace.aclose()
        return statistics.median(ours), statistics.median(bare)

    ours, bare = asyncio.run(measure())
    yield "A Cell that calls `bash`, beside `docker exec`", ours, bare, "0.2x", ours <= bare / 5


def _places(args: argparse.Namespace) -> list[tuple[str, str | None]]:
    return [("on the host", None), *([("in a container", args.image)] if args.image else [])]


def _make_repository(root: Path, files: int, streams: int) -> None:
    paths = [f"src/{number // 2500}/{number // 50}/{number}.txt" for number in range(files)]
    paths += [f"todo/s{number}.md" for number in range(streams)]
    paths += [f"prompts/{name}.md" for name in ("change", "implement", "review", "commit")]
    root.mkdir()
    _run(root, "git", "init", "-qb", "main")
    for key, value in {"user.name": "Benchmark", "user.email": "benchmark@example.com", "gc.auto": "0"}.items():
        _run(root, "git", "config", key, value)
    commit = "commit refs/heads/main\ncommitter Benchmark <benchmark@example.com> 0 +0000\ndata 0\n"
    commit += "".join(f"M 644 inline {path}\ndata {len(path)}\n{path}\n" for path in paths)
    subprocess.run(["git", "fast-import", "--quiet"], cwd=root, input=commit.encode(), check=True)
    _run(root, "git", "reset", "-q", "--hard")


def _configure(root: Path, image: str | None) -> None:
    role = {"provider": "none", "model": "none", "thinking": "off"}
    config = {"integrationBranch": "main", "directions": "todo", "prompts": "prompts", "planner": role}
    config |= {"implementer": role, "install": ["true"], "check": ["true"], "workspace": image and {"image": image}}
    _commit(root, ".codeless/config.json", json.dumps(config))


def _commit(folder: Path, name: str, text: str) -> None:
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text(text)
    _run(folder, "git", "add", name)
    _run(folder, "git", "commit", "-qm", name)


def _compare(ours: Callable[[], None], bare: Callable[[], None], rounds: int) -> tuple[float, float]:
    pairs = [(_time(bare), _time(ours)) for _ in range(rounds)]
    return statistics.median(pair[1] for pair in pairs), statistics.median(pair[0] for pair in pairs)


def _time(work: Callable[[], None]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def _run(folder: Path, *argv: str) -> None:
    done = subprocess.run(argv, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{' '.join(argv)} failed: {done.stderr}")


def _quiet(_: str) -> None:
    pass
