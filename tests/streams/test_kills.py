"""`kill -9` before each thing that a command changes, and in the middle of git's own work."""

import itertools
import json
import os
import shlex
import shutil
import signal
import sys

import pytest

from tests.streams.repo import git, proposal, script, write
from tests.support import eventually
from toolkit.streams import process, rebase
from toolkit.streams.stream import Stream

CHANGING_EVENTS = {"os.rename", "os.link", "os.remove", "os.rmdir"}
CHANGING_GIT = {"add", "rebase", "merge", "update-ref", "--local", "--file"}
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def run_until_step(repo, step, args, cwd):
    """Runs the command in a child that is killed just before its `step`th change. Gives whether it was."""
    if child := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert code in (0, -signal.SIGKILL)
        return code != 0
    me, steps, capture = os.getpid(), itertools.count(1), process.capture

    def reach():
        if os.getpid() == me and next(steps) == step:
            os.kill(me, signal.SIGKILL)

    def audit(event, details):
        writes = event == "open" and details[2] & (os.O_WRONLY | os.O_APPEND) and not isinstance(details[0], int)
        if writes or event in CHANGING_EVENTS:
            reach()

    def watched(argv, *rest):
        if CHANGING_GIT & set(argv):
            reach()
        return capture(argv, *rest)

    try:
        sys.dont_write_bytecode = True
        process.capture = watched
        sys.addaudithook(audit)
        os._exit(repo.cli(*args, cwd=cwd).code)
    finally:
        os._exit(99)


def after_each_kill(repo, *args, cwd=None, stride=1):
    """Yields with the repository as each possible kill leaves it."""
    saved = repo.root.with_name("saved")
    shutil.copytree(repo.root, saved)
    for step in itertools.count(1, stride):
        if not run_until_step(repo, step, args, cwd):
            assert step > 4
            return
        json.loads(repo.ok("status", "--json"))
        yield
        shutil.rmtree(repo.root)
        shutil.copytree(saved, repo.root)


def test_create(repo):
    repo.configure(install=["mkdir", "-p", "cache"])
    for _ in after_each_kill(repo, "create", "a"):
        done = repo.cli("create", "a")
        assert done.code == 0 or "already exists" in done.err, done.err
        assert repo.status()["phase"] == "planning" and (repo.worktree() / "cache").exists()
        assert repo.head("stream/a") == repo.head() and repo.journal()


def test_approve(repo):
    write(repo.create().parent.parent / "stream/a/change.md", proposal())
    for _ in after_each_kill(repo, "approve", "a-planner", cwd=repo.worktree()):
        assert repo.approve()["number"] == "001" and repo.journal().count("Approved") == 1
        assert [path.read_text() for path in repo.documents().glob("changes/*.md")] == [proposal()]


@pytest.mark.parametrize("unlock_first", [False, True])
def test_land(repo, unlock_first):
    repo.create()
    repo.approve()
    repo.commit({"a.txt": "work"}, repo.worktree())
    base = repo.commit({"later.txt": ""})
    for _ in after_each_kill(repo, "land", "a"):
        if unlock_first:
            repo.ok("unlock")
        done = repo.cli("land", "a")
        assert done.code == 0 or "no commit" in done.err, done.err
        landed = repo.head()
        assert (repo.root / "a.txt").read_text() == "work" and repo.head("HEAD~") == base and not repo.lock.exists()
        assert not list(repo.state.glob(".land-lock*"))
        assert repo.journal().count(landed) == 1 and f"`changes/001.md` as `{landed}`" in repo.journal()
        assert json.loads((repo.state / "metrics/a/001.json").read_text())["landedCommit"] == landed


def test_create_with_a_container(contained):
    """The container of each round is left for the next, whose worktree is new: it must be replaced."""
    contained.configure(install=["git", "diff", "--quiet", "main"])
    for _ in after_each_kill(contained, "create", "a", stride=5):
        done = contained.cli("create", "a")
        assert done.code == 0 or "already exists" in done.err, done.err
        assert contained.status()["container"] == "running" and contained.status()["phase"] == "planning"


def kill_during(repo, gate, *args):
    running = repo.spawn(*args, start_new_session=True)
    eventually(gate.reached.exists)
    os.killpg(running.pid, signal.SIGKILL)
    gate.open()
    running.communicate()


def pause_checkouts(repo, gate):
    script(repo.root.with_name("smudge"), f": >{gate.reached}; until [ -e {gate.opened} ]; do sleep 0.02; done; cat")
    repo.git("config", "filter.slow.smudge", repo.root.with_name("smudge"))
    write(repo.root / ".git/info/attributes", "shared.txt filter=slow\n")


