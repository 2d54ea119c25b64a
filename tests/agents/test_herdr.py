"""The Herdr path, against a stand-in whose panes hold real shells and real Pi."""

import json
import os
import shlex
import sys
from pathlib import Path

import jsonschema
import pytest

from tests.agents.harness import Tmux, attempts, is_running, prompts
from tests.pi.scripted_model import call
from tests.streams.repo import script
from tests.support import eventually
from toolkit.streams import process

SCHEMA = os.environ.get("TOOLKIT_TEST_HERDR_SCHEMA", "")


@pytest.fixture
def herdr(model, private_folders, monkeypatch):
    stand_in = shlex.join([sys.executable, "-I", "-S", str(Path(__file__).with_name("herdr.py"))])
    script(private_folders / "bin/herdr", f'exec {stand_in} "$@"')
    monkeypatch.setenv("PATH", f"{private_folders / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("HERDR_STAND_IN", str(private_folders))
    server = Tmux(private_folders / "tmux", forgets=())
    monkeypatch.setenv("HERDR_ENV", "1")
    monkeypatch.setenv("HERDR_PANE_ID", server.home)
    server.log = lambda: [json.loads(line) for line in (private_folders / "herdr.jsonl").read_text().splitlines()]
    yield server
    server.close()


def test_roles_run_side_by_side_and_a_busy_pane_is_left_alone(contained, model, herdr):
    contained.create()
    left, right = herdr.panes("a")
    herdr.wait(left, "a-planner is done")
    assert herdr.show(left, "#{@name} #{window_active}") == "a_planner 1"
    assert str(contained.worktree()) not in herdr.show(left, "#{pane_current_path}")
    herdr("select-window", "-t", herdr.home)
    assert "has the focus" in contained.cli("open", "a").err and herdr.show(left, "#{window_active}") == "1"

    change = contained.approve()["changePath"]
    herdr.type(right, "cat")
    eventually(lambda: herdr.show(right, "#{pane_current_command}") == "cat")
    assert f"Herdr pane {right} runs cat" in contained.refused("dispatch", change)
    assert herdr.screen(right).split()[1:] == ["cat"]
    herdr("send-keys", "-t", right, "C-d")

    model.scripts["a-planner"] = [call("dispatch_stream_implementer", changePath=change)]
    model.scripts["a-impl"] = [call("bash", command="test -e /.dockerenv && touch made")]
    herdr.type(left, "Go ahead")
    eventually(lambda: prompts(model.seen["a-planner"][-1])[-1] == f"review {change}", 90)
    assert (contained.worktree() / "made").exists() and herdr.show(right, "#{@name}") == "a_impl"

    def block(request):
        herdr("set-option", "-p", "-t", right, "@status", "blocked")
        return model.hang(request)

    model.scripts["a-impl"] = [block]
    assert "(blocked)" in contained.refused("rework", change, "Again")
    assert [each["outcome"] for each in attempts(contained)] == ["settled", "blocked"]
    assert herdr.panes("a") == [left, right] and not is_running(contained, "implementer")


def test_a_planner_started_by_hand_names_only_an_unnamed_agent(repo, model, herdr):
    repo.ok("create", "a", "--no-planner")
    repo.ok("create", "b", "--no-planner")
    panes = {}
    for slug, name in [("a", "pi"), ("b", "mine")]:
        panes[slug] = pane = herdr("new-window", "-P", "-F", "#{pane_id}", "-c", repo.root)
        herdr("set-option", "-p", "-t", pane, "@name", name)
        herdr.type(pane, f"HERDR_ENV=1 HERDR_PANE_ID={pane} codeless planner {slug}")
    herdr.wait(panes["a"], "a-planner is done")
    herdr.wait(panes["b"], "as mine, not as b_planner")
    assert [herdr.show(panes[slug], "#{@name}") for slug in "ab"] == ["a_planner", "mine"]
    assert "b-planner" not in model.seen

    herdr("set-option", "-p", "-t", panes["b"], "@name", "c_planner")
    assert "already has an agent c_planner" in repo.refused("create", "c")
    assert "worktree" not in [entry["argv"][0] for entry in herdr.log()]


@pytest.mark.skipif(not SCHEMA, reason="needs the file of Herdr's API schema in TOOLKIT_TEST_HERDR_SCHEMA")
def test_each_reply_of_the_stand_in_fits_herdrs_schema(repo, model, herdr):
    repo.create()
    for arguments in [["agent", "rename", "a_planner", "other"], ["pane", "run", herdr.home, "true"]]:
        process.capture(["herdr", *arguments], repo.root, os.environ)
    schemas, kinds = json.loads(Path(SCHEMA).read_text())["schemas"], set()
    for entry in herdr.log():
        reply = entry["reply"]
        if reply.get("result", True):
            kind = "error_response" if "error" in reply else "success_response"
            jsonschema.Draft202012Validator({"$ref": f"#/schemas/{kind}", "schemas": schemas}).validate(reply)
            kinds.add(reply.get("result", {}).get("type", "error"))
    assert len(kinds) == 9, kinds
