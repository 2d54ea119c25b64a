"""Headless dispatch: what it accepts, and how each attempt ends."""

import json
import os
import signal
from pathlib import Path

import pytest

from tests.agents.harness import attempts, extension, is_running, prompts, tool_names
from tests.pi.scripted_model import call, fail, say
from tests.streams.repo import write
from tests.support import eventually
from toolkit.agents import presence
from toolkit.agents.attempt import Attempt
from toolkit.agents.dispatch import dispatch
from toolkit.agents.launch import FILE_TOOLS
from toolkit.errors import ToolkitError
from toolkit.streams.stream import Stream


def approved(repo, **options):
    if options:
        repo.configure(**options)
    repo.create()
    return repo.approve()["changePath"]


def test_a_settled_implementer_reports_and_leaves_no_session(repo, model):
    change = approved(repo)
    settings = Path(os.environ["PI_CODING_AGENT_DIR"], "settings.json").read_text()
    model.scripts["a-impl"] = [call("write", path="new.txt", content="new"), say("Added it")]
    done = repo.cli("dispatch", change)
    assert (done.code, done.out) == (0, "Added it\n")
    assert "Implementer: mock/thinker, thinking high. Its tools run on the host" in done.err
    assert "  write new.txt\nThe implementer settled (220 tokens, $0.0002)." in done.err
    first = model.requests[0]
    assert (first["model"], first["reasoning_effort"], prompts(first)) == ("thinker", "high", [f"implement {change}"])
    assert sorted(tool_names(first)) == sorted(FILE_TOOLS) and (repo.worktree() / "new.txt").read_text() == "new"
    assert not list(Path(os.environ["PI_CODING_AGENT_DIR"]).glob("sessions/*/*"))
    assert Path(os.environ["PI_CODING_AGENT_DIR"], "settings.json").read_text() == settings
    repo.ok("remove", "a", "--force")
    assert not list(Path(os.environ["XDG_STATE_HOME"]).glob("toolkit/agents/*"))


def test_only_the_latest_intact_change_is_dispatched(repo, model):
    first = approved(repo)
    repo.ok("abandon", "a")
    assert "no active approved change" in repo.refused("dispatch", first)
    second = repo.approve(title="Another")["changePath"]
    assert "is not the active change" in repo.refused("dispatch", first)
    assert "not a numbered change" in repo.refused("dispatch", repo.documents() / "change.md")
    assert "feedback is empty" in repo.refused("rework", second, " ")
    write(Path(second), "# Something else\n")
    assert "has changed since it was approved" in repo.refused("rework", second, "Fix it")
    assert not model.requests


def test_a_provider_error_has_no_usage_rather_than_none_used(repo, model):
    model.scripts["a-impl"] = [fail()]
    said = repo.refused("dispatch", approved(repo))
    assert "(provider-error)" in said and "the scripted provider failed" in said
    assert not {"tokens", "cost"} & attempts(repo)[0].keys()
    assert repo.ok("metrics").split("\n")[1].split()[-4:] == ["1", "provider-error", "unavailable", "unavailable"]


def test_a_crash_keeps_the_work_and_the_usage_so_far(repo, model, tmp_path):
    crash = 'pi.on("tool_result", () => process.kill(process.pid, "SIGKILL"))'
    model.scripts["a-impl"] = [call("write", path="half.txt", content="half")]
    said = repo.refused("dispatch", approved(repo, piExtensions=extension(tmp_path, crash)))
    assert "(crashed): Pi was ended by signal 9" in said and (repo.worktree() / "half.txt").exists()
    assert attempts(repo)[0]["tokens"] == 110


def test_a_question_that_nobody_answers_is_blocked(repo, model, tmp_path):
    ask = 'pi.on("tool_call", async (_, ctx) => { await ctx.ui.confirm("May I?", "") })'
    model.scripts["a-impl"] = [call("ls")]
    said = repo.refused("dispatch", approved(repo, piExtensions=extension(tmp_path, ask)))
    assert "(blocked): it stopped to ask a person: May I?" in said and not is_running(repo, "implementer")


def test_a_prompt_that_never_starts_a_run_is_not_waited_for(repo, model, tmp_path, monkeypatch):
    swallow = 'pi.on("input", () => ({ action: "handled" }))'
    change = approved(repo, piExtensions=extension(tmp_path, swallow), dispatchTimeoutSeconds=20)
    monkeypatch.setattr(presence, "START_SECONDS", 2)
    with pytest.raises(ToolkitError, match=r"\(crashed\).*had not taken up its first prompt"):
        dispatch(Stream.find("a", repo.root), change, print)


def test_a_timeout_stops_the_implementer(repo, model):
    model.scripts["a-impl"] = [model.hang]
    assert "(timed-out)" in repo.refused("dispatch", approved(repo, dispatchTimeoutSeconds=1))
    assert attempts(repo)[0]["outcome"] == "timed-out" and not is_running(repo, "implementer")


@pytest.mark.parametrize(("how", "outcome"), [(signal.SIGTERM, "cancelled"), (signal.SIGKILL, "unfinished")])
def test_the_implementer_ends_with_its_dispatcher(repo, model, tmux, how, outcome):
    change = approved(repo)
    model.scripts["a-impl"] = [model.hang]
    with repo.spawn("dispatch", change, env=os.environ | tmux.variables) as dispatcher:
        eventually(lambda: model.requests, 90)
        assert "Another command is working on a" in repo.refused("dispatch", change)
        dispatcher.send_signal(how)
    eventually(lambda: not is_running(repo, "implementer"))
    assert [each["outcome"] for each in attempts(repo)] == [outcome]
    assert "dispatchedAt" in json.loads((repo.state / "metrics/a/001.json").read_text())


@pytest.mark.parametrize(
    ("reasons", "outcome"),
    [(["error", "stop"], "settled"), (["length"], "incomplete"), (["toolUse"], "incomplete"), ([], "incomplete")],
)
def test_the_last_message_decides_and_an_unknown_price_is_not_zero(reasons, outcome):
    attempt = Attempt()
    for reason in reasons:
        usage = {"totalTokens": 5, "cost": {"total": 0}}
        attempt.take({"type": "message", "text": "Done", "stopReason": reason, "usage": usage}, print)
    attempt.take({"type": "settled", "aborted": False}, print)
    assert (attempt.outcome, attempt.tokens, attempt.cost) == (outcome, 5 * len(reasons) or None, None)


def test_an_empty_last_message_is_not_a_report():
    attempt = Attempt()
    attempt.take({"type": "message", "text": "\n", "stopReason": "stop"}, print)
    attempt.take({"type": "settled", "aborted": False}, print)
    assert (attempt.outcome, attempt.cause) == ("incomplete", "it stopped without a final message")
