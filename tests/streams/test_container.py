import json
import os
import pty
import re
import select
import shutil
import socket
import subprocess
import sys
import traceback

import pytest

from tests.streams.repo import Repo, git, inside, script, write
from tests.support import eventually, require, run
from toolkit.sandbox.engine import engine_address
from toolkit.sandbox.workspace_container import PROJECT_LABEL


def containers(docker_client, repo):
    return docker_client.containers.list(all=True, filters={"label": f"{PROJECT_LABEL}={repo.root}/.git"})


def volumes(docker_client, repo):
    return docker_client.volumes.list(filters={"label": f"{PROJECT_LABEL}={repo.root}/.git"})


def test_two_repositories_with_one_slug_and_awkward_names(tmp_path, workspace, docker_client):
    check = ["sh", "-c", "test -e /.dockerenv && git diff --quiet HEAD && test -e 'new file.txt'"]
    names = (".dötfiles, v2", 'other: "one"')
    repos = [Repo(tmp_path / "My Projects" / name, workspace=workspace, check=check) for name in names]
    repos[1].create()
    repos[0].create()
    found = [volumes(docker_client, repo)[0] for repo in repos]
    assert [volume.attrs["Options"]["device"] for volume in found] == [str(repo.worktree()) for repo in repos]
    repos[0].ok("remove", "a")
    repos[0].go_round()
    assert not volumes(docker_client, repos[0]) and not containers(docker_client, repos[0])
    assert inside(repos[1], "git status -sb") == "## stream/a"


def test_the_container_is_locked_down_and_sees_only_its_own(contained, workspace, docker_client, monkeypatch):
    monkeypatch.setenv("LISTED", "yes"), monkeypatch.setenv("API_KEY", "hunter2")
    contained.configure(workspace=workspace | {"env": ["LISTED"], "copy": [".env"]}, install=["cat", ".env"])
    write(contained.root / ".env", "copied in")
    contained.git("remote", "add", "origin", "https://me:hunter2@example.com/x.git")
    assert "\ncopied in\n" in contained.cli("create", "a").err
    write(contained.create("b") / "theirs.txt", "hunter2")
    contained.git("config", "http.extraHeader", "Authorization: hunter2")
    search = (
        f"grep -rs hunter2 {contained.root} /codeless; git config -l | grep hunter2; env | grep -e hunter2 -e LISTED"
    )
    assert inside(contained, search) == "LISTED=yes"
    assert inside(contained, "id -u; grep -e CapBnd -e NoNewPrivs /proc/self/status; ls /sys/class/net").split() == [
        *(str(os.getuid()), "CapBnd:", "0" * 16, "NoNewPrivs:", "1", "lo")
    ]
    attrs = next(found.attrs for found in containers(docker_client, contained) if "-a-" in found.name)
    assert attrs["HostConfig"]["Memory"] == 8 << 30 and attrs["HostConfig"]["PidsLimit"] == 4096
    assert [mount["Destination"] for mount in attrs["Mounts"] if mount["RW"]] == [str(contained.worktree())]
    assert not any("sock" in mount["Source"] for mount in attrs["Mounts"])


def test_git_works_inside_but_moves_no_branch(contained):
    contained.create()
    refs = contained.git("for-each-ref")
    assert "+two" in inside(contained, "echo two >shared.txt; git diff")
    assert inside(contained, "git restore shared.txt; touch new; git add new; git status -s") == "A  new"
    assert "Read-only" in inside(contained, "git commit -m inside")
    assert "Read-only" in inside(contained, "git switch -c other")
    assert "busy" in inside(contained, "rm .git") and "Read-only" in inside(contained, "echo gitdir: x >.git")
    inside(contained, f"git branch -D main; git tag t; rm -rf {contained.root}/.git/objects/*")
    assert contained.git("for-each-ref") == refs and contained.git("fsck") == ""
    contained.ok("commit", "a", "-m", "Outside")
    contained.git("gc", "-q")
    assert inside(contained, "git status -s; git log --format=%s main..") == "Outside"


