"""The one git runner."""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from toolkit.errors import ToolkitError
from toolkit.streams import process, stalls

# Users' settings that would make a command touch more than it was asked to, or leave work running behind it.
_SETTINGS = {
    "gc.auto": "0",
    "maintenance.auto": "false",
    "merge.autoStash": "false",
    "rebase.autoSquash": "false",
    "rebase.autoStash": "false",
    "rebase.updateRefs": "false",
    "submodule.recurse": "false",
}
_SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "PYTHONPATH", "NODE_PATH", "PERL5LIB", "RUBYLIB")
# These look at a worktree's files while its container runs, and are safe to stop. Commands that write the files or a
# commit run only while it is frozen, and was found to hold nothing that blocks git.
_WATCHED = {"check-ignore", "diff", "diff-index", "diff-tree", "ls-files", "status", "update-index"}
_BATCH_MARK = b"\0\0exit "
# SIGTERM ends only the command that is running. Stderr gets nothing but a newline for each one that has ended.
_BATCH_PRELUDE = r"""exec 3>&2 2>/dev/null; trap 'kill $!' TERM; trap 'kill $!; exit' INT
run() { "$@" </dev/null & wait $!; code=$?; wait; printf '\0\0exit %03d' $code; echo >&3; }
"""


@dataclass(frozen=True)
class Git:
    """Git in `folder`. With `git_dir`, the folder's own `.git` is never consulted."""

    folder: Path
    git_dir: Path | None = None
    settings: Mapping[str, str] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    untrusted: bool = False
    """Whether a container writes the files in `folder`."""

    def with_settings(self, settings: Mapping[str, str]) -> "Git":
        return replace(self, settings={**self.settings, **settings})

    def with_env(self, **env: str) -> "Git":
        return replace(self, env={**self.env, **env})

    def argv(self, *args: str) -> list[str]:
        argv = ["git", "--no-pager", "-C", str(self.folder)]
        if self.git_dir:
            argv.append(f"--git-dir={self.git_dir}")
            if self.git_dir != self.folder:
                argv.append(f"--work-tree={self.folder}")
        for key, value in {**_SETTINGS, **self.settings}.items():
            argv += ["-c", f"{key}={value}"]
        return [*argv, *args]

    def attempt(self, *args: str, stdin: bytes = b"", shield: bool = False) -> process.Finished:
        watch = stalls.Watch(self.folder)
        stuck = (lambda _: watch()) if self.untrusted and args[0] in _WATCHED else None
        done = process.capture(self.argv(*args), Path("/"), _environment() | dict(self.env), stdin, shield, stuck)
        if done.code and watch.error:
            raise watch.error
        return done

    def output(self, *args: str, stdin: bytes = b"", shield: bool = False) -> bytes:
        done = self.attempt(*args, stdin=stdin, shield=shield)
        if done.code:
            raise failure(f"`git {args[0]}` failed in {self.folder}", done)
        return done.stdout

    def __call__(self, *args: str, stdin: bytes = b"", shield: bool = False) -> str:
        return os.fsdecode(self.output(*args, stdin=stdin, shield=shield)).removesuffix("\n")

    def fields(self, *args: str) -> list[str]:
        """The output of a command that was given `-z`."""
        return os.fsdecode(self.output(*args)).split("\0")[:-1]

    def commit_id(self, revision: str) -> str | None:
        done = self.attempt("rev-parse", "--quiet", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        return None if done.code else done.stdout.decode().strip()

    def is_ancestor(self, ancestor: str, descendant: str) -> bool:
        return self.attempt("merge-base", "--is-ancestor", ancestor, descendant).code == 0

    def count(self, base: str, tip: str) -> int:
        """How many commits of `tip` are not in `base`."""
        return int(self("rev-list", "--count", f"{base}..{tip}", "--"))


def failure(what: str, done: process.Finished, next_step: str = "") -> ToolkitError:
    """An error in git's own words, without its hints: they name commands that would bypass ours."""
    lines = (done.stderr.strip() or done.stdout.strip()).decode(errors="replace").splitlines()
    said = "\n".join(line for line in lines if line.strip() and not line.startswith("hint:"))
    return ToolkitError(what, said or f"git exited with status {done.code}", next_step)


def run_batch(commands: Sequence[tuple[Git, Sequence[str]]]) -> list[bytes | None]:
    """Runs read-only commands in turn from one shell, which forks far faster than Python.

    Gives each one's output, or `None` if it failed. They take no lock, so they cannot disturb a running command.
    """
    watches = [stalls.Watch(git.folder) for git, _ in commands]

    def stuck(progress: bytes) -> bool:
        current = len(progress)
        return current < len(commands) and commands[current][0].untrusted and watches[current]()

    script = _BATCH_PRELUDE + "".join(f"run {shlex.join(git.argv(*args))}\n" for git, args in commands)
    env = _environment() | {"GIT_OPTIONAL_LOCKS": "0"}
    rest = process.capture(["sh"], Path("/"), env, os.fsencode(script), False, stuck).stdout
    parts = (b"000" + rest).split(_BATCH_MARK) + [b""] * len(commands)  # The shell itself may have been killed.
    return [parts[index][3:] if parts[index + 1][:3] == b"000" else None for index in range(len(commands))]


def _environment() -> dict[str, str]:
    env = process.host_environment()
    # Git starts its helpers inside the worktree, where a relative or empty entry would find a stream's own files.
    for name in _SEARCH_PATHS:
        if entries := [entry for entry in env.pop(name, "").split(os.pathsep) if os.path.isabs(entry)]:
            env[name] = os.pathsep.join(entries)
    return env | {"GIT_EDITOR": "true"}
