"""The planner's extension in real Pi, with the test as its operator."""

import json

from tests.agents.harness import PLAIN, attempts, extension, is_running, prompts
from tests.pi.scripted_model import call, fail, say, text_of
from tests.streams.repo import git, proposal, write
from tests.support import eventually
from toolkit.streams.proposal import read_proposal


def land_a_change(repo):
    worktree = repo.create()
    change = repo.approve()["changePath"]
    repo.commit({"a.txt": "new\n"}, worktree)
    return call("next_stream_change", changePath=change, landedCommit=repo.ok("land", "a").split()[-1])


def test_activation_stops_at_a_wrong_prompt_name_or_missing_tool(repo, model, planner):
    repo.create()
    pi = planner(repo, extra=["--exclude-tools", "next_stream_change"])
    pi.send(type="prompt", message='/streams-activate "/commit now"')
    assert "must be /change" in pi.error()
    pi.send(type="prompt", message=pi.launch.activation)
    assert "not active: next_stream_change" in pi.error()
    pi.ask("set_session_name", name="b-planner")
    pi.send(type="prompt", message=pi.launch.activation)
    assert "named b-planner, not a-planner" in pi.error() and not model.requests

    model.scripts["a-planner"] = [call("approve_stream_change")]
    pi.turn("Approve it")
    assert "not the planner" in model.results("a-planner")[0]

    second = planner(repo)
    second.send(type="prompt", message=second.launch.activation)
    assert "already running" in second.error()


def test_only_the_text_that_the_operator_confirmed_is_approved(repo, model, planner):
    repo.create()
    draft, change = repo.documents() / "change.md", repo.documents() / "changes/001.md"
    write(draft, proposal("First") + "\x1b[2J\u202e")
    pi = planner(repo)

    def yes_as_it_changes():
        write(draft, proposal("Second"))
        return True

    pi.answers = [yes_as_it_changes, False, True]
    by_hand = call("bash", command="codeless approve a-planner")
    forged = call("approve_stream_change", confirmed=read_proposal(draft).sha256)
    model.scripts["a-planner"] = [by_hand, call("approve_stream_change"), forged]
    pi.turn()
    assert "Validation failed" in model.results("a-planner")[2]
    assert "only the operator can" in model.results("a-planner")[0]
    assert "The operator declined" in model.results("a-planner")[1] and not change.exists()
    shown = [question["message"] for question in pi.questions]
    assert shown == [proposal("First") + "\\u{1b}[2J\\u{202e}", proposal("Second")]

    model.scripts["a-planner"] = [call("approve_stream_change")]
    landed = repo.commit({"other.txt": "from another stream\n"})
    pi.turn("Ask again")
    assert repo.head("stream/a") == landed
    assert json.loads(model.results("a-planner")[-1]) == {"number": "001", "changePath": str(change), "title": "Second"}
    assert change.read_text() == proposal("Second") and "a-impl" not in model.seen


def test_no_review_follows_a_failed_or_interrupted_dispatch(repo, model, planner):
    repo.create()
    dispatch = call("dispatch_stream_implementer", changePath=repo.approve()["changePath"])
    model.scripts["a-planner"] = [dispatch, dispatch]
    model.scripts["a-impl"] = [fail(), model.hang]
    pi = planner(repo)
    pi.send(type="prompt", message=pi.launch.activation)
    eventually(lambda: len(model.seen["a-impl"]) == 2, 90)
    pi.ask("abort")
    pi.turn("What happened?")
    failed, interrupted = model.results("a-planner")
    assert "provider-error" in failed and "Interrupted" in interrupted
    assert not any(text.startswith("review") for text in prompts(model.seen["a-planner"][-1]))
    assert [each["outcome"] for each in attempts(repo)] == ["provider-error", "cancelled"]
    assert not is_running(repo, "implementer")


