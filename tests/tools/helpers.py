import asyncio
import json
import os
import sys
import time
from pathlib import Path

import pytest
import tomlkit


def configure(**settings):
    """Replaces the global settings."""
    path = Path(os.environ["XDG_CONFIG_HOME"], "toolkit/config.toml")
    path.parent.mkdir(exist_ok=True)
    path.with_suffix(".new").write_text(tomlkit.dumps(settings))
    path.with_suffix(".new").replace(path)


def scripted(*args, **env):
    """The settings of a scripted server."""
    script = str(Path(__file__).with_name("scripted_server.py"))
    return {"command": sys.executable, "args": ["-SI", script, *args], "env": {k: str(v) for k, v in env.items()}}


def serving(folder, tools):
    """The settings of a scripted server with these tools, which are names or definitions."""
    path = folder / f"tools-{len(list(folder.glob('tools-*')))}.json"
    tools = [{"name": each, "inputSchema": {"type": "object"}} if isinstance(each, str) else each for each in tools]
    path.write_text(json.dumps(tools))
    return scripted(TOOLS=path, PAGE=500)


def rules(**exposures):
    return [{"pattern": pattern, "exposure": exposure} for pattern, exposure in exposures.items()]


def github_tools():
    if not (path := os.environ.get("TOOLKIT_TEST_GITHUB_TOOLS")):
        pytest.skip("needs the file of the GitHub MCP server's tool list in TOOLKIT_TEST_GITHUB_TOOLS")
    return json.loads(Path(path).read_text())["tools"]


async def text(tools, name, **arguments):
    return (await tools.registry.call(name, arguments)).content[0]["text"]


async def until(condition, seconds=40):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        await asyncio.sleep(0.02)
    return value


def logged(path, text):
    return path.read_text().count(text) if path.exists() else 0


def alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True