def test_a_stash_works_inside_and_is_not_thrown_away(contained, workspace, docker_client):
    contained.create()
    assert (
        inside(contained, "echo two >shared.txt; git add . && git reset -q && git stash -q && cat shared.txt") == "one"
    )
    assert "git stash" in contained.refused("remove", "a")
    inside(contained, "git pack-refs --all")
    contained.commit({"later.txt": ""})
    assert "stash@{0}" in inside(contained, "git stash list")
    contained.configure(workspace=workspace | {"pids": 100})
    [container] = containers(docker_client, contained)
    assert f"docker exec {container.name} git stash pop" in contained.refused("open", "a")
    container.exec_run("git stash pop")
    contained.ok("open", "a")
    assert inside(contained, "cat shared.txt; git stash -q") == "two"
    shutil.rmtree(contained.worktree())
    assert "git stash" in contained.refused("remove", "a")
    advice = re.search("Bring it back with `(.*?)`", contained.refused("open", "a"))[1]
    subprocess.run(advice, shell=True, check=True, capture_output=True)
    contained.ok("open", "a")
    assert inside(contained, "cat shared.txt; git stash -q") == "two"
    contained.ok("remove", "a", "--force")


def test_the_host_runs_nothing_that_the_container_wrote(contained, tmp_path):
    """Each setting is one that real projects have. `mark` succeeds only on the host."""
    ran = tmp_path / "ran-on-host"
    worktree = contained.create()
    contained.commit({"later.txt": ""})
    for key, value in {
        "core.hooksPath": ".husky",
        "core.fsmonitor": "./mark",
        "filter.tidy.clean": "./mark",
    }.items():
        contained.git("config", key, value)
    script(worktree / "mark", f'{{ echo "$0" >>{ran}; }} 2>/dev/null; echo "$0" >>cache/hooks; exit 0')
    hooks = "pre-commit commit-msg post-commit post-checkout post-rewrite pre-rebase post-merge post-index-change"
    inside(contained, f"mkdir .husky cache; for h in {hooks} reference-transaction; do cp mark .husky/$h; done")
    inside(contained, "echo 'shared.txt filter=tidy' >.gitattributes; echo two >shared.txt")
    assert "tidy" in contained.refused("commit", "a", "-mx")
    inside(contained, "rm .gitattributes")
    inside(contained, "git init -q sub; cd sub; touch f; cp ../mark .; git config core.fsmonitor ./mark")
    assert "+two" in contained.ok("diff", "a") and "sub/" in contained.status()["changedFiles"]
    assert "nested" in contained.refused("commit", "a", "-mx")
    assert "IMPLEMENTING" in contained.ok("status", cwd=worktree / "sub").upper()
    inside(contained, "cd sub; git add f; git -c core.fsmonitor= -c user.name=a -c user.email=a@b commit -qm in")
    write(worktree / ".gitmodules", '[submodule "s"]\npath = shared.txt\nurl = ./s\nignore = none\n')
    inside(contained, "rm shared.txt; mv sub shared.txt")
    assert "shared.txt: it is a nested" in contained.refused("commit", "a", "-mx")
    git(worktree, "status")
    inside(contained, "rm -rf shared.txt .gitmodules; echo two >shared.txt; : >cache/hooks")
    git(worktree, "status"), git(worktree, "commit", "-qam", "The operator's own git")
    contained.ok("commit", "a", "-mx")
    assert (worktree / "cache/hooks").read_text().split() == [
        ".husky/pre-commit",
        ".husky/commit-msg",
        ".husky/post-commit",
    ]
    contained.ok("land", "a"), contained.ok("open", "a"), contained.ok("remove", "a")
    assert not ran.exists(), ran.read_text()


