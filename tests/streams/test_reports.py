"""`status`, `diff` and `metrics`."""

import json

from tests.streams.repo import git, proposal, write
from toolkit.streams import metrics
from toolkit.streams.stream import Stream


def test_status_follows_a_change_through_its_phases(repo):
    def seen():
        row = repo.status()
        return row["phase"], row["ahead"], row["behind"], row["changedFiles"]

    worktree = repo.create()
    assert seen() == ("planning", 0, 0, [])
    write(repo.documents() / "change.md", proposal())
    assert seen()[0] == "proposed"
    repo.approve(title="Ring \a the \x1b[31m bell")
    assert seen()[0] == "approved"
    write(worktree / "a b/é\n.txt", ""), write(worktree / "shared.txt", "two")
    assert seen() == ("implementing", 0, 0, ["shared.txt", "a b/é\n.txt"])
    repo.ok("commit", "a", "-mx")
    repo.commit({"1": ""}), repo.commit({"2": ""})
    assert seen() == ("committed", 1, 2, [])
    git(worktree, "branch", "upstream"), git(worktree, "branch", "--set-upstream-to=upstream")
    assert seen() == ("committed", 1, 2, [])
    assert repo.ok("status").splitlines()[1].split()[:5] == ["a", "committed", "1", "2", "0"]
    repo.ok("land", "a")
    assert seen() == ("planning", 0, 0, [])


def test_one_broken_stream_does_not_hide_the_others(repo):
    for slug in "abcd":
        repo.create(slug)
    (repo.root / ".git/worktrees/a/index").write_text("damaged")
    (repo.documents("b") / "planner.md").write_bytes(b"\xff")
    (repo.root / ".git/codeless/c/record.json").write_text('{"version": 2}')
    rows = json.loads(repo.ok("status", "--json"))["streams"]
    assert [row["phase"] for row in rows] == ["broken", "broken", "broken", "planning"]
    assert "index" in rows[0]["problem"] and "UTF-8" in rows[1]["problem"] and "newer release" in rows[2]["problem"]


def test_diff_is_a_patch_of_the_streams_own_work_and_changes_nothing(repo):
    repo.ready_to_land()
    worktree = repo.worktree()
    write(worktree / "new.sh", "new\n", executable=True), write(worktree / "empty", ""), write(worktree / ".env", "x")
    (worktree / "link").symlink_to("shared.txt"), (worktree / "shared.txt").unlink()
    repo.commit({"later.txt": "later\n"})
    before = git(worktree, "status", "--porcelain")
    write(repo.root.with_name("patch"), repo.ok("diff", "a"))
    assert git(worktree, "status", "--porcelain") == before and "new.sh" in repo.ok("diff", "a", "--stat")
    repo.git("apply", "--index", "../patch")
    assert repo.git("diff", "--cached", "--name-only").split() == ["a.txt", "empty", "link", "new.sh", "shared.txt"]
    assert (repo.root / "link").is_symlink() and (repo.root / "new.sh").stat().st_mode & 0o100


def test_metrics_keep_the_first_dispatch_and_each_attempt(repo):
    repo.create(), repo.approve()
    stream, path = Stream.find("a", repo.root), repo.state / "metrics/a/001.json"
    write(path, json.dumps({"stream": "a", "change": "001", "dispatchedAt": "2020-01-01T00:00:00.000Z", "later": 1}))
    metrics.record_dispatch(stream, 1, print)
    metrics.record_attempt(stream, 1, print, attempt_id="x", outcome="crashed")
    metrics.record_attempt(stream, 1, print, attempt_id="y", outcome="settled", tokens=1200, cost=0.25)
    commit = repo.commit({"x": ""}, repo.worktree())
    repo.ok("land", "a")
    stored = json.loads(path.read_text())
    assert (stored["dispatchedAt"], stored["landedCommit"], stored["later"]) == ("2020-01-01T00:00:00.000Z", commit, 1)
    shown = repo.ok("metrics")
    assert "1 crashed, 1 settled" in shown and "1,200 (1 unavailable)" in shown and "$0.2500 (1 unavailable)" in shown


def test_what_was_not_measured_is_unavailable(repo):
    records = {
        "a/001": {"dispatchedAt": "2026-01-01T00:00:00Z", "landedAt": "2026-01-01T01:00:30Z"},
        "a/002": {"dispatchedAt": "2026-01-01T00:00:00Z", "landedAt": "2026-01-01T00:00:30Z"},
        "a/003": {"dispatchedAt": "2026-01-01T00:00:00Z"},
        "b/001": {"landedAt": "2026-01-01T00:00:00Z"},
        "b/002": {"landedAt": 5},
    }
    for name, record in records.items():
        write(repo.state / f"metrics/{name}.json", json.dumps(record))
    done = repo.cli("metrics", "--json")
    summary = json.loads(done.out)
    keys = ("landed", "notLanded", "measured", "unavailable", "totalSeconds", "averageSeconds", "tokens")
    assert [summary["total"][key] for key in keys] == [3, 1, 2, 1, 3660, 1830, None] and "b/002.json" in done.err
    lines = repo.ok("metrics").splitlines()
    assert "1h 1m 0s" in lines[1] and lines[2].split() == ["b", "1", "0", "0", "1", *["unavailable"] * 5]


def test_a_failure_to_record_metrics_does_not_stop_a_landing(repo):
    repo.create(), repo.approve()
    commit = repo.commit({"x": ""}, repo.worktree())
    write(repo.state / "metrics", "in the way")
    done = repo.cli("land", "a")
    assert (done.code, repo.head(), repo.status()["change"]) == (0, commit, None) and "Warning" in done.err
