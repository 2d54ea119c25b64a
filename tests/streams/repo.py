"""A real repository that is set up for streams, and the `codeless` program run against it."""

import contextlib
import io
import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tests.support import BIN
from toolkit.cli.main import main
from toolkit.streams.runner import runner_for
from toolkit.streams.stream import Stream

ROLE = {"provider": "mock", "model": "thinker", "thinking": "high"}
CONFIG = {
    "integrationBranch": "main",
    "directions": "todo",
    "prompts": ".codeless/prompts",
    "install": ["true"],
    "check": ["true"],
    "planner": ROLE,
    "implementer": ROLE,
}
SLUGS = "abcdefgh"


def proposal(title="Add a file"):
    return f"# {title}\n\n## Why\nw\n\n## Change\nc\n\n## Acceptance\na\n\n## Decisions\nd\n"


def git(folder, *args, check=True):
    done = subprocess.run(["git", *map(str, args)], cwd=folder, capture_output=True, text=True)
    assert not check or done.returncode == 0, done.stderr
    return done.stdout.strip()


def write(path, text, executable=False):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    if executable:
        path.chmod(0o755)


def script(path, body):
    write(path, f"#!/bin/sh\n{body}\n", executable=True)


def inside(repo, command, slug="a"):
    lines = []
    runner_for(Stream.find(slug, repo.root), lines.append).run(["sh", "-c", f"exec 2>&1; {command}"])
    return "\n".join(lines)


@dataclass
class Outcome:
    code: int
    out: str
    err: str


class Repo:
    def __init__(self, root, **config):
        self.root = Path(root)
        self.state = self.root / ".codeless/state"
        self.config = CONFIG | config
        self.root.mkdir(parents=True)
        self.git("init", "-q", "--template=", "-b", self.config["integrationBranch"])
        for name in ("change", "implement", "review", "commit"):
            write(self.root / f".codeless/prompts/{name}.md", f"{name} $1\n")
        for slug in SLUGS:
            write(self.root / f"todo/{slug}.md", "# Direction\n")
        write(self.root / ".codeless/config.json", json.dumps(self.config))
        self.commit({".gitignore": "/.codeless/state/\n.env\ncache/\n", "shared.txt": "one\n"})

    def git(self, *args, **options):
        return git(self.root, *args, **options)

    def head(self, revision="HEAD"):
        return self.git("rev-parse", revision)

    def commit(self, files, folder=None):
        folder = folder or self.root
        for name, text in files.items():
            write(folder / name, text)
        git(folder, "add", "-A")
        git(folder, "commit", "-qm", "Change files")
        return git(folder, "rev-parse", "HEAD")

    def configure(self, **changes):
        self.config = {key: value for key, value in (self.config | changes).items() if value is not None}
        self.commit({".codeless/config.json": json.dumps(self.config)})

    def worktree(self, slug="a"):
        return self.state / "worktree" / slug

    def documents(self, slug="a"):
        return self.state / "stream" / slug

    def journal(self, slug="a"):
        return (self.documents(slug) / "planner.md").read_text()

    @property
    def lock(self):
        return self.state / ".land-lock"

    def cli(self, *args, cwd=None):
        """In this process, which saves starting Python."""
        out, err = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True) for _ in range(2))
        with contextlib.chdir(cwd or self.root), contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            code = main("codeless", list(map(str, args)))
        return Outcome(code, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())

    def ok(self, *args, **options):
        done = self.cli(*args, **options)
        assert done.code == 0, done.err
        return done.out

    def refused(self, *args, **options):
        done = self.cli(*args, **options)
        assert done.code == 1 and "codeless: " in done.err, done
        return done.err

    def spawn(self, *args, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen([BIN / "codeless", *args], cwd=self.root, text=True, **pipes | options)

    def create(self, slug="a"):
        self.ok("create", slug)
        return self.worktree(slug)

    def ready_to_land(self, slug="a", files=None):
        return self.commit(files or {f"{slug}.txt": "new\n"}, self.create(slug))

    def approve(self, slug="a", title="Add a file"):
        write(self.documents(slug) / "change.md", proposal(title))
        return json.loads(self.ok("approve", f"{slug}-planner", cwd=self.worktree(slug)))

    def status(self, slug="a"):
        return {row["slug"]: row for row in json.loads(self.ok("status", "--json"))["streams"]}[slug]

    def go_round(self, slug="a"):
        """One whole life: create, approve, commit, land, next, remove."""
        worktree = self.create(slug)
        change = self.approve(slug)
        write(worktree / "new file.txt", "new\n")
        assert "+new" in self.ok("diff", slug)
        self.ok("commit", slug, "-m", "Add a file")
        landed = self.ok("land", slug).split()[-1]
        assert landed == self.head() and (self.root / "new file.txt").read_text() == "new\n"
        started = json.loads(self.ok("next", change["changePath"], landed, cwd=worktree))
        assert started["prompt"] == f'/change "{self.documents(slug)}" "{worktree}/todo/{slug}.md"'
        self.ok("remove", slug)
        assert not worktree.exists() and landed in self.journal(slug)


class Gate:
    """A command that waits, once it has been reached, until the test opens it."""

    def __init__(self, folder):
        self.reached, self.opened = folder / "reached", folder / "opened"
        self.argv = ["sh", "-c", ': >"$0"; until [ -e "$1" ] || [ ! -e "$0" ]; do sleep 0.02; done']
        self.argv += [str(self.reached), str(self.opened)]

    def open(self):
        self.opened.touch()
