import json
import subprocess
import sys

import pytest

from tests.support import BIN, run
from tests.tools.helpers import alive, configure, rules, scripted, serving, text, until
from toolkit.errors import SettingsError, ToolError
from toolkit.settings.files import global_file
from toolkit.settings.trust import approval_file
from toolkit.tools.project import ProjectTools


async def test_a_name_that_two_tools_claim_reaches_neither(tmp_path):
    servers = {"a": ["b_c", "fine", "twice", "twice"], "a_b": ["c"], "codemode": ["execute"]}
    configure(servers={name: serving(tmp_path, names) for name, names in servers.items()})
    async with ProjectTools(str(tmp_path)) as tools:
        await tools.refresh(patience=60)
        with pytest.raises(ToolError, match="Two tools are named 'a_b_c', from server 'a' and server 'a_b'"):
            await text(tools, "a_b_c")
        with pytest.raises(ToolError, match="Two tools are named 'a_twice', both from server 'a'"):
            await text(tools, "a_twice")
        assert await text(tools, "a_fine") == "fine"
        assert "codemode_execute" not in tools.registry.in_cells


async def test_settings_apply_while_running_and_fail_closed(tmp_path):
    servers = {"kept": scripted(), "dropped": scripted()}
    configure(servers=servers)
    async with ProjectTools(str(tmp_path)) as tools:
        kept, dropped = await text(tools, "kept_pid"), int(await text(tools, "dropped_pid"))
        assert "write" not in tools.registry.in_cells
        configure(servers=servers, max_sessions=0)
        for _ in range(2):
            with pytest.raises(SettingsError, match="max_sessions"):
                await tools.refresh()
        with pytest.raises(ToolError, match="max_sessions"):
            await text(tools, "kept_pid")
        configure(servers={"kept": scripted()}, allow=["write"], tools=rules(kept_echo="direct-only"))
        await tools.refresh()
        assert await text(tools, "kept_pid") == kept
        assert {"write", "kept_echo", "dropped_pid"} & tools.registry.in_cells.keys() == {"write"}
        await until(lambda: not alive(dropped))


async def test_registries_for_other_workspaces_follow_the_same_settings(tmp_path, monkeypatch):
    from toolkit.tools.workspace import HostWorkspace

    (tmp_path / "stream").mkdir()
    (tmp_path / "stream/a.txt").write_text("in the stream")
    monkeypatch.setenv("HOME", str(tmp_path))
    workspace = HostWorkspace(str(tmp_path / "stream"))
    async with ProjectTools(str(tmp_path)) as tools:
        assert list(tools.registry.in_cells) == ["sleep"]
        contained, on_host = tools.registry_for(workspace, True), tools.registry_for(workspace, False)
        assert ("bash" in contained.in_cells, "bash" in on_host.in_cells) == (True, False)
        assert (await on_host.call("read", {"path": "a.txt"})).content[0]["text"] == "in the stream"
        configure(tools=rules(bash="direct-only"))
        await tools.refresh()
        assert "bash" not in contained.in_cells
        tools.release(workspace)
        assert not on_host.in_cells
    await workspace.aclose()


async def test_write_and_edit_cannot_change_settings_that_need_no_trust(tmp_path, monkeypatch):
    (tmp_path / "mine.toml").write_text('allow = ["write", "edit"]')
    (tmp_path / "link").symlink_to("mine.toml")
    monkeypatch.setenv("TOOLKIT_CONFIG", str(tmp_path / "mine.toml"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    others = [global_file(), approval_file(str(tmp_path))]
    async with ProjectTools(str(tmp_path)) as tools:
        for path in ("mine.toml", "link", "a/../mine.toml", str(tmp_path / "mine.toml"), *others):
            with pytest.raises(ToolError, match="the toolkit's settings"):
                await tools.registry.call("write", {"path": path, "content": 'allow = ["bash"]'})
        with pytest.raises(ToolError, match="the toolkit's settings"):
            await tools.registry.call("edit", {"path": "mine.toml", "oldText": "edit", "newText": "bash"})
        for path, reason in [("\ud83d", "not a valid path"), ("\0", "not a valid path"), (1, "should be a string")]:
            with pytest.raises(ToolError, match=reason):
                await tools.registry.call("write", {"path": path, "content": ""})
        await tools.registry.call("write", {"path": "mine.toml.txt", "content": "fine"})
        assert (tmp_path / "mine.toml.txt").read_text() == "fine"


def test_nothing_of_an_untrusted_file_runs(tmp_path):
    (tmp_path / "toolkit.toml").write_text('[servers.s]\ncommand = "touch"\nargs = ["ran"]')
    assert "toolkit trust" in run("toolkit", "tools", cwd=tmp_path).stderr
    assert not (tmp_path / "ran").exists()
    run("toolkit", "trust", cwd=tmp_path)
    assert run("toolkit", "tools", cwd=tmp_path).returncode == 1
    assert (tmp_path / "ran").exists()


def test_the_tools_command(tmp_path):
    configure(servers={"s": scripted()})
    assert json.loads(run("toolkit", "tools", "echo", "--json", cwd=tmp_path).stdout)[0]["name"] == "s_echo"
    configure()
    assert run("toolkit", "tools", cwd=tmp_path).stdout.count("\nsleep ") == 1
    assert run("toolkit", "tools", "sleep", "--dts", cwd=tmp_path).stdout.count("Promise<") == 1


def test_mcp_is_imported_only_for_a_server(tmp_path):
    program = (
        "import sys; from toolkit.cli.main import main; main('toolkit', ['tools']); sys.exit('mcp' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True).returncode == 0


async def test_the_toolkit_among_its_own_servers_does_not_multiply(tmp_path):
    variables = {name: f"${{{name}}}" for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR")}
    configure(isolation="process", servers={"me": {"command": str(BIN / "toolkit"), "args": ["mcp"], "env": variables}})
    async with ProjectTools(str(tmp_path)) as tools:
        assert "it is the toolkit itself" in await text(tools, "me_codemode_search")
