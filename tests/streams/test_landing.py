import json
import os

import pytest

from tests.streams.repo import git, script, write
from tests.support import eventually
from toolkit.streams import land_lock


def test_landing_rebases_checks_and_moves_nothing_else(repo, tmp_path):
    original = repo.ready_to_land()
    repo.git("branch", "backup", original)
    repo.git("config", "rebase.updateRefs", "true")
    repo.git("config", "branch.main.mergeOptions", "--squash")
    repo.configure(check=["sh", "-c", 'git rev-parse HEAD >"$0"; echo live output', str(tmp_path / "checked")])
    base = repo.head()
    assert "live output" in repo.cli("land", "a").err
    assert repo.head() == repo.head("stream/a") == (tmp_path / "checked").read_text().strip()
    assert (repo.head("HEAD~"), repo.head("backup")) == (base, original)
    assert not repo.lock.exists() and repo.git("status", "--porcelain") == ""


def test_landing_needs_clean_checkouts_and_exactly_one_commit(repo):
    worktree, before = repo.create(), repo.head()
    assert "no commit" in repo.refused("land", "a")
    repo.commit({"1": ""}, worktree)
    for folder in (worktree, repo.root):
        write(folder / "stray", "")
        assert f"{folder} has uncommitted changes (stray)" in repo.refused("land", "a")
        (folder / "stray").unlink()
    repo.commit({"2": ""}, worktree)
    assert "2 commits" in repo.refused("land", "a")
    assert repo.head() == before and not repo.lock.exists()


def test_a_failed_check_keeps_the_lock_for_its_owner(repo):
    repo.configure(check=["test", "!", "-e", "a.txt"])
    repo.ready_to_land("a"), repo.ready_to_land("b")
    assert "check failed" in repo.refused("land", "a")
    assert [(repo.lock / name).read_text() for name in ("owner", "base")] == ["a\n", f"{repo.head()}\n"]
    assert "owner a" in repo.refused("land", "b")
    assert "landing lock" in repo.refused("remove", "a", "--force")
    assert json.loads(repo.ok("status", "--json"))["lock"]["running"] is False
    (repo.worktree() / "a.txt").rename(repo.worktree() / "fixed.txt")
    repo.ok("commit", "a", "-m", "Fix")
    repo.ok("land", "a"), repo.ok("land", "b")
    assert (repo.root / "fixed.txt").exists() and (repo.root / "b.txt").exists()


def test_a_retry_refuses_a_moved_integration_branch_until_unlocked(repo):
    repo.configure(check=["false"])
    repo.ready_to_land()
    repo.refused("land", "a")
    base = repo.head()
    repo.configure(check=["true"])
    assert "has moved" in repo.refused("land", "a")
    assert f"owner a, base {base}" in repo.ok("unlock")
    repo.ok("land", "a")
    assert "no landing lock" in repo.ok("unlock")


def test_a_lock_without_an_owner_stops_landing(repo):
    repo.ready_to_land()
    repo.lock.mkdir()
    assert "owner unknown" in repo.refused("land", "a")
    repo.ok("unlock"), repo.ok("land", "a")


@pytest.mark.parametrize(
    ("check", "named"),
    [
        ("echo x >left-over", "files changed"),
        ("git commit -q --allow-empty -m sneaked", "moved while the check"),
        ("echo x >a.txt; git commit -qa --amend -m sneaked", "moved while the check"),
        ("git -C ../../../.. switch -qc other", "left main"),
    ],
)
def test_only_what_was_checked_lands(repo, check, named):
    repo.configure(check=["sh", "-c", check])
    repo.ready_to_land()
    before = repo.head()
    assert named in repo.refused("land", "a")
    assert repo.head("refs/heads/main") == repo.head() == before


def test_a_commit_made_just_after_the_check_does_not_land(repo, monkeypatch):
    checked, note = repo.ready_to_land(), land_lock.note_checked
    monkeypatch.setattr(land_lock, "note_checked", lambda *args: (note(*args), repo.commit({"x": ""}, repo.worktree())))
    repo.ok("land", "a")
    assert repo.head() == checked == repo.head("stream/a~")


