"""The host's git in a worktree that a container writes: ours, and the operator's own."""

import json
import os
import shutil
import subprocess

import pytest

from tests.streams.repo import git, inside, script, write
from tests.support import BIN
from toolkit.errors import ToolkitError
from toolkit.streams import files, process, stalls
from toolkit.streams.changed_files import changed_paths
from toolkit.streams.stream import Stream


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(process, "WATCH_SECONDS", 0.1)


@pytest.fixture
def ran(tmp_path):
    return tmp_path / "ran-on-host"


def select_filter(repo, ran, name="tidy"):
    script(repo.worktree() / "mark", f"touch {ran}; cat")
    write(repo.worktree() / ".gitattributes", f"shared.txt filter={name}\n")
    write(repo.worktree() / "shared.txt", "two\n")


def test_a_fifo_that_git_reads_is_named_and_hangs_nothing(contained, impatient, monkeypatch):
    contained.ready_to_land(), contained.create("b")
    monkeypatch.setattr(os, "cpu_count", lambda: 1)  # `status` then reads both streams from one shell.
    inside(contained, "mkfifo unread todo/.gitignore")
    for command in (["commit", "-mx"], ["land"], ["diff"], ["remove"]):
        assert "todo/.gitignore is not a regular file" in contained.refused(*command, "a")
    inside(contained, "rm todo/.gitignore")
    nested = "mkdir -p sub cache/git; echo 'gitdir: ../cache/git' >sub/.git; mkfifo cache/git/HEAD"
    for named, trap in {
        ".gitattributes": "mkfifo .gitattributes; touch shared.txt",
        "sub/.git/HEAD": "mkdir -p sub/.git; mkfifo sub/.git/HEAD",
        "cache/git/HEAD": nested,
    }.items():
        inside(contained, trap)
        first, second = json.loads(contained.ok("status", "--json"))["streams"]
        assert f"{named} is not a regular file" in first["problem"] and second["phase"] == "planning"
        inside(contained, "rm -rf .gitattributes sub")
    contained.ok("land", "a")
    inside(contained, "mkfifo todo/.gitignore")
    contained.ok("remove", "a", "--force")


def test_a_link_to_the_null_device_blocks_nothing(tmp_path):
    (tmp_path / ".gitignore").symlink_to(os.devnull)
    assert stalls.find_blocker(tmp_path) is None


def test_a_watched_command_gives_all_of_a_large_output(contained):
    write(contained.create() / "large.txt", "0123456789abcde\n" * (1 << 18))
    assert contained.ok("diff", "a").count("+0123456789abcde\n") == 1 << 18


def test_a_fifo_stops_a_rebase_before_it_begins(contained):
    contained.ready_to_land()
    contained.commit({"todo/later.md": ""})
    inside(contained, "mkdir cache; mkfifo cache/.gitattributes")
    assert "cache/.gitattributes is not a regular file" in contained.refused("land", "a")
    assert contained.status()["behind"] == 1 and contained.status()["container"] == "running"


def test_git_is_stopped_even_if_the_cause_cannot_be_found(contained, impatient, monkeypatch):
    """As when the FIFO is deleted once git waits on it."""
    os.mkfifo(contained.create() / "todo/.gitignore")
    monkeypatch.setattr(stalls, "_READ_BY_GIT", set())
    stream = Stream.find("a", contained.root)
    monkeypatch.setattr(stalls, "_LONGEST_SECONDS", 0)
    with pytest.raises(ToolkitError, match="did not finish"):
        changed_paths(stream.git)
    assert not (stream.admin_dir / "index.lock").exists()


@pytest.mark.parametrize("where", ["branch", "gitdir", "worktree", "moved"])
def test_a_filter_is_switched_off_wherever_it_is_set_up(contained, ran, where):
    write(contained.root / ".git/for streams", '[filter "tidy"]\nclean = ./mark\n')
    if where == "branch":
        contained.git("config", "includeIf.onbranch:stream/**.path", "for streams")
        contained.git("config", "includeIf.onbranch:other.path", "absent")
    elif where == "moved":
        contained.git("config", "--global", "filter.tidy.clean", "./mark")
    worktree = contained.create()
    if where == "gitdir":
        contained.git("config", "includeIf.gitdir:worktrees/.path", "for streams")
    elif where == "worktree":
        contained.git("config", "extensions.worktreeConfig", "true")
        git(worktree, "config", "--worktree", "filter.tidy.clean", "./mark")
    elif where == "moved":
        contained.git("config", "filter.tidy.clean", "./mark")
    select_filter(contained, ran)
    contained.ok("status"), contained.cli("diff", "a")
    refusal = contained.cli("commit", "a", "-mx").err
    inside(contained, "true")
    git(worktree, "diff", check=False)
    assert not ran.exists() and "tidy" in refusal


