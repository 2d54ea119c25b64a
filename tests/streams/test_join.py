"""Cells whose workspace tools act in a stream."""

import json
import os

import pytest
from mcp import Client, StdioServerParameters

from tests.streams.repo import write
from tests.support import BIN, run

CELL = """
await tools.write({path: "made.txt", content: "one"});
await tools.edit({path: "made.txt", oldText: "one", newText: "two"});
(await tools.bash({command: "test -d /codeless && git status -s && cat made.txt"})).structuredContent.stdout
"""


@pytest.fixture
def execute(monkeypatch):
    monkeypatch.setenv("TOOLKIT_ISOLATION", "process")
    used = set()

    def execute(repo, code, slug="a"):
        used.add(repo.root)
        done = run("toolkit", "exec", code, "--stream", slug, "--json", cwd=repo.root)
        return json.loads(done.stdout)["data"] if done.returncode == 0 else done.stdout + done.stderr

    yield execute
    for root in used:
        run("toolkit", "stop", cwd=root)


def test_exec_acts_in_the_container_even_after_it_is_replaced(contained, workspace, execute):
    contained.create()
    for _ in range(2):
        assert execute(contained, CELL).strip() == "?? made.txt\ntwo"
        assert (contained.worktree() / "made.txt").read_text() == "two" and not (contained.root / "made.txt").exists()
        workspace["pids"] = workspace.get("pids", 500) + 1
        contained.configure(workspace=workspace)
        contained.ok("open", "a")
    assert "no stream b" in execute(contained, "1", "b")


def test_on_the_host_allow_decides(repo, execute):
    write(repo.create() / "only here.txt", "stream")
    code = '[(await tools.read({path: "only here.txt"})).content[0].text, "bash" in tools, "write" in tools]'
    assert execute(repo, code) == ["stream", False, False]


async def test_mcp_acts_in_the_container(contained):
    contained.create()
    env = os.environ | {"TOOLKIT_ISOLATION": "process"}
    server = StdioServerParameters(
        command=str(BIN / "toolkit"), args=["mcp", "--stream", "a"], cwd=contained.root, env=env
    )
    async with Client(server) as client:
        result = await client.call_tool("codemode_execute", {"script": CELL})
    assert "?? made.txt" in result.content[0].text and (contained.worktree() / "made.txt").read_text() == "two"
