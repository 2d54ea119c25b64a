"""`codemode` in Pi's settings, the installation, and what happens when CodeMode cannot run."""

import json
import os
from pathlib import Path

import pytest

from tests.pi.driver import PROBE, cell
from tests.pi.scripted_model import call, say, text_of
from tests.support import run
from toolkit.agents.pi_install import EXTENSION
from toolkit.errors import SettingsError
from toolkit.server.pi_exposure import loadout, read_settings
from toolkit.tools.registry import RESERVED_NAMES

DEFAULT_TOOLS = {"read", "bash", "edit", "write"}


def rules(**exposures):
    return [{"pattern": name, "exposure": exposure} for name, exposure in exposures.items()]


def test_rules_hide_block_and_activate_and_reload_reads_them_again(pi):
    pi.configure(mode="on", maxSessions=1, tools=rules(bash="codemode-only", ls="codemode-only", find="direct-only"))
    script = '[Object.keys(tools).sort(), (await tools.ls({path: "."})).content[0].text]'
    (pi.project / "seen").write_text("")
    inside, direct = pi.start().play(cell(script), call("bash", command="touch ran"))
    assert json.loads(text_of(inside))["data"] == [["bash", "edit", "ls", "read", "sleep", "write"], "seen"]
    assert direct["isError"] and not (pi.project / "ran").exists()
    assert set(pi.declared()) == {"read", "edit", "write", "find", *RESERVED_NAMES}
    pi.play(cell("await tools.sleep({ms: 60000})", wait=False))
    assert pi.answer(cell("1"))["error"]["code"] == "capacity"
    pi.stop()

    # The same settings again: the first request is made from the remembered plan.
    assert pi.start("--continue").play(call("bash", command="touch ran"))[0]["isError"]
    assert set(pi.declared()) == {"read", "edit", "write", "find", *RESERVED_NAMES}
    pi.stop()

    pi.configure(tools=rules(grep="direct-and-codemode"))
    pi.start("--continue", "-e", PROBE, "--exclude-tools", "echo,stop,hang,grow,circular,say,huge,ask").play(say("hi"))
    assert set(pi.declared()) == {*DEFAULT_TOOLS, "grep", *RESERVED_NAMES}

    pi.configure(tools=rules(**{"[bash": "codemode-only"}))
    pi.ask("prompt", message="/again")
    pi.play(say("hi"))
    assert set(pi.declared()) == DEFAULT_TOOLS
    [notice] = pi.notices()
    assert notice.startswith("CodeMode is off.") and "codemode.tools[0].pattern" in notice


def test_the_toolkits_own_limits_apply_but_not_its_number_of_sessions(pi):
    config = Path(os.environ["XDG_CONFIG_HOME"], "toolkit/config.toml")
    config.parent.mkdir()
    config.write_text("max_result_bytes = 300\nmax_sessions = 1\n")
    _, long = pi.start().play(cell("await tools.sleep({ms: 60000})", wait=False), cell("'x'.repeat(5000)"))
    assert json.loads(text_of(long))["result"] == "success" and len(text_of(long)) < 1000


@pytest.mark.parametrize(("flag", "hidden"), [("--approve", "edit"), ("--no-approve", "bash")])
def test_only_a_trusted_project_replaces_the_rules(pi, flag, hidden):
    pi.configure(tools=rules(bash="codemode-only"))
    (pi.project / ".pi").mkdir()
    (pi.project / ".pi/settings.json").write_text(json.dumps({"codemode": {"tools": rules(edit="codemode-only")}}))
    pi.start(flag).play(say("hi"))
    assert DEFAULT_TOOLS - set(pi.declared()) == {hidden}


def test_a_rule_cannot_bring_back_what_the_command_line_left_out(pi):
    pi.configure(tools=rules(**{"*": "direct-and-codemode"}))
    assert pi.start("--tools", "read,codemode_*").answer(cell("Object.keys(tools).sort()"))["data"] == ["read", "sleep"]


