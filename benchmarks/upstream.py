"""Upstream MCP servers behind CodeMode: the bytes that a model sees, and the time of a call from a Cell.

Needs the filesystem and everything servers (scripts/test-tools) and mcp-server-git on PATH.
"""

import argparse
import asyncio
import json
import os
import re
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

import tomlkit
from mcp import Client, StdioServerParameters

_ROOT = Path(__file__).resolve().parent.parent
_FOLDER = _ROOT / "toolkit" / "settings"
_TARGET = 1.25
_ROUNDS = 21

# The task: which three modules of a folder define the most functions, and what was the last commit?
_QUERY = "fs_list_directory fs_read_multiple_files git_git_log"
_CELL = """const dir = %s;
const text = r => r.content[0].text;
const paths = text(await tools.fs_list_directory({path: dir})).match(/\\S+\\.py$/gm).map(name => `${dir}/${name}`);
const files = text(await tools.fs_read_multiple_files({paths})).split("\\n---\\n");
const counts = files.map(file => [file.split(":\\n")[0].split("/").pop(), file.match(/^ *def /gm)?.length ?? 0]);
const log = text(await tools.git_git_log({repo_path: ".", max_count: 1}));
({top: counts.sort((a, b) => b[1] - a[1]).slice(0, 3), commit: log.match(/[0-9a-f]{40}/)[0]})"""


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="upstream", description=__doc__)
    parser.add_argument("--isolation", choices=["docker", "process"], default="docker")
    asyncio.run(_compare(parser.parse_args(argv).isolation))


async def _compare(isolation: str) -> None:
    servers = {
        "fs": {"command": _program("mcp-server-filesystem"), "args": [str(_ROOT)]},
        "git": {"command": _program("mcp-server-git"), "args": []},
        "everything": {"command": _program("mcp-server-everything"), "args": []},
    }
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "large.txt").write_text("a line of some text, thirty-two\n" * 8192)
        servers["fs"]["args"] = [str(_ROOT), str(folder)]
        (folder / "settings.toml").write_text(tomlkit.dumps({"servers": servers}))
        own = {
            "TOOLKIT_CONFIG": f"{folder}/settings.toml",
            "XDG_CONFIG_HOME": str(folder),
            "TOOLKIT_ISOLATION": isolation,
        }
        programs = servers | {"toolkit": {"command": sys.executable, "args": ["-m", "toolkit", "mcp"]}}
        clients = {
            name: await stack.enter_async_context(
                Client(StdioServerParameters(**each, cwd=_ROOT, env=os.environ | own))
            )
            for name, each in programs.items()
        }
        toolkit = clients.pop("toolkit")
        await _context_bytes(clients, toolkit)
        await _call_times(clients, toolkit, folder / "large.txt")


async def _context_bytes(direct: dict[str, Client], toolkit: Client) -> None:
    traffic = {"direct": 0, "toolkit": 0}

    async def call(side: str, client: Client, name: str, **arguments: Any) -> str:
        text = await _text(client, name, arguments)
        traffic[side] += len(name) + len(json.dumps(arguments)) + len(text.encode())
        return text

    listing = await call("direct", direct["fs"], "list_directory", path=str(_FOLDER))
    paths = [f"{_FOLDER}/{name}" for name in re.findall(r"\S+\.py$", listing, re.MULTILINE)]
    await call("direct", direct["fs"], "read_multiple_files", paths=paths)
    log = await call("direct", direct["git"], "git_log", repo_path=".", max_count=1)

    await call("toolkit", toolkit, "codemode_search", query=_QUERY)
    answer = json.loads(await call("toolkit", toolkit, "codemode_execute", script=_CELL % json.dumps(str(_FOLDER))))
    most = max(len(re.findall(r"^ *def ", Path(path).read_text(), re.MULTILINE)) for path in paths)
    if answer["data"]["top"][0][1] != most or answer["data"]["commit"] not in log:
        sys.exit(f"The Cell's answer is wrong: {answer}")

    lists = sum([await _list_bytes(client) for client in direct.values()]), await _list_bytes(toolkit)
    calls = traffic["direct"], traffic["toolkit"]
    print(f"\n| Bytes that a model sees, to rank {len(paths)} files and find a commit | Direct | CodeMode | Ratio |")
    print("|---|---|---|---|")
    rows = {"Tool list": lists, "Calls and results": calls, "Total": (lists[0] + calls[0], lists[1] + calls[1])}
    for label, (theirs, ours) in rows.items():
        print(f"| {label} | {theirs:,} | {ours:,} | {theirs / ours:.1f}x fewer |")


async def _call_times(direct: dict[str, Client], toolkit: Client, large: Path) -> None:
    first = json.loads(await _text(toolkit, "codemode_execute", {"script": "1"}))
    print(f"\n| One call | `mcp` client, ms | From a Cell, ms | Ratio | Within {_TARGET}x |\n|---|---|---|---|---|")
    for label, server, tool, arguments, count in [
        ("echo", "everything", "echo", {"message": "hello"}, 300),
        ("read a small file", "fs", "read_text_file", {"path": str(_ROOT / "pyproject.toml")}, 150),
        ("read 256 KiB", "fs", "read_text_file", {"path": str(large)}, 20),
        ("git status", "git", "git_status", {"repo_path": "."}, 15),
    ]:
        script = f"for (let i = 0; i < {count}; i++) await tools.{server}_{tool}({json.dumps(arguments)});"
        cell = {"script": script, "sessionId": first["sessionId"]}
        theirs, ours = [], []
        for _ in range(_ROUNDS):
            theirs.append(await _milliseconds(count, direct[server].call_tool, tool, arguments) / count)
            ours.append(await _milliseconds(1, _text, toolkit, "codemode_execute", cell) / count)
        ratio = statistics.median(mine / other for mine, other in zip(ours, theirs, strict=True))
        times = f"{statistics.median(theirs):.2f} | {statistics.median(ours):.2f}"
        print(f"| {label} | {times} | {ratio:.2f}x | {'yes' if ratio <= _TARGET else 'NO'} |")


async def _milliseconds(repeats: int, function: Callable[..., Awaitable[Any]], *arguments: Any) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        await function(*arguments)
    return (time.perf_counter() - start) * 1000


async def _text(client: Client, name: str, arguments: dict[str, Any]) -> str:
    result = await client.call_tool(name, arguments)
    text = "".join(block.text for block in result.content if block.type == "text")
    if result.is_error:
        sys.exit(f"{name} failed: {text}")
    return text


async def _list_bytes(client: Client) -> int:
    """Counts only what clients pass on to a model."""
    tools = (await client.list_tools()).tools
    return sum(len(tool.model_dump_json(include={"name", "description", "input_schema"}).encode()) for tool in tools)


def _program(name: str) -> str:
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    return shutil.which(name, path=path) or sys.exit(f'{name} is missing. Run: eval "$(scripts/test-tools)"')
