import hashlib
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.streams.repo import SLUGS, Repo, git, proposal, script, write
from tests.support import eventually, require, run
from toolkit.streams.handoff import template_call


def test_create_prepares_a_stream_and_says_what_comes_next(repo):
    done = run("toolkit", "stream", "create", "a", cwd=repo.root)
    assert "codeless approve a-planner" in done.stdout and "on the host" in done.stderr
    assert git(repo.worktree(), "branch", "--show-current") == "stream/a"
    assert sorted(path.name for path in repo.documents().iterdir()) == ["change.md", "changes", "planner.md"]
    assert "already exists" in repo.refused("create", "a")


@pytest.mark.parametrize("slug", ["A", "a_b", "1a", "a" * 25, "../a", "a\n", ""])
def test_a_bad_name_is_refused(repo, slug):
    assert "not a stream name" in repo.refused("create", slug)


@pytest.mark.parametrize("command", ["open", "land", "diff", "abandon", "remove", "shell"])
def test_an_unknown_stream_is_refused(repo, command):
    assert "no stream b" in repo.refused(command, "b")


def test_eight_creates_and_two_landings_at_once_with_one_killed(repo, gate):
    repo.commit({"todo/x.md": "", "todo/y.md": ""})
    repo.configure(check=gate.argv)
    repo.ready_to_land("x"), repo.ready_to_land("y")
    landings = {slug: repo.spawn("land", slug) for slug in "xy"}
    creates = [repo.spawn("create", slug) for slug in SLUGS]
    refused = eventually(lambda: next((slug for slug in "xy" if landings[slug].poll() is not None), None), 120)
    assert "A landing is running" in landings.pop(refused).communicate()[0]
    [(killed, landing)] = landings.items()
    eventually(gate.reached.exists, 120)
    landing.kill(), landing.communicate(), gate.open()
    outputs = [process.communicate()[0] for process in creates]
    assert [process.returncode for process in creates] == [0] * 8, outputs
    phases = {row["slug"]: row["phase"] for row in json.loads(repo.ok("status", "--json"))["streams"]}
    assert phases == dict.fromkeys(SLUGS, "planning") | {killed: "landing", refused: "committed"}
    repo.ok("land", killed), repo.ok("land", refused)
    assert repo.git("log", "-2", "--format=", "--name-only").split() == [f"{refused}.txt", f"{killed}.txt"]


def test_a_folder_with_an_awkward_name(tmp_path):
    Repo(tmp_path / "My Projects" / ".dötfiles, v2").go_round()


def test_paths_in_a_prompt_are_quoted_as_pi_reads_them(node_modules):
    paths = [Path("/a b/é"), Path('/"q"/c\\d/\\"e'), Path("/it's/\ttab")]
    parser = node_modules / "@earendil-works/pi-coding-agent/dist/core/prompt-templates.js"
    parse = "import(process.argv[1]).then(pi => console.log(JSON.stringify(pi.parseCommandArgs(process.argv[2]))))"
    parsed = subprocess.check_output(["node", "-e", parse, parser, template_call("change", *paths)])
    assert json.loads(parsed) == ["/change", *map(str, paths)]


def test_a_line_break_in_the_repositorys_path_is_refused(tmp_path):
    assert "line break" in Repo(tmp_path / "two\nlines").refused("create", "a")


def test_master_with_a_tag_of_the_same_name(tmp_path):
    repo = Repo(tmp_path / "project", integrationBranch="master")
    repo.git("tag", "master")
    repo.commit({"later.txt": ""})
    repo.go_round()


def test_a_bare_repository_with_linked_worktrees(repo, tmp_path):
    bare = tmp_path / "bare.git"
    git(tmp_path, "clone", "-q", "--bare", repo.root, bare)
    git(bare, "worktree", "add", "-q", tmp_path / "main", "main")
    repo.root, repo.state = tmp_path / "main", bare / ".codeless/state"
    repo.go_round()


def test_the_integration_branch_in_a_linked_worktree(repo):
    primary, before = repo.root, repo.head()
    repo.git("switch", "-qc", "other")
    assert "not checked out" in repo.refused("create", "a")
    repo.git("worktree", "add", "-q", repo.worktree("main"), "main")
    repo.ready_to_land("b")
    repo.ok("land", "b")
    repo.root = repo.worktree("main")
    repo.go_round()
    assert git(primary, "rev-parse", "HEAD") == before and (repo.root / "b.txt").exists()