def test_commit_hooks_run_inside_and_can_refuse_or_edit(contained):
    worktree = contained.create()
    script(
        contained.root / ".git/hooks/pre-commit",
        "test -e /.dockerenv && ! git diff --cached | grep TODO || exit 1; echo tidy >x",
    )
    script(contained.root / ".git/hooks/commit-msg", 'echo "\nTicket: 1" >>"$1"')
    write(worktree / "x", "TODO\n")
    assert "+TODO" in contained.refused("commit", "a", "-m", "Add x")
    write(worktree / "x", "done\n")
    contained.ok("commit", "a", "-m", "Add x")
    assert (
        git(worktree, "log", "-1", "--format=%B") == "Add x\n\nTicket: 1" and git(worktree, "show", "HEAD:x") == "tidy"
    )


def test_the_worktrees_own_config_decides_nothing(contained, tmp_path):
    worktree = contained.create()
    contained.git("branch", "release")
    release = contained.head()
    own = {key: value for key, value in contained.config.items() if key != "workspace"}
    own |= {
        "integrationBranch": "release",
        "install": ["test", "-d", "/codeless"],
        "check": ["test", "-d", "/codeless"],
    }
    write(worktree / ".codeless/config.json", json.dumps(own))
    contained.ok("open", "a", cwd=worktree), contained.ok("create", "b", cwd=worktree)
    assert contained.status("b")["container"] == "running"
    contained.ok("commit", "a", "-mx", cwd=worktree), contained.ok("land", "a", cwd=worktree)
    assert contained.head("release") == release != contained.head("main")


def test_only_open_adopts_a_committed_change_and_shows_it(contained, workspace, monkeypatch):
    monkeypatch.setenv("TOKEN", "granted")
    contained.create()
    wider = workspace | {"env": ["TOKEN"]}
    write(contained.root / ".codeless/config.json", json.dumps(contained.config | {"workspace": wider}))
    assert "uncommitted" in contained.refused("create", "b") and "uncommitted" in contained.refused("open", "a")
    contained.configure(workspace=wider)
    assert inside(contained, "echo $TOKEN") == ""
    assert 'workspace.env: [] -> ["TOKEN"]' in contained.cli("open", "a").err
    assert inside(contained, "echo $TOKEN") == "granted"
    contained.configure(workspace=None)
    assert "keeps its container" in contained.cli("open", "a").err and contained.status()["container"] == "running"


def test_symlinks_lead_the_host_nowhere(contained, workspace, tmp_path):
    write(contained.root / "cache/key", "secret")
    contained.configure(workspace=workspace | {"copy": ["cache/key"]})
    contained.create()
    write(tmp_path / "outside/keep", "host only")
    inside(contained, f"rm -r cache; ln -s {tmp_path}/outside cache")
    contained.refused("open", "a")
    inside(contained, f"ln -sf {tmp_path}/outside/keep todo/a.md")
    assert "symlink leads out" in contained.refused("open", "a") and "host only" not in contained.ok("diff", "a")
    inside(contained, "rm todo/a.md; mkfifo todo/a.md")
    assert "not a regular file" in contained.refused("open", "a")
    contained.ok("remove", "a", "--force")
    assert os.listdir(tmp_path / "outside") == ["keep"]


def test_the_container_is_brought_back_whatever_became_of_it(contained, docker_client):
    contained.ready_to_land()
    for mishap in ("pause", "kill", "remove"):
        found = containers(docker_client, contained)[0]
        found.remove(force=True) if mishap == "remove" else getattr(found, mishap)()
        eventually(lambda: contained.status()["container"] != "running")
        assert inside(contained, "git status -s; cat a.txt") == "new"
    shutil.rmtree(contained.worktree())
    contained.ok("open", "a")
    assert inside(contained, "git status -s; cat a.txt") == "new"


def test_a_conflict_is_seen_and_resolved_inside(contained):
    contained.ready_to_land(files={"shared.txt": "stream\n"})
    contained.commit({"shared.txt": "main\n"})
    contained.refused("land", "a")
    assert inside(contained, "git status -s; echo both >shared.txt") == "UU shared.txt"
    contained.ok("land", "a")
    assert (contained.root / "shared.txt").read_text() == "both\n"


