"""The whole loop, in real tmux."""

import json
import os
import re
import shlex
import threading

import pytest

from tests.agents.harness import PLAIN, attempts, is_running, prompts
from tests.pi.scripted_model import call, say, text_of
from tests.streams.repo import Repo, proposal, write
from tests.support import eventually
from toolkit.streams import scaffold


def script_one_change(model, project, slug, both_working, turn_to_land):
    documents = project.documents(slug)
    change = str(documents / "changes/001.md")
    landed = []

    def record_landing(request):
        landed.append(re.search(r"[0-9a-f]{40}", text_of(request["messages"][-1]))[0])
        turn_to_land.release()
        edit = {"oldText": "decisions and outcomes\n", "newText": f"decisions and outcomes\n\nLearned in {landed[0]}\n"}
        return call("edit", path=str(documents / "planner.md"), edits=[edit])

    def land(request):
        turn_to_land.acquire(timeout=90)
        return call("land_stream_change")

    def implement(request):
        both_working.wait(90)
        return call("bash", command=f"test -e /.dockerenv && echo draft > {slug}.txt")

    model.scripts[f"{slug}-planner"] = [
        call("read", path=f"todo/{slug}.md"),
        call("write", path=str(documents / "change.md"), content=proposal(f"Add {slug}.txt")),
        call("approve_stream_change"),
        call("dispatch_stream_implementer", changePath=f"@{change}"),
        call("rework_stream_change", changePath=change, feedback='Say "final", not $1'),
        call("bash", command=f"git status --short; cat {slug}.txt"),
        call("commit_stream_change", message=f"Add {slug}.txt"),
        land,
        record_landing,
        lambda _: call("next_stream_change", changePath=change, landedCommit=landed[0]),
        say("Handing off"),
        call("write", path=str(documents / "change.md"), content=proposal(f"Extend {slug}.txt")),
        call("approve_stream_change"),
    ]
    model.scripts[f"{slug}-impl"] = [
        call("read", path=change),
        implement,
        say("Wrote the draft"),
        call("edit", path=f"{slug}.txt", edits=[{"oldText": "draft", "newText": "final"}]),
        say("Made it final"),
    ]


@pytest.mark.timeout(480)
def test_two_contained_streams_go_round_side_by_side(tmp_path, workspace, model, tmux, monkeypatch):
    project = Repo(tmp_path / "My #Projects/.dötfiles, v2;", workspace=workspace, implementer=PLAIN)
    starter = os.path.join(os.path.dirname(scaffold.__file__), "starter")
    for name in ("change", "implement", "review", "commit"):
        with open(f"{starter}/{name}.md") as file:
            write(project.root / f".codeless/prompts/{name}.md", file.read())
    project.commit({})
    tmux.enter(monkeypatch)
    both_working, turn_to_land = threading.Barrier(2), threading.Lock()
    for slug in "ab":
        script_one_change(model, project, slug, both_working, turn_to_land)
        created = project.cli("create", slug)
        assert "Planner: mock/thinker, thinking high. Its tools run in the container" in created.err, created.err
    planners = {slug: tmux.panes(slug)[0] for slug in "ab"}
    for slug in "ab":
        tmux.wait(planners[slug], "## Acceptance")
        tmux.say_yes(planners[slug], f"Approve “Add {slug}.txt” for {slug}?")
    for slug in "ab":
        tmux.wait(planners[slug], f"Approve “Extend {slug}.txt” for {slug}?", 300)

    assert sorted(project.git("log", "-2", "--format=%s").split("\n")) == ["Add a.txt", "Add b.txt"]
    for slug in "ab":
        assert (project.root / f"{slug}.txt").read_text() == "final\n"
        planner, implementer, shell = tmux.panes(slug)
        assert planner == planners[slug] and "Made it final" in tmux.screen(implementer)
        assert tmux.show(shell, "#{pane_current_command} #{pane_current_path}") == f"sh {project.root}"
        *_, last_of_first, first_of_second, _ = model.seen[f"{slug}-planner"]
        change, *reviews = prompts(last_of_first)
        assert f"Direction: {project.worktree(slug)}/todo/{slug}.md" in change
        assert [text.startswith("The implementer has finished /") for text in reviews] == [True, True]
        assert [text_of(message).strip() for message in first_of_second["messages"][1:]] == [change]
        assert "Learned in" in project.journal(slug)
        rework = model.seen[f"{slug}-impl"][3]
        assert rework["model"] == "plain" and len(rework["messages"]) == 3
        assert 'Say "final", not $1' in prompts(rework)[1]
        found = [(each["kind"], each["outcome"], each["tokens"]) for each in attempts(project, slug)]
        assert found == [("dispatch", "settled", 330), ("rework", "settled", 220)]
    total = json.loads(project.ok("metrics", "--json"))["total"]
    assert (total["measured"], total["tokens"], round(total["cost"], 6)) == (2, 1100, 0.0012)
    assert re.search(r"4 settled +1,100 +\$0.0012", project.ok("metrics"))