def test_restoring_a_worktree_runs_no_filter_of_the_streams(contained, ran):
    worktree = contained.create()
    select_filter(contained, ran)
    contained.ok("commit", "a", "-mx")
    write(contained.root / ".git/for streams", '[filter "tidy"]\nsmudge = ./mark\n')
    contained.git("config", "includeIf.gitdir:worktrees/.path", "for streams")
    shutil.rmtree(worktree)
    refusal = contained.cli("open", "a").err
    assert not ran.exists() and "tidy" in refusal


def test_the_operators_git_stays_out_until_their_own_settings_were_seen(contained, ran, tmp_path, monkeypatch):
    def as_the_service(*args, **options):
        with monkeypatch.context() as patch:
            patch.setenv("TOOLKIT_GIT_SETTINGS_COPY", str(tmp_path / "never-given"))
            patch.setenv("GIT_CONFIG_GLOBAL", str(services))
            return contained.ok(*args, **options)

    services = shutil.copy(os.environ["GIT_CONFIG_GLOBAL"], tmp_path / "services")
    contained.git("config", "--global", "filter.tidy.clean", "./mark")
    as_the_service("create", "a")
    worktree = contained.worktree()
    select_filter(contained, ran)
    for folder in (worktree, worktree / "todo"):
        done = subprocess.run(["git", "diff"], cwd=folder, capture_output=True, text=True)
        assert "codeless-run" in done.stderr and not ran.exists()
    assert "+two" in as_the_service("diff", "a", cwd=worktree / "todo")
    assert f"Would skip repository {worktree.relative_to(contained.root)}" in contained.git("clean", "-ndx")
    assert "Read-only" in inside(contained, "echo gitdir: x >.git")
    as_the_service("open", "a")
    assert git(worktree, "branch", "--show-current") == "stream/a"
    git(worktree, "diff", check=False)
    assert not ran.exists()


def test_no_merge_or_diff_driver_runs(contained, ran):
    contained.commit({"shared.txt": "1\n2\n3\n"})
    worktree = contained.create()
    script(worktree / "mark", f"touch {ran}")
    write(worktree / ".gitattributes", "shared.txt merge=smart diff=converted\n.gitattributes diff=special\n")
    write(worktree / "shared.txt", "one\n2\n3\n")
    contained.commit({"shared.txt": "1\n2\nthree\n"})
    for key in ("merge.smart.driver", "diff.converted.textconv", "diff.special.command", "diff.external"):
        contained.git("config", key, worktree / "mark")
    contained.ok("commit", "a", "-mx")
    assert "+one" in git(worktree, "show")
    for path in (".gitattributes", "mark"):
        git(worktree, "diff", "HEAD~", "--", path, check=False)
    contained.commit({".gitattributes": (worktree / ".gitattributes").read_text()})
    assert "shared.txt" in contained.refused("land", "a") and not ran.exists()


def test_git_does_not_run_inside_a_nested_repository_that_the_operator_staged(contained, ran):
    worktree = contained.create()
    inside(contained, "git init -q sub; cd sub; touch f; git add f; git -c user.name=a -c user.email=a@b commit -qm in")
    git(worktree, "add", "sub")
    script(worktree / "sub/mark", f"touch {ran}; cat")
    inside(
        contained,
        "cd sub; git config filter.own.clean ./mark; echo '* filter=own' >.gitattributes; touch -t 0101010101 f",
    )
    git(worktree, "status"), contained.ok("diff", "a")
    assert contained.status()["changedFiles"] == ["sub"] and "nested" in contained.refused("commit", "a", "-mx")
    assert not ran.exists()


def test_the_container_is_paused_while_git_commits_and_its_programs_are_not_on_the_path(
    contained, ran, tmp_path, monkeypatch
):
    script(contained.create() / "signer", f"touch {ran}")
    script(tmp_path / "bin/signer", f"cd {contained.root}; {BIN}/codeless status --json >{tmp_path}/seen; exit 1")
    monkeypatch.setenv("PATH", f".:{tmp_path}/bin:{os.environ['PATH']}")
    contained.git("config", "commit.gpgSign", "true"), contained.git("config", "gpg.program", "signer")
    assert "failed to sign" in contained.refused("commit", "a", "-mx") and not ran.exists()
    assert json.loads((tmp_path / "seen").read_text())["streams"][0]["container"] == "paused"
    assert contained.status()["container"] == "running"


def test_a_symlink_that_is_swapped_in_after_the_checks_is_not_followed(tmp_path):
    (tmp_path / "outside").mkdir(), (tmp_path / "worktree").mkdir()
    (tmp_path / "worktree/cache").symlink_to(tmp_path / "outside")
    with pytest.raises(OSError), files.parent_inside(tmp_path / "worktree", "cache/deep/key", create=True):
        pass
    assert os.listdir(tmp_path / "outside") == []