def test_a_killed_landing_takes_its_check_with_it(contained):
    contained.configure(check=["sh", "-c", "echo begun; sleep 4321"])
    contained.ready_to_land()
    landing = contained.spawn("land", "a")
    assert "begun\n" in iter(landing.stdout.readline, "")
    landing.kill(), landing.communicate()
    eventually(lambda: not inside(contained, "grep -ls '432[1]' /proc/[0-9]*/cmdline"))


def test_run_passes_input_output_the_exit_code_and_a_terminal(contained):
    contained.create()
    text = "é" * 300_000
    done = run("codeless", "run", "a", "--", "sh", "-c", "cat; echo err >&2; exit 7", cwd=contained.root, input=text)
    assert (done.returncode, done.stdout == text, done.stderr) == (7, True, "err\n")
    sleeper = contained.spawn("run", "a", "--", "sh", "-c", "echo begun; sleep 4321")
    assert sleeper.stdout.readline() == "begun\n"
    sleeper.terminate(), sleeper.communicate()
    eventually(lambda: not inside(contained, "grep -ls '432[1]' /proc/[0-9]*/cmdline"))
    assert len(run("codeless", "run", "a", "--", "ls", "/dev/shm", cwd=contained.root).stdout.split()) == 1
    ours, theirs = pty.openpty()
    shell = contained.spawn("shell", "a", stdin=theirs, stdout=theirs)
    os.write(ours, b"test -t 0 && test -d /codeless && exit 5\n")
    assert shell.wait(60) == 5
    os.close(ours), os.close(theirs)


def test_images_are_built_from_committed_files_or_the_default(contained, base_image, docker_client, monkeypatch):
    monkeypatch.setenv("TOOLKIT_WORKSPACE_BASE_IMAGE", base_image)
    contained.configure(workspace={})
    contained.create("b")
    assert inside(contained, "git status -sb", "b") == "## stream/b"
    contained.commit({"env/Dockerfile": f"FROM {base_image}\nCOPY note /note\n", "env/note": "committed"})
    contained.configure(workspace={"dockerfile": "env/Dockerfile"})
    write(contained.root / "env/note", "uncommitted")
    write(contained.create() / "env/note", "from inside")
    contained.ok("open", "a")
    assert inside(contained, "cat /note") == "committed"