def test_a_tool_that_another_extension_switches_off_stays_off(pi):
    pi.start("-e", PROBE, "--tools", "read,write,codemode_*")
    session = pi.answer(cell("const write = tools.write"))["sessionId"]
    pi.ask("prompt", message="/readonly")
    assert pi.answer(cell('await write({path: "a", content: ""})', sessionId=session))["result"] == "failed"
    assert set(pi.declared()) == {"read", *RESERVED_NAMES} and not (pi.project / "a").exists()


@pytest.mark.parametrize("trouble", ["old Pi", "no Python"])
def test_it_fails_closed(pi, tmp_path, trouble):
    pi.configure(tools=rules(**{"*": "codemode-only"}))
    if trouble == "old Pi":
        (pi.agent / "extensions/toolkit-codemode/index.ts").write_text(
            f"import codemode from {json.dumps(str(EXTENSION))};\n"
            "export default (pi) => codemode({...pi, getSettings: undefined, registerToolRenderer: undefined});"
        )
    pi.start(**({"TOOLKIT_PYTHON": str(tmp_path / "missing")} if trouble == "no Python" else {})).play(say("hi"))
    assert set(pi.declared()) == DEFAULT_TOOLS
    [notice] = pi.notices()
    assert notice.startswith("CodeMode is off.") and ("Update Pi" if trouble == "old Pi" else "pi install") in notice


def test_install_repeats_and_leaves_a_strangers_file_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("PI_CODING_AGENT_DIR", str(tmp_path))
    entry = tmp_path / "extensions/toolkit-codemode/index.ts"
    assert [run("toolkit", "pi", action).returncode for action in ("install", "install")] == [0, 0]
    assert str(EXTENSION) in entry.read_text()
    assert run("toolkit", "pi", "uninstall").returncode == 0 and not entry.parent.exists()
    entry.parent.mkdir()
    entry.write_text("mine")
    assert [run("toolkit", "pi", action).returncode for action in ("install", "uninstall")] == [1, 1]
    assert entry.read_text() == "mine"


@pytest.mark.parametrize(
    ("codemode", "named"),
    [
        (5, "codemode"),
        (None, "codemode"),
        ({"maxSessions": 0}, "maxSessions"),
        ({"maxSessions": "8"}, "maxSessions"),
        ({"maxSessions": True}, "maxSessions"),
        ({"max_sessions": 2}, "did you mean maxSessions"),
        ({"tool": []}, "did you mean tools"),
        ({"tools": {}}, "tools"),
        ({"tools": rules(bash="hidden")}, r"tools\[0\].exposure"),
        ({"tools": [{"pattern": "", "exposure": "direct-only"}]}, r"tools\[0\].pattern"),
    ],
)
def test_invalid_settings_are_named(codemode, named):
    with pytest.raises(SettingsError, match=named):
        read_settings({"codemode": codemode})


@pytest.mark.parametrize(
    ("kind", "active", "rule", "expected"),
    [
        ("direct", True, None, "cells"),
        ("direct", False, None, ""),
        ("direct", True, "direct-only", ""),
        ("direct", False, "direct-only", "activate"),
        ("direct", False, "codemode-only", "cells hide activate"),
        ("direct", False, "direct-and-codemode", "cells activate"),
        ("codemode", False, None, "cells"),
        ("deferred", False, "codemode-only", "cells hide"),
        ("codemode", False, "direct-only", "activate"),
        ("model-only", True, "codemode-only", ""),
        ("model-only", False, "codemode-only", ""),
        ("hidden", False, "direct-and-codemode", ""),
    ],
)
def test_exposure(kind, active, rule, expected):
    overruled = rules(**{"*": "direct-only"}) + rules(t=rule) if rule else rules(T="direct-only")
    settings = read_settings({"codemode": {"tools": overruled, "mode": "only", "inlineBudget": 9}})
    made = loadout([{"name": "t", "exposure": kind, "active": active}], settings.tools, ())
    effects = {"cells": made.in_cells, "hide": made.codemode_only, "activate": made.activate}
    assert " ".join(effect for effect, names in effects.items() if names) == expected
