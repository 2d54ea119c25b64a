"""The official clients, in both eras and over both transports, in front of the official servers."""

import asyncio
import base64
import json
from pathlib import Path

import pytest

from tests.mcp_server.helpers import ERAS, call, data, http_client, http_server, stdio_client
from tests.support import BIN
from tests.tools.helpers import configure, rules

SCRIPT = """
const [file, log, sum, tiny] = await Promise.all([
  tools.fs_read_text_file({path: "notes.txt"}),
  tools.git_git_log({repo_path: "."}),
  tools["everything_get-sum"]({a: 2, b: 3}),
  tools["everything_get-tiny-image"](),
]);
const picture = tiny.content.find(block => block.type === "image");
await tools.sleep({ms: 50});
[file.content[0].text, log.content[0].text.includes("First notes"), sum.content[0].text.includes("5"),
  Object.keys(tools).filter(name => ["git_git_status", "git_git_commit"].includes(name))]
"""
EXPECTED = ["alpha\nbeta\n", True, True, ["git_git_status"]]
LISTED = [
    "codemode_execute",
    "codemode_result",
    "codemode_cancel",
    "codemode_notebook",
    "codemode_search",
    "everything_echo",
]


@pytest.fixture(autouse=True)
def _settings(real_servers, monkeypatch):
    configure(servers=real_servers, tools=rules(everything_echo="direct-and-codemode"))
    monkeypatch.setenv("TOOLKIT_TOKEN", "a-token-for-this-test")


async def drive_with_python(client, mode):
    assert client.protocol_version == ERAS[mode]
    first = await call(client, "execute", script=SCRIPT)
    assert first == {"result": "success", "sessionId": first["sessionId"], "data": EXPECTED}
    assert await call(client, "result", sessionId=first["sessionId"]) == first
    assert await data(client, "picture.mimeType", sessionId=first["sessionId"]) == "image/png"
    assert [tool.name for tool in (await client.list_tools()).tools] == LISTED
    assert (await client.call_tool("everything_echo", {"message": "hi"})).content[0].text == "Echo: hi"


async def drive_with_typescript(node_modules, kind, target, project):
    arguments = [Path(__file__).with_name("client.mjs"), node_modules, kind, target, SCRIPT]
    node = await asyncio.create_subprocess_exec("node", *arguments, cwd=project, stdout=asyncio.subprocess.PIPE)
    output, _ = await node.communicate()
    assert node.returncode == 0
    seen = json.loads(output)
    assert (seen.get("version"), seen["tools"], seen["progress"][0]) == (ERAS.get(kind), LISTED, 0)
    assert json.loads(seen["first"]["content"][0]["text"])["data"] == EXPECTED
    assert base64.b64decode(seen["image"]["content"][1]["data"]).startswith(b"\x89PNG")
    assert (seen["failed"]["isError"], seen["first"]["isError"]) == (True, False)
    assert "git_git_log(input: {" in seen["search"]["content"][0]["text"]
    assert seen["direct"]["content"][0]["text"] == "Echo: hi"


@pytest.mark.parametrize("mode", ERAS)
async def test_python_on_stdio_with_cells_in_containers(tmp_path, monkeypatch, docker_client, mode):
    monkeypatch.setenv("TOOLKIT_ISOLATION", "docker")
    async with stdio_client(tmp_path, mode=mode) as client:
        await drive_with_python(client, mode)
        assert "subprocess" not in (await client.list_tools()).tools[0].description


@pytest.mark.parametrize("kind", ["sdk", "auto"])
async def test_typescript_on_stdio(tmp_path, node_modules, kind):
    await drive_with_typescript(node_modules, kind, BIN / "toolkit", tmp_path)


async def test_every_client_over_http(tmp_path, node_modules):
    async with http_server(tmp_path) as url:
        for mode in ERAS:
            async with http_client(url, "a-token-for-this-test", mode=mode) as client:
                await drive_with_python(client, mode)
        for kind in ["sdk", *ERAS]:
            await drive_with_typescript(node_modules, kind, url, tmp_path)