def test_submodules_and_a_remote_engine_are_refused_before_anything_is_made(contained, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("DOCKER_HOST", "tcp://127.0.0.1:1")
        assert "may be remote" in contained.refused("create", "a")
        patch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
        assert "Cannot reach" in contained.refused("create", "a")
    contained.git("submodule", "add", "-q", Repo(tmp_path / "library").root, "lib")
    contained.commit({})
    assert "lib is a submodule" in contained.refused("create", "a")
    assert contained.git("branch", "--list", "stream/*") == ""


def test_a_foreign_volume_of_the_same_name_is_neither_used_nor_removed(contained, docker_client):
    contained.create()
    volume = volumes(docker_client, contained)[0]
    contained.ok("remove", "a")
    docker_client.volumes.create(volume.name, labels=volume.attrs["Labels"])
    assert "is not backed by" in contained.refused("create", "a")
    assert not contained.worktree().exists() and contained.git("branch", "--list", "stream/*") == ""
    assert volumes(docker_client, contained)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_host_user_owns_and_can_remove_what_the_container_wrote(workspace, private_folders):
    """Root can delete anything, so when the tests run as root a child becomes an ordinary user first."""
    contained = Repo(private_folders / "project", workspace=workspace)  # pytest's own folders are closed to that user.

    def live():
        contained.create()
        assert inside(contained, "mkdir -p cache/deep && touch cache/deep/file ~/x x && chmod -R a-w cache") == ""
        assert inside(contained, "id -u; git add x; git status -s") == f"{os.getuid()}\nA  x"
        assert (contained.worktree() / "cache/deep/file").stat().st_uid == os.getuid() != 0
        contained.ok("commit", "a", "-mx"), contained.ok("land", "a"), contained.ok("remove", "a")

    if os.getuid():
        live()
    else:
        contained.go_round("b")  # Imports all that is needed, since Python itself may be where only root can read.
        as_ordinary_user(live, private_folders)
    assert not contained.worktree().exists() and (contained.root / "x").exists()


def as_ordinary_user(work, home, uid=12345):
    subprocess.run(["chown", "-R", f"{uid}:{uid}", home], check=True)
    if child := os.fork():
        assert os.waitpid(child, 0)[1] == 0
        return
    try:
        os.environ["HOME"] = str(home)
        os.setgroups([os.stat(engine_address().removeprefix("unix://")).st_gid])
        os.setgid(uid), os.setuid(uid)
        work()
        os._exit(0)
    finally:
        traceback.print_exc()
        os._exit(1)


def test_lfs_files_are_populated_and_land_as_pointers(contained):
    require(shutil.which("git-lfs"), "Git LFS")
    contained.git("lfs", "install", "--local")
    contained.commit({".gitattributes": "*.bin filter=lfs -text\n", "big.bin": "large"})
    contained.create()
    assert inside(contained, "cat big.bin; printf larger >big.bin") == "large"
    contained.ok("commit", "a", "-mx"), contained.ok("land", "a")
    assert (contained.root / "big.bin").read_text() == "larger" and "oid sha256" in contained.git(
        "show", "HEAD:big.bin"
    )


def test_a_streams_lfsconfig_sends_the_host_to_no_server(contained):
    require(shutil.which("git-lfs"), "Git LFS")
    contained.git("lfs", "install", "--local")
    contained.commit({".gitattributes": "*.bin filter=lfs -text\n"})
    worktree = contained.create()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 5\n"
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        write(worktree / ".lfsconfig", f'[lfs]\nurl = {url}\n[remote "origin"]\nlfsurl = {url}\n')
        write(worktree / "absent.bin", pointer)
        contained.git("config", "lfs.activitytimeout", "1"), contained.git("config", "lfs.transfer.maxretries", "1")
        contained.ok("commit", "a", "-mx")
        (worktree / "absent.bin").unlink()
        git(worktree, "restore", "absent.bin", check=False)
        assert select.select([server], [], [], 0)[0] == []


def test_gits_helpers_are_not_looked_for_in_the_worktree(contained, tmp_path, monkeypatch):
    worktree, ran = contained.create(), tmp_path / "ran-on-host"
    script(worktree / "tools/mark", f"touch {ran}; exit 1")
    write(worktree / "sitecustomize.py", f"open('{ran}', 'w')")
    contained.git("config", "commit.gpgSign", "true"), contained.git("config", "gpg.program", tmp_path / "signer")
    with monkeypatch.context() as patch:
        patch.setenv("PYTHONPATH", "/lib:")  # What `export PYTHONPATH=/lib:$PYTHONPATH` usually gives.
        script(tmp_path / "signer", f"{sys.executable} -c pass; exit 1")
        assert "failed to sign" in contained.refused("commit", "a", "-mx")
    for key, value in {
        "gpg.format": "ssh",
        "gpg.ssh.defaultKeyCommand": "sh tools/mark",
        "core.sshCommand": "sh tools/mark",
        "core.askPass": "tools/mark",
        "credential.helper": "!sh tools/mark",
    }.items():
        contained.git("config", key, value)
    contained.git("config", "--add", "credential.helper", "!true")  # Git asks each in turn.
    contained.refused("commit", "a", "-mx")
    git(worktree, "ls-remote", "localhost:x", check=False)
    asking = {"input": b"url=https://localhost\n", "env": os.environ | {"GIT_TERMINAL_PROMPT": "0"}}
    assert subprocess.run(["git", "credential", "fill"], cwd=worktree, capture_output=True, **asking).returncode
    assert not ran.exists()
