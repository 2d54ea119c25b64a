import os

import pytest

from toolkit.errors import SettingsError
from toolkit.settings import load_settings
from toolkit.settings.loading import load

GLOBAL = """
max_sessions = 3
allow = ["write", "bash"]
[[tools]]
pattern = "*"
exposure = "codemode-only"
[servers.a]
command = "global-a"
args = ["x"]
[servers.b]
command = "global-b"
"""


def test_defaults(project):
    settings = load_settings(str(project))
    assert (settings.isolation, settings.max_sessions, settings.allow, settings.servers) == ("auto", 8, [], {})
    assert (settings.session_idle_seconds, settings.orchestrator_idle_seconds) == (86400, 600)


def test_the_project_replaces_arrays_and_single_servers_and_leaves_the_rest(project, global_file, toolkit):
    global_file.write_text(GLOBAL)
    (project / "toolkit.toml").write_text('tools = []\n[servers.a]\ncommand = "mine"\n')
    assert "a runs mine" in toolkit("trust").err
    settings = load_settings(str(project))
    assert (settings.max_sessions, settings.tools, settings.allow) == (3, [], ["write", "bash"])
    assert [(each.command, each.args) for each in settings.servers.values()] == [("mine", []), ("global-b", [])]


def test_trust_is_tied_to_content_and_place(project, tmp_path, toolkit):
    (project / "toolkit.toml").write_text('allow = ["write"]')
    assert load(str(project)).settings.allow == []
    assert "is not trusted" in load(str(project)).notices[0]
    toolkit("trust")
    assert (load(str(project)).settings.allow, load(str(project)).notices) == (["write"], [])

    (tmp_path / "toolkit.toml").write_text('allow = ["write"]')
    assert load_settings(str(tmp_path)).allow == []

    (project / "toolkit.toml").write_text('allow = ["write", "bash"]')
    assert load(str(project)).settings.allow == []
    assert "has changed" in load(str(project)).notices[0]
    toolkit("trust")
    toolkit("trust", "--revoke")
    assert load_settings(str(project)).allow == []


def test_editing_a_trusted_file_wins_back_nothing_that_it_withheld(project, global_file, toolkit):
    global_file.write_text('isolation = "process"' + GLOBAL)
    (project / "toolkit.toml").write_text(
        'isolation = "docker"\nallow = ["write"]\ntools = [{pattern = "b_*", exposure = "direct-only"}]\n'
        "[servers.a]\nenabled = false\n"
    )
    toolkit("trust")
    (project / "toolkit.toml").write_text("")
    settings = load_settings(str(project))
    assert (settings.isolation, settings.allow, settings.tools[0].pattern) == ("docker", ["write"], "b_*")
    assert [each.enabled for each in settings.servers.values()] == [False, True]
    global_file.write_text("")
    assert load_settings(str(project)).allow == []


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: path.write_bytes(b"\xff[[[")])
def test_an_untrusted_file_cannot_even_cause_an_error(project, make):
    make(project / "toolkit.toml")
    assert "is not trusted" in load(str(project)).notices[0]


def test_the_environment_names_a_file_and_the_isolation(project, tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLKIT_CONFIG", str(tmp_path / "mine.toml"))
    with pytest.raises(SettingsError, match="TOOLKIT_CONFIG"):
        load_settings(str(project))
    (tmp_path / "mine.toml").write_text('isolation = "docker"\nmax_sessions = 2')
    monkeypatch.setenv("TOOLKIT_ISOLATION", "process")
    assert (load_settings(str(project)).isolation, load_settings(str(project)).max_sessions) == ("process", 2)
    monkeypatch.setenv("TOOLKIT_ISOLATION", "none")
    with pytest.raises(SettingsError, match="TOOLKIT_ISOLATION"):
        load_settings(str(project))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("max_session = 2", "max_session: there is no such key (did you mean max_sessions?)"),
        ('max_sessions = "2"', "max_sessions: it should be a valid integer"),
        ("max_sessions = true", "max_sessions:"),
        ("max_sessions = 0", "max_sessions:"),
        ("session_idle_seconds = nan", "session_idle_seconds:"),
        ('allow = ["all"]', "allow[0]:"),
        ('[[tools]]\npattern = "a["\nexposure = "direct-only"', "tools[0].pattern: its '[' is never closed"),
        ('[[tools]]\npattern = "a"', "tools[0].exposure: it is missing"),
        ("[servers.a]", "servers.a: it needs a `command` or a `url`"),
        ('[servers.a]\ncommand = "x"\nurl = "s3cret"', "servers.a:"),
        ('[servers.a]\ncommand = "x"\nenv = "s3cret"', "servers.a.env: it should be a table"),
        ('[servers.a]\ncommand = "x"\nreadonly = true', "did you mean read_only?"),
        ('[servers."a b"]\ncommand = "x"', 'servers."a b":'),
        ("[servers.a.env]\nKEY = s3cret", "line 2"),
        ("[servers.a.env]\nKEY = 1s3cret", "line 2"),
        ("a = 1\na = 2", "Invalid TOML"),
        ("a = " + "[" * 5000, "Invalid TOML"),
    ],
    ids=lambda value: value[:30],
)
def test_an_error_names_the_file_and_key_but_no_value(project, global_file, text, expected):
    global_file.write_text(text)
    with pytest.raises(SettingsError) as raised:
        load_settings(str(project))
    assert str(global_file) in str(raised.value)
    assert expected in str(raised.value)
    assert "s3cret" not in str(raised.value)


def test_files_as_windows_saves_them(project, global_file):
    global_file.write_text(GLOBAL)
    clean = load_settings(str(project))
    global_file.write_text(GLOBAL, encoding="utf-8-sig", newline="\r\n")
    assert load_settings(str(project)) == clean
    global_file.write_text(GLOBAL, encoding="utf-16")
    with pytest.raises(SettingsError, match="UTF-8"):
        load_settings(str(project))
