import json

import pytest

from tests.support import run
from toolkit.settings import Settings, load_settings

pytestmark = pytest.mark.usefixtures("project")


def test_import_takes_the_servers_filed_under_this_project(toolkit, project, tmp_path):
    filed = {str(project): {"mcpServers": {"here": {"command": "a"}}}, "/other": {"mcpServers": {"not": {"url": "b"}}}}
    (tmp_path / "claude.json").write_text(json.dumps({"projects": filed}))
    toolkit("config", "import", str(tmp_path / "claude.json"))
    assert list(load_settings(str(project)).servers) == ["here"]


def test_every_default_can_be_shown(toolkit):
    assert "max_sessions = 8" in toolkit("config", "show").out
    assert {toolkit("config", "get", key).code for key in Settings.model_fields} == {0}


def test_set_then_get_as_a_user_runs_them(global_file):
    assert run("toolkit", "config", "set", "max_sessions", "4").returncode == 0
    assert run("toolkit", "config", "get", "max_sessions").stdout == "4\n"
    assert global_file.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_set_keeps_comments_line_endings_and_links(toolkit, global_file, tmp_path, newline):
    text = '# mine\nmax_sessions = 2  # few\n\n[servers.a]  # first\ncommand = "a"\n'
    (tmp_path / "real.toml").write_text(text, newline=newline)
    global_file.symlink_to(tmp_path / "real.toml")
    toolkit("config", "set", "max_sessions", "5")
    toolkit("config", "set", "servers.a.read_only", "true")
    expected = text.replace("= 2", "= 5") + "read_only = true\n"
    assert (tmp_path / "real.toml").read_bytes().decode() == expected.replace("\n", newline)


@pytest.mark.parametrize(
    "start", ['[servers.a]\ncommand = "a"\n', 'servers.a.command = "a"', 'servers = {a = {command = "a"}}']
)
@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("isolation", "process", "process"),
        ("allow", "write,edit", ["write", "edit"]),
        ("allow", '["bash"]', ["bash"]),
        ("servers.a.env.PORT", "8080", "8080"),
        ("servers.a.command", "true", "true"),
        ("servers.b.command", 'my "odd" server', 'my "odd" server'),
        ("servers.b", '{command = "b", env = {A = "${A}"}}', {"command": "b", "env": {"A": "${A}"}}),
        ("tools", '[{pattern = "*", exposure = "direct-only"}]', [{"pattern": "*", "exposure": "direct-only"}]),
    ],
)
def test_values(toolkit, global_file, start, key, text, value):
    global_file.write_text(start)
    done = toolkit("config", "set", key, text)
    assert done.code == 0, done.err
    assert json.loads(toolkit("config", "get", key, "--json", "--reveal").out) == value
    assert toolkit("config", "get", key).code == 0


@pytest.mark.parametrize(
    ("key", "text"), [("max_sessions", "many"), ("nope", "1"), ("max_sessions.x", "1"), ("a b", "1")]
)
def test_a_refused_change_leaves_the_file(toolkit, global_file, key, text):
    global_file.write_text("max_sessions = 2")
    done = toolkit("config", "set", key, text)
    assert done.code != 0
    assert key in done.err
    assert global_file.read_text() == "max_sessions = 2"


def test_set_and_unset_repair_an_invalid_file(toolkit, global_file):
    global_file.write_text("max_sessions = 0")
    assert toolkit("config", "set", "max_sessions", "1").code == 0
    global_file.write_text("typo = 1")
    assert toolkit("config", "unset", "typo").code == 0
    assert toolkit("config", "show").code == 0


def test_a_local_change_keeps_trust_but_never_grants_it(toolkit, project):
    toolkit("config", "set", "--local", "max_sessions", "2")
    toolkit("config", "set", "--local", "max_sessions", "3")
    assert load_settings(str(project)).max_sessions == 3
    assert "overrides it" in toolkit("config", "set", "max_sessions", "5").err
    (project / "toolkit.toml").write_text('allow = ["bash"]\n')
    assert "toolkit trust" in toolkit("config", "set", "--local", "max_sessions", "4").err
    assert load_settings(str(project)).allow == []


