import pytest

from tests.mcp_server.helpers import data, stdio_client
from tests.streams.conftest import contained, git_user, repo, workspace  # noqa: F401


@pytest.mark.parametrize("kind", ["repo", "contained"])
async def test_the_workspace_tools_act_on_the_stream(request, kind):
    project = request.getfixturevalue(kind)
    (project.create("a") / "only-here.txt").write_text("in the stream")
    async with stdio_client(project.root, "--stream", "a") as client:
        assert await data(client, "(await tools.read({path: 'only-here.txt'})).content[0].text") == "in the stream"
        assert await data(client, "'bash' in tools") is (kind == "contained")
        if kind == "contained":
            ran = await data(client, "(await tools.bash({command: 'test -e /.dockerenv'})).structuredContent")
            assert ran["exitCode"] == 0
