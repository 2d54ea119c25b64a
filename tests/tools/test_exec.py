import json

import pytest

from tests.support import eventually, run
from tests.tools.helpers import configure, logged, scripted, serving


@pytest.fixture
def toolkit(tmp_path, monkeypatch, private_folders):
    monkeypatch.setenv("TOOLKIT_ISOLATION", "process")
    yield lambda *args: run("toolkit", *args, cwd=tmp_path)
    run("toolkit", "stop", cwd=tmp_path)


def test_upstream_tools_from_the_command_line(toolkit, tmp_path):
    def cell(script, *options):
        return json.loads(toolkit("exec", script, "--name", "main", "--json", *options).stdout)

    names, log = ["get-user", "get.user", "__proto__", "検索"], tmp_path / "log"
    configure(servers={"odd": serving(tmp_path, [*names, {"name": "broken"}]), "s": scripted(LOG=log)})
    calls = f"{json.dumps(names)}.map(async name => (await tools['odd_' + name]()).content[0].text)"
    assert cell(f"const answers = await Promise.all({calls}); answers")["data"] == names
    assert "'odd_broken' is left out" in toolkit("exec", "1").stderr
    assert "MCP server 's'" in cell("await tools.s_crash()")["error"]["message"]
    assert cell("await tools.s_echo(); answers")["data"] == names
    assert cell("await tools.s_hang()", "--no-wait")["result"] == "pending"
    eventually(lambda: logged(log, '"hang"'))
    toolkit("cancel", "main")
    eventually(lambda: logged(log, "notifications/cancelled"))
    assert logged(log, '"crash"') == 1