def test_secrets_are_hidden(toolkit, project, global_file):
    global_file.write_text("""
[servers.a]
command = "a"
args = ["-y", "@scope/server-filesystem", "--api-key", "s3cret", "--token=s3cret", "postgres://u:s3cret@db/x",
  "--header", "Authorization: Bearer s3cret", "API_KEY=s3cret", "--token", "${SHOWN}", '{"apiKey":"s3cret"}']
env = {A = "s3cret", B = "${SHOWN}", C = "${X:-s3cret}"}
[servers.b]
url = "https://example.com/s3cret0123456789abcdefgh/mcp?k=s3cret"
headers = {Authorization = "Bearer ${SHOWN}", X-Key = "s3cret"}
""")
    for argv in (["show"], ["show", "--json"], ["get", "servers"]):
        shown = toolkit("config", *argv).out
        assert "s3cret" not in shown
        assert (shown.count("${SHOWN}"), shown.count("@scope/server-filesystem")) == (3, 1)
    assert toolkit("config", "get", "servers.a.env.A").out == "<hidden>\n"
    assert toolkit("config", "get", "servers.a.env.A", "--reveal").out == "s3cret\n"
    (project / "toolkit.toml").write_text(global_file.read_text())
    shown = toolkit("trust").err
    assert ("s3cret" in shown, "@scope/server-filesystem" in shown, "example.com" in shown) == (False, True, True)


def test_import(toolkit, project, global_file):
    global_file.write_text('# mine\n[servers.old]\ncommand = "mine"\n')
    servers = {
        "My Files": {"command": "npx", "args": ["-y", "fs", "${workspaceFolder}"], "env": {"N": 1, "K": "${env:K}"}},
        "remote": {"type": "http", "url": "https://example.com/mcp", "headers": {"A": "b"}, "disabled": True},
        "picky": {"command": "x", "disabledTools": ["rm"]},
        "old": {"command": "theirs"},
        "events": {"type": "sse", "url": "https://example.com/sse"},
        "broken": {"args": "x"},
        "self": {"command": "/my tools/bin/toolkit", "args": ["mcp"]},
        "self2": {"command": "uvx", "args": ["--from", "git+https://example.com/x", "toolkit", "mcp"]},
        "toolkit": {"url": "http://127.0.0.1:8765/mcp"},
    }
    (project / "mcp.json").write_text(json.dumps({"mcpServers": servers}), encoding="utf-8-sig")
    done = toolkit("config", "import", "mcp.json")
    assert done.err.count("it is the toolkit itself") == 3
    assert "without its disabledTools" in done.err
    imported = load_settings(str(project)).servers
    assert list(imported) == ["old", "My_Files", "remote", "picky"]
    assert (imported["My_Files"].args, imported["My_Files"].env) == (["-y", "fs", "."], {"N": "1", "K": "${K}"})
    assert (imported["old"].command, imported["remote"].enabled) == ("mine", False)
    once = global_file.read_text()
    toolkit("config", "import", "mcp.json")
    assert global_file.read_text() == once
    assert once.startswith("# mine\n")


@pytest.mark.parametrize(
    ("settings", "text", "expected"),
    [
        ("", '{"mcpServers": {},}', "line 1"),
        ("", "[]", "no `mcpServers`"),
        ("", r'{"mcpServers": {"a": {"command": "\ud83d"}}}', "not Unicode"),
        ("servers = 5", '{"mcpServers": {"a": {"command": "a"}}}', "not a table"),
    ],
)
def test_import_names_what_is_wrong(toolkit, project, global_file, settings, text, expected):
    global_file.write_text(settings)
    (project / "mcp.json").write_text(text)
    done = toolkit("config", "import", "mcp.json")
    assert (done.code, expected in done.err, global_file.read_text()) == (1, True, settings)