def test_git_killed_half_way_through_the_checkout(repo, gate):
    pause_checkouts(repo, gate)
    kill_during(repo, gate, "create", "a")
    repo.go_round()


def test_git_killed_before_it_recorded_the_worktree(repo):
    write(repo.root / ".git/worktrees/a/locked", "initializing")
    repo.create()
    assert os.listdir(repo.root / ".git/worktrees") == ["a"] and repo.status()["phase"] == "planning"


def test_git_killed_half_way_through_the_rebase(repo, gate):
    repo.ready_to_land()
    repo.commit({"shared.txt": "two\n", "later.txt": ""})
    pause_checkouts(repo, gate)
    kill_during(repo, gate, "land", "a")
    write(repo.worktree() / "written since.txt", "mine")
    assert "index.lock" in repo.refused("land", "a")
    (repo.root / ".git/worktrees/a/index.lock").unlink()
    done = repo.cli("land", "a")
    assert done.code == 0, done.err
    assert repo.git("show", "--format=", "--name-only") == "a.txt"
    rescued = repo.git("for-each-ref", "--format=%(refname)", "refs/codeless")
    assert rescued in done.err and repo.git("show", f"{rescued}:written since.txt") == "mine"


@pytest.mark.parametrize("notes_gone", [None, "orig-head", "head-name", "*"])
def test_git_killed_as_it_ends_a_rebase_that_had_a_conflict(repo, gate, notes_gone):
    repo.ready_to_land(files={"shared.txt": "stream\n"})
    base = repo.commit({"shared.txt": "main\n"})
    assert "conflicts" in repo.refused("land", "a")
    write(repo.worktree() / "shared.txt", "both\n")
    hook, pause = repo.root / ".git/hooks/reference-transaction", shlex.join(gate.argv)
    script(hook, f'if [ "$1" = committed ] && grep -q refs/heads/stream/a; then {pause}; fi')
    kill_during(repo, gate, "land", "a")
    hook.unlink()
    if notes_gone:  # Git's last two steps.
        git(repo.worktree(), "symbolic-ref", "HEAD", "refs/heads/stream/a")
        for note in (repo.root / ".git/worktrees/a/rebase-merge").glob(notes_gone):
            note.unlink()
    repo.ok("land", "a")
    assert (repo.root / "shared.txt").read_text() == "both\n" and repo.head("HEAD~") == base


def test_git_killed_as_it_stops_at_a_conflict(repo):
    repo.ready_to_land(files={"shared.txt": "stream\n"})
    repo.commit({"shared.txt": "main\n"})
    assert "conflicts" in repo.refused("land", "a")
    admin = repo.root / ".git/worktrees/a"
    rebase._under_way(Stream.find("a", repo.root)).touch()
    (admin / "rebase-merge/message").unlink()
    (admin / "MERGE_MSG.lock").touch()
    assert "MERGE_MSG.lock exists" in repo.refused("land", "a")
    (admin / "MERGE_MSG.lock").unlink()
    assert "conflicts" in repo.refused("land", "a")
    write(repo.worktree() / "shared.txt", "both\n")
    repo.ok("land", "a")
    assert (repo.root / "shared.txt").read_text() == "both\n"


@pytest.mark.parametrize("stale", ["before", "meanwhile"])
def test_a_stale_head_lock_leaves_the_streams_files_as_they_were(repo, monkeypatch, stale):
    repo.ready_to_land()
    repo.commit({"shared.txt": "two\n"})
    lock, start = repo.root / ".git/worktrees/a/HEAD.lock", rebase.start
    with monkeypatch.context() as patch:
        if stale == "before":
            lock.touch()
        else:
            patch.setattr(rebase, "start", lambda *args: (lock.touch(), start(*args)))
        assert "HEAD.lock" in repo.refused("land", "a")
    assert git(repo.worktree(), "status", "--porcelain") == ""
    lock.unlink()
    repo.ok("land", "a")
    assert repo.git("show", "--format=", "--name-only") == "a.txt"


def test_the_fast_forward_outlives_a_kill(repo, gate):
    commit = repo.ready_to_land(files={"shared.txt": "two\n"})
    pause_checkouts(repo, gate)
    kill_during(repo, gate, "land", "a")
    eventually(lambda: repo.cli("land", "a").code == 0)
    assert repo.head() == commit and git(repo.root, "status", "--porcelain") == ""


def test_a_kill_during_the_check_leaves_the_lock_to_its_owner(repo, gate):
    repo.configure(check=gate.argv)
    repo.ready_to_land("a"), repo.ready_to_land("b")
    kill_during(repo, gate, "land", "a")
    assert "owner a" in repo.refused("land", "b")
    repo.ok("land", "a"), repo.ok("land", "b")
    assert (repo.root / "a.txt").exists() and (repo.root / "b.txt").exists()