def test_sha256_repositories(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_DEFAULT_HASH", "sha256")
    repo = Repo(tmp_path / "project")
    repo.go_round()
    assert len(repo.head()) == 64


@pytest.mark.parametrize("blocker", ["branch", "deeper branch", "elsewhere", "hook", "folder"])
def test_a_blocker_is_named_and_nothing_is_left_behind(repo, tmp_path, blocker):
    named = {"branch": "`stream`", "deeper branch": "stream/a/x", "elsewhere": str(tmp_path / "other")}.get(blocker)
    if blocker == "elsewhere":
        repo.git("worktree", "add", "-qb", "stream/a", named)
    elif blocker == "hook":
        script(repo.root / ".git/hooks/post-checkout", "echo no thanks >&2; exit 1")
        named = "post-checkout hook failed: no thanks"
    elif blocker == "folder":
        write(repo.worktree() / "mine.txt", "")
        named = str(repo.worktree())
    else:
        repo.git("branch", named.strip("`"))
    before = repo.git("for-each-ref"), repo.git("worktree", "list"), repo.worktree().exists()
    assert named in repo.refused("create", "a")
    assert (repo.git("for-each-ref"), repo.git("worktree", "list"), repo.worktree().exists()) == before
    assert not repo.documents().exists() and "No streams" in repo.ok("status")


def test_a_failed_install_keeps_the_stream_for_a_retry(repo, tmp_path):
    repo.configure(install=["test", "-e", str(tmp_path / "fixed")])
    assert "install failed" in repo.refused("create", "a")
    assert repo.status()["phase"] == "creating"
    (tmp_path / "fixed").touch()
    repo.ok("open", "a")
    assert repo.status()["phase"] == "planning"


def test_a_missing_program_is_named(repo):
    repo.configure(install=["no-such-installer"])
    assert "no-such-installer" in repo.refused("create", "a")


def test_open_restores_a_deleted_worktree(repo):
    commit = repo.ready_to_land()
    shutil.rmtree(repo.worktree())
    assert "codeless open a" in repo.refused("land", "a")
    assert (repo.status()["phase"], repo.status()["ahead"]) == ("broken", 1)
    repo.ok("open", "a")
    assert git(repo.worktree(), "rev-parse", "HEAD") == commit


def test_a_stream_that_is_checked_out_elsewhere_is_neither_restored_nor_removed(repo, tmp_path):
    commit = repo.ready_to_land()
    repo.git("worktree", "move", repo.worktree(), tmp_path / "other")
    for command in (["open"], ["remove", "--force"]):
        assert f"checked out in {tmp_path / 'other'}" in repo.refused(*command, "a")
    assert not repo.worktree().exists() and git(tmp_path / "other", "rev-parse", "HEAD") == commit


def test_a_worktree_without_its_git_file_is_not_taken_for_the_primary_checkout(repo):
    write(repo.create() / "work.txt", "mine")
    (repo.worktree() / ".git").unlink()
    assert "lost its .git" in repo.refused("commit", "a", "-m", "x")
    repo.ok("open", "a")
    assert git(repo.worktree(), "status", "--porcelain") == "?? work.txt"


@pytest.mark.parametrize("command", [["open"], ["land"], ["commit", "-mx"], ["remove"]])
def test_a_switched_branch_is_refused_naming_both(repo, command):
    git(repo.create(), "switch", "-qc", "mine")
    assert "is on mine, not on stream/a" in repo.refused(*command, "a")


def test_open_catches_up_only_an_idle_stream(repo):
    repo.create("a"), repo.create("b")
    repo.approve("b")
    before, after = repo.head(), repo.commit({"later.txt": ""})
    repo.ok("open", "a"), repo.ok("open", "b")
    assert (repo.head("stream/a"), repo.head("stream/b")) == (after, before)


@pytest.mark.parametrize("work", ["commit", "file"])
def test_remove_refuses_to_lose_work(repo, work):
    repo.git("config", "status.showUntrackedFiles", "no")
    worktree = repo.create()
    repo.approve()
    repo.commit({"x.txt": ""}, worktree) if work == "commit" else write(worktree / "x.txt", "")
    write(repo.root / "shared.txt", "my own edit")
    assert "--force" in repo.refused("remove", "a")
    assert (worktree / "x.txt").exists()
    repo.ok("remove", "a", "--force")
    assert not worktree.exists() and repo.git("branch", "--list", "stream/*") == ""
    assert repo.git("status", "--porcelain") == "M shared.txt"
    repo.create()
    assert repo.approve(title="Another")["number"] == "002"


def test_remove_deletes_a_tree_of_any_depth(repo):
    worktree = repo.create()
    subprocess.run(["mkdir", "-p", "cache" + "/d" * 1100], cwd=worktree, check=True)
    repo.ok("remove", "a")
    assert not worktree.exists()


def test_remove_never_touches_the_integration_checkout(repo):
    repo.create()
    repo.git("switch", "-qc", "other")
    git(repo.worktree(), "switch", "-q", "main")
    assert "checkout of main" in repo.refused("remove", "a", "--force")
    assert (repo.worktree() / "shared.txt").exists()


def test_submodules_are_populated(repo, tmp_path):
    library = Repo(tmp_path / "library")
    repo.git("submodule", "add", "-q", library.root, "lib")
    repo.commit({})
    assert (repo.create("b") / "lib/shared.txt").read_text() == "one\n"
    repo.go_round()
    only_copy = repo.commit({"fix.txt": ""}, repo.worktree("b") / "lib")
    repo.ok("commit", "b", "-m", "Take the fix")
    assert "git submodule update" in repo.cli("land", "b").err
    assert "lib has commits" in repo.refused("remove", "b")
    git(repo.worktree("b") / "lib", "push", "-q", "origin", f"{only_copy}:refs/heads/fix")
    repo.ok("remove", "b")


def test_a_worktree_of_the_users_own_is_no_stream(repo):
    repo.git("worktree", "add", "-q", "-b", "mine", repo.worktree())
    assert "no stream" in repo.refused("remove", "a", "--force") and "in the way" in repo.refused("create", "a")
    assert "No streams" in repo.ok("status") and (repo.worktree() / "shared.txt").exists()


def test_lfs_files_are_populated_or_the_lack_of_lfs_is_named(repo):
    repo.commit({".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n"})
    assert "Git LFS" in repo.refused("create", "a")
    require(shutil.which("git-lfs"), "Git LFS")
    repo.git("lfs", "install", "--local")
    repo.commit({"big.bin": "large content"})
    assert (repo.create() / "big.bin").read_text() == "large content"


def test_the_state_of_the_original_codeless_opens_unchanged(repo):
    repo.git("worktree", "add", "-qb", "stream/a", repo.worktree())
    journal = "# a\n"
    for number, title in [("001", "First"), ("002", "Second")]:
        write(repo.documents() / f"changes/{number}.md", proposal(title))
        digest = hashlib.sha256(proposal(title).encode()).hexdigest()
        journal += (
            f"\n## 2026-08-01 — Change approved\n\nApproved `changes/{number}.md` — “{title}” (`sha256:{digest}`).\n"
        )
    write(repo.documents() / "planner.md", journal)
    write(repo.documents() / "change.md", proposal("Second"))
    assert repo.status()["change"]["number"] == "002"
    repo.ok("open", "a")
    assert repo.journal() == journal
    metric = {"stream": "a", "change": "002", "landedAt": "2026-08-01T10:00:00.000Z", "landedCommit": repo.head()}
    write(repo.state / "metrics/a/002.json", json.dumps(metric))
    assert repo.approve(title="Third")["number"] == "003"


def test_run_and_shell_on_the_host(repo):
    repo.create()
    done = run("codeless", "run", "a", "--", "sh", "-c", "cat; pwd; exit 7", cwd=repo.root, input="in ")
    assert (done.returncode, done.stdout) == (7, f"in {repo.worktree()}\n")
    assert "stream/a" in run("codeless", "shell", "a", cwd=repo.root, input="git branch --show-current").stdout