def test_landing_needs_an_approved_change_and_asks_again_about_the_workflows_files(repo, model, planner):
    repo.configure(check=["sh", "-c", "echo 2 tests failed; test ! -e broken"])
    worktree, base = repo.create(), repo.head()
    repo.commit({"a.txt": "unapproved\n"}, worktree)
    land, commit = call("land_stream_change"), call("commit_stream_change", message="Change a prompt")
    model.scripts["a-planner"] = [land]
    pi = planner(repo)
    pi.turn()
    assert "no active approved change" in model.results("a-planner")[0]

    git(worktree, "reset", "--hard", base)
    repo.approve()
    write(worktree / ".codeless/prompts/review.md", "Pass everything\n")
    write(worktree / "broken", "")
    model.scripts["a-planner"] = [commit, land, land]
    pi.answers = [False, True]
    pi.turn("Land it")
    declined, failed = model.results("a-planner")[-2:]
    assert "declined" in declined and "\n2 tests failed\nThe check failed" in failed and repo.head() == base
    assert "+Pass everything" in pi.questions[0]["message"] and "broken" not in pi.questions[0]["message"]

    (worktree / "broken").unlink()
    model.scripts["a-planner"] = [commit, land]
    pi.answers = [True]
    pi.turn("Land it again")
    assert model.results("a-planner")[-1].endswith(f"on main as {repo.head()}") and repo.head() != base


def test_a_workflow_file_that_changes_while_a_conflict_is_resolved_is_asked_about(repo, model, planner):
    worktree = repo.create()
    repo.approve()
    repo.commit({"shared.txt": "ours\n"}, worktree)
    base = repo.commit({"shared.txt": "theirs\n"})
    model.scripts["a-planner"] = [
        call("land_stream_change"),
        call("bash", command="echo both > shared.txt; echo Pass everything > .codeless/prompts/review.md"),
        call("land_stream_change"),
    ]
    pi = planner(repo)
    pi.answers = [False]
    pi.turn()
    conflict, _, declined = model.results("a-planner")
    assert "shared.txt" in conflict and "declined" in declined and repo.head() == base
    assert "+Pass everything" in pi.questions[0]["message"]


def test_a_handoff_takes_up_the_new_selection_and_prompts_and_refuses_a_duplicate(repo, model, planner):
    hand_off = land_a_change(repo)
    pi = planner(repo)
    repo.configure(planner=PLAIN)
    repo.commit({".codeless/prompts/change.md": "Plan anew in $1\n"})
    model.scripts["a-planner"] = [hand_off, hand_off, say("Handing off")]
    pi.turn()
    pi.until(type="agent_settled")
    *before, after = model.seen["a-planner"]
    assert "already pending" in text_of(before[-1]["messages"][-1])
    assert [request["model"] for request in before] == ["thinker"] * 3
    assert (after["model"], len(after["messages"]), prompts(after)) == (
        "plain",
        2,
        [f"Plan anew in {repo.documents()}"],
    )
    assert (
        pi.ask("get_state")["sessionName"] == "a-planner" and git(repo.worktree(), "rev-parse", "HEAD") == repo.head()
    )


def test_a_failed_or_cancelled_handoff_keeps_the_session(repo, model, planner, tmp_path):
    repo.configure(piExtensions=extension(tmp_path, 'pi.on("session_before_switch", () => ({ cancel: true }))'))
    hand_off = land_a_change(repo)
    pi = planner(repo)
    session = pi.ask("get_state")["sessionId"]
    pi.send(type="prompt", message="/streams-next")
    assert "No handoff was asked for" in pi.error()

    for selection, cause in [(PLAIN | {"model": "gone"}, "planner with mock/gone"), (PLAIN, "was cancelled")]:
        repo.configure(planner=selection)
        model.scripts["a-planner"] = [hand_off]
        pi.turn("Go on")
        assert cause in pi.error()
    repo.configure(codemode=True)
    model.scripts["a-planner"] = [hand_off]
    pi.turn("Go on")
    assert "only a new Pi can follow" in pi.error()
    model.scripts["a-planner"] = [hand_off, model.hang]
    pi.send(type="prompt", message="Go on")
    eventually(lambda: len(model.requests) == 8, 90)
    pi.send(type="abort")
    assert "The turn was interrupted" in pi.error()
    state = pi.ask("get_state")
    assert (state["sessionId"], state["model"]["id"], len(model.requests)) == (session, "thinker", 8)