def test_one_landing_runs_at_a_time(repo, gate):
    repo.configure(check=gate.argv)
    commit = repo.ready_to_land("a")
    repo.ready_to_land("b")
    first = repo.spawn("land", "a")
    eventually(gate.reached.exists)
    assert "Another command" in repo.refused("land", "a")
    assert "landing is running" in repo.refused("land", "b")
    assert "owner a" in repo.refused("unlock")
    assert json.loads(repo.ok("status", "--json"))["lock"]["running"] and repo.status()["phase"] == "landing"
    gate.open()
    assert commit in first.communicate()[0] and repo.head() == commit


def test_a_conflict_resolved_in_the_files_continues(repo):
    repo.ready_to_land(files={"shared.txt": "stream\n"})
    base = repo.commit({"shared.txt": "main\n"})
    file = repo.worktree() / "shared.txt"
    assert "conflicts with main in shared.txt" in repo.refused("land", "a")
    assert repo.status()["phase"] == "conflicted" and "rebase" in repo.refused("commit", "a", "-mx")
    file.write_text(file.read_text() + "markers remain\n")
    assert "conflicts with main" in repo.refused("land", "a")
    file.write_text("both\n")
    repo.ok("open", "a"), repo.ok("land", "a")
    assert (repo.root / "shared.txt").read_text() == "both\n" and repo.head("HEAD~") == base


def test_a_conflict_without_markers_is_not_resolved_by_a_rerun(repo):
    repo.ready_to_land(files={"shared.txt": "stream\0"})
    repo.commit({"shared.txt": "main\0"})
    for _ in range(2):
        assert "conflicts" in repo.refused("land", "a")
    (repo.worktree() / "shared.txt").write_text("chosen\0")
    repo.ok("unlock")
    repo.commit({"later.txt": ""})
    repo.ok("land", "a")
    assert (repo.root / "shared.txt").read_text() == "chosen\0"


def test_a_change_that_is_already_there_frees_the_lock(repo):
    repo.ready_to_land(files={"same.txt": "same"})
    repo.commit({"other.txt": ""}), repo.commit({"same.txt": "same"})
    assert "no commit" in repo.refused("land", "a") and not repo.lock.exists()


def test_an_ignored_file_in_the_integration_checkout_survives(repo):
    repo.ready_to_land(files={".gitignore": "/.codeless/state/\n", ".env": "theirs"})
    write(repo.root / ".env", "mine")
    before = repo.head()
    assert ".env" in repo.refused("land", "a")
    assert ((repo.root / ".env").read_text(), repo.head()) == ("mine", before)


def test_failed_signing_is_named_and_nothing_unsigned_is_made(repo, tmp_path):
    commit = repo.ready_to_land()
    base = repo.commit({"later.txt": ""})
    script(tmp_path / "signer", "exit 1")
    repo.git("config", "gpg.program", tmp_path / "signer")
    repo.git("config", "commit.gpgSign", "true")
    assert "failed to sign" in repo.refused("commit", "a", "-m", "Amend")
    assert "failed to sign" in repo.refused("land", "a")
    assert (repo.head(), git(repo.worktree(), "rev-parse", "HEAD")) == (base, commit)
    signature = "-----BEGIN PGP SIGNATURE-----\n\nx\n-----END PGP SIGNATURE-----"
    script(tmp_path / "signer", f"cat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED x\\n' >&2; echo '{signature}'")
    repo.ok("land", "a")
    assert "gpgsig" in repo.git("cat-file", "commit", "HEAD")


@pytest.mark.parametrize("admin", [".git", ".git/worktrees/a"])
def test_a_stale_index_lock_is_named_and_kept(repo, admin):
    repo.ready_to_land()
    stale = repo.root / admin / "index.lock"
    stale.touch()
    assert str(stale) in repo.refused("land", "a")
    if admin != ".git":
        assert str(stale) in repo.refused("commit", "a", "-mx")
    assert stale.exists() and not repo.lock.exists()


