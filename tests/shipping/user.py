"""Someone who is not root, may use the engine, and has nothing of ours in their environment."""

import json
import os
import subprocess

UID, GID = 54321, 54322


class User:
    def __init__(self, home):
        self.home = home
        home.mkdir()
        self.own(home)
        self.engine_socket = os.environ["DOCKER_HOST"].removeprefix("unix://")
        self.env = {"PATH": "/usr/bin:/bin", "HOME": str(home), "DOCKER_HOST": os.environ["DOCKER_HOST"]}
        self.env["XDG_RUNTIME_DIR"] = str(home)
        self.identity = {"user": UID, "group": GID, "extra_groups": [os.stat(self.engine_socket).st_gid]}
        self.cwd = home
        self.run("git", "config", "--global", "user.name", "Test O'User")
        self.run("git", "config", "--global", "user.email", "test@example.com")

    def own(self, path):
        subprocess.run(["chown", "-R", f"{UID}:{GID}", path], check=True)

    def start(self, *argv, **env):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        env = self.env | {"PWD": str(self.cwd)} | env
        return subprocess.Popen(argv, cwd=self.cwd, env=env, text=True, **pipes, **self.identity)

    def attempt(self, *argv, **env):
        process = self.start(*argv, **env)
        out, err = process.communicate()
        assert "Traceback (most recent call last)" not in err, err
        return subprocess.CompletedProcess(argv, process.returncode, out, err)

    def run(self, *argv, **env):
        done = self.attempt(*argv, **env)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def commit_all(self):
        self.run("git", "init", "-q", "-b", "main")
        self.run("git", "add", "-A")
        self.run("git", "commit", "-qm", "Add files")

    def enter_new_project(self):
        self.run("mkdir", "-m", "700", "My Project, é")
        self.cwd = self.home / "My Project, é"
        self.run("sh", "-c", "echo hello > note.txt")
        self.commit_all()
        return self.cwd

    def finish_init(self, **workspace):
        """What follows `codeless init`, where no image can be pulled."""
        config = self.cwd / ".codeless/config.json"
        changes = {"check": ["test", "-f", "made.txt"], "workspace": {"network": False, **workspace}}
        config.write_text(json.dumps(json.loads(config.read_text()) | changes))
        self.commit_all()

    def files_of_others(self):
        return [path for path in self.cwd.rglob("*") if (path.lstat().st_uid, path.lstat().st_gid) != (UID, GID)]