def test_reopening_focuses_a_live_planner_and_replaces_one_that_has_quit(repo, model, tmux, monkeypatch):
    tmux.enter(monkeypatch)
    repo.create()
    planner, shell = tmux.panes("a")
    tmux.wait(planner, "a-planner is done")
    tmux.type(shell, "cat")
    tmux("select-window", "-t", tmux.home)

    assert repo.cli("open", "a").err.startswith("The planner of a is already running, and has the focus")
    assert tmux.panes("a") == [planner, shell] and len(model.seen["a-planner"]) == 1
    assert tmux.show(planner, "#{window_active}#{pane_active}") == "11"

    landed = repo.commit({"other.txt": "from another stream\n"})
    assert "has the focus" in repo.cli("open", "a").err and repo.head("stream/a") == landed
    assert "its planner is running" in repo.refused("remove", "a")

    tmux("send-keys", "-t", planner, "C-d")
    eventually(lambda: tmux.panes("a") == [shell] and not is_running(repo, "planner"))
    repo.ok("open", "a")
    repo.ok("dispatch", repo.approve()["changePath"])
    planner, implementer, same_shell = tmux.panes("a")
    tmux.wait(planner, "a-planner is done")
    tmux.wait(implementer, "a-impl is done")
    assert same_shell == shell and tmux.screen(shell).split()[1:] == ["cat"]


def test_no_escape_sequence_of_a_model_or_its_files_reaches_the_terminal(repo, model, tmux, tmp_path, monkeypatch):
    hostile, raw = "\x1b]2;owned\x07\x9b2J", tmp_path / "raw"

    def record_the_pane(request):
        tmux("pipe-pane", "-t", tmux.panes("a")[0], f"cat > {shlex.quote(str(raw))}")
        return call("write", path=hostile, content=f"old {hostile}")

    model.scripts["a-planner"] = [
        record_the_pane,
        call("edit", path=hostile, edits=[{"oldText": "old", "newText": "new"}]),
        call("bash", command=f"cat ./*2J # {hostile}"),
        call("commit_stream_change", message=hostile, **{hostile: [hostile]}),
        call(hostile),
        say(f"{hostile} last words"),
    ]
    tmux.enter(monkeypatch)
    repo.create()
    planner = tmux.panes("a")[0]
    tmux.wait(planner, "\\u{1b}]2;owned\\u{7}\\u{9b}2J last words")
    tmux("send-keys", "-t", planner, "C-o")
    eventually(lambda: raw.exists() and b"Tool output: expanded" in raw.read_bytes())
    assert not re.search(b"\x1b]2;owned|\xc2\x9b", raw.read_bytes())
    assert (repo.worktree() / hostile).read_text() == f"new {hostile}"


def test_closing_the_implementers_pane_is_a_crash(repo, model, tmux, monkeypatch):
    repo.create()
    tmux.enter(monkeypatch)

    def close_pane(request):
        tmux("kill-pane", "-t", tmux("list-panes", "-F", "#{pane_id}").split()[1])
        return model.hang(request)

    model.scripts["a-impl"] = [close_pane]
    assert re.search("crashed.*pane was closed|cancelled", repo.refused("dispatch", repo.approve()["changePath"]))
    assert not is_running(repo, "implementer")


def test_in_a_plain_terminal_the_planner_takes_it_and_shows_the_implementers_progress(repo, model, tmux):
    change = repo.documents() / "changes/001.md"
    model.scripts["a-planner"] = [
        call("write", path=str(repo.documents() / "change.md"), content=proposal()),
        call("approve_stream_change"),
        call("approve_stream_change"),
        call("dispatch_stream_implementer", changePath=str(change)),
    ]
    model.scripts["a-impl"] = [call("bash", command="echo made > made.txt"), model.hang]
    own = " ".join(f"{name}={value}" for name, value in os.environ.items() if name.startswith("PI_"))
    tmux.type(tmux.home, f"cd {shlex.quote(str(repo.root))}; env -u TMUX {own} codeless create a")

    tmux.wait(tmux.home, "Approve “Add a file” for a?")
    tmux("send-keys", "-t", tmux.home, "Enter")
    tmux.wait(tmux.home, "The operator declined")
    assert not change.exists()
    tmux.say_yes(tmux.home, "Approve “Add a file” for a?")
    tmux.wait(tmux.home, "bash echo made > made.txt")
    assert "in another terminal" in repo.cli("open", "a").err
    model.released.set()
    tmux.wait(tmux.home, "a-planner is done")
    assert prompts(model.seen["a-planner"][-1])[-1] == f"review {change}"
    assert (repo.worktree() / "made.txt").exists() and tmux("list-panes", "-a", "-F", "#{pane_id}") == tmux.home