def test_commit_makes_then_amends_one_commit(repo):
    worktree = repo.create()
    assert "no file has changed" in repo.refused("commit", "a", "-mx")
    write(worktree / "1", "")
    assert "empty" in repo.refused("commit", "a", "-m", " ")
    repo.ok("commit", "a", "-m", "First")
    write(worktree / "2", "")
    repo.ok("commit", "a", "-m", "#1 `id` $(id)", "-m", "Why")
    assert repo.git("log", "--format=%an %B", "--name-only", "main..stream/a") == "Test #1 `id` $(id)\n\nWhy\n\n\n1\n2"
    git(worktree, "init", "-q", "nested")
    write(worktree / "nested/file", "")
    assert "nested git repository" in repo.refused("commit", "a", "-mx")


def test_next_checks_everything_before_it_catches_up(repo):
    worktree = repo.create()
    path = repo.approve()["changePath"]
    landed = repo.commit({"x": ""}, worktree)

    def refusal(file=path, commit=landed):
        return repo.refused("next", file, commit, cwd=worktree)

    assert "does not mention" in refusal()
    write(repo.documents() / "planner.md", f"{repo.journal()}{landed}\n{'0' * 40}\n")
    assert "not in main" in refusal()
    repo.ok("land", "a")
    repo.configure(planner={"provider": "new", "model": "newer", "thinking": "low"})
    assert "not the worktree" in repo.refused("next", path, landed)
    assert "full commit hash" in refusal(commit=landed[:12])
    assert "not in the history" in refusal(commit="0" * 40)
    assert "not a numbered change" in refusal(file=repo.documents() / "change.md")
    write(repo.documents() / "changes/000.md", "")
    assert "not its latest" in refusal(file=repo.documents() / "changes/000.md")
    for owner in ("", "a\n"):
        write(repo.lock / "owner", owner)
        assert "landing is unfinished" in refusal()
    write(repo.lock / "owner", "b\n")
    write(worktree / "stray", "")
    assert "uncommitted" in refusal()
    (worktree / "stray").unlink()
    assert repo.head("stream/a") == landed
    journal = repo.journal()
    for _ in range(2):
        started = json.loads(repo.ok("next", path, landed, cwd=worktree))
        assert (started["sessionName"], started["selection"]) == ("a-planner", repo.config["planner"])
    assert repo.head("stream/a") == repo.head() and repo.journal() == journal


def test_a_resolution_survives_a_signing_failure(repo):
    repo.ready_to_land(files={"shared.txt": "stream\n"})
    repo.commit({"shared.txt": "main\n"})
    repo.refused("land", "a")
    write(repo.worktree() / "shared.txt", "both\n")
    repo.git("config", "gpg.program", "false"), repo.git("config", "commit.gpgSign", "true")
    (repo.root / ".git/worktrees/a/rebase-merge/gpg_sign_opt").write_text("-S\n")
    assert "failed to sign" in repo.refused("land", "a")
    repo.git("config", "commit.gpgSign", "false")
    (repo.root / ".git/worktrees/a/rebase-merge/gpg_sign_opt").unlink()
    repo.ok("land", "a")
    assert (repo.root / "shared.txt").read_text() == "both\n"


@pytest.mark.parametrize(("mine", "incoming"), [(".env", ".env"), (".env", ".env/x"), ("[c]onf/.env", "[c]onf")])
def test_an_ignored_file_in_the_stream_survives_the_rebase(repo, mine, incoming):
    repo.ready_to_land()
    write(repo.worktree() / mine, "mine")
    repo.commit({".gitignore": "/.codeless/state/\n", incoming: "theirs"})
    assert f"ignored {mine}" in repo.refused("land", "a") and (repo.worktree() / mine).read_text() == "mine"


def test_a_killed_landing_takes_its_check_with_it(repo, tmp_path):
    os.mkfifo(tmp_path / "alive")
    repo.configure(check=["sh", "-c", 'sleep 600 >"$0" & wait', str(tmp_path / "alive")])
    repo.ready_to_land()
    landing = repo.spawn("land", "a")
    with open(tmp_path / "alive") as alive:
        landing.kill(), landing.communicate()
        assert alive.read() == ""  # It ends only when the last writer has.
