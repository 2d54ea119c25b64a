"""Finds the repository, its checkouts and the state that they share."""

import os
import re
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from toolkit.errors import ToolkitError
from toolkit.streams import files, git_guard, locks
from toolkit.streams.git import Git, failure
from toolkit.streams.git_config import Entry, read_entries
from toolkit.streams.record import read_record

SLUG = re.compile(r"[a-z][a-z0-9-]{0,23}")
STATE_PATH = ".codeless/state"


@dataclass
class Project:
    checkout: Path
    """The checkout that the command was run in."""
    common_dir: Path
    _guards: dict[Path, dict[str, str]] = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def discover(cls, start: str | Path | None = None) -> "Project":
        folder = Path(os.path.realpath(start or os.getcwd()))
        git = _enclosing_contained_worktree(folder) or Git(folder)
        done = git.attempt("rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir")
        if done.code:
            raise failure(f"{folder} is not in a git checkout", done, "Run this inside your project.")
        paths = [Path(os.path.realpath(os.fsdecode(line))) for line in done.stdout.splitlines()]
        if len(paths) != 2:
            raise ToolkitError(f"Cannot use {str(folder)!r}", "the repository's path has a line break", "Rename it.")
        return cls(paths[0], paths[1])

    @cached_property
    def git(self) -> Git:
        """For refs, objects and settings: it has no worktree."""
        return Git(self.common_dir, self.common_dir)

    @cached_property
    def _git_entries(self) -> list[Entry]:
        return read_entries(self.git)

    @cached_property
    def git_settings(self) -> dict[str, str]:
        return {key: value for _, key, value in self._git_entries}

    def guard(self, git: Git) -> dict[str, str]:
        """The settings that keep `git` from running what a container wrote."""
        if not git_guard.differs_by_worktree(self._git_entries):
            git = self.git  # It saves `status` a command for each stream.
        if git.folder not in self._guards:
            entries = self._git_entries if git is self.git else read_entries(git)
            self._guards[git.folder] = git_guard.guard_settings(git, entries, self.primary)
        return self._guards[git.folder]

    @property
    def primary(self) -> Path:
        """The first checkout; in a bare layout, the bare folder."""
        return self.common_dir.parent if self.common_dir.name == ".git" else self.common_dir

    @cached_property
    def state(self) -> Path:
        configured = self.git_settings.get("codeless.workspaceroot")
        if configured is not None and not os.path.isabs(configured):
            raise ToolkitError(
                f"Cannot use codeless.workspaceRoot {configured!r}",
                "it is not an absolute path",
                "Set it with `git config --local codeless.workspaceRoot /absolute/path`.",
            )
        return Path(os.path.realpath(configured or self.primary / STATE_PATH))

    @property
    def private_dir(self) -> Path:
        """Our own records and locks. They are in the git folder, which no container writes and `git clean` spares."""
        return self.common_dir / "codeless"

    @cached_property
    def integration_branch(self) -> str:
        """What the invoking checkout says, unless a container could have written that."""
        if self.checkout.parent == self.state / "worktree":
            record = read_record(self.private_dir / self.checkout.name)
            if record and record.workspace is not None:
                return record.integration_branch
        from toolkit.streams.config import load_config  # pydantic is slow to import, and `status` needs none of it.

        return load_config(self.checkout).integration_branch

    def make_state(self) -> None:
        self.state.mkdir(parents=True, exist_ok=True)
        if self.state == self.primary / STATE_PATH:
            files.create(self.state / ".gitignore", "*\n")

    def worktrees_locked(self) -> AbstractContextManager[None]:
        """Git fails to list worktrees while another git is half-way through adding one."""
        return locks.hold(self.private_dir / "worktrees.lock")

    def checkouts_of(self, branch: str) -> list[Path]:
        """Every registered checkout that has `branch`, even one whose folder is gone."""
        with self.worktrees_locked():
            blocks = [block.split("\n") for block in self.git("worktree", "list", "--porcelain").split("\n\n")]
        found = [Path(lines[0].removeprefix("worktree ")) for lines in blocks if f"branch refs/heads/{branch}" in lines]
        return [Path(os.path.realpath(path)) for path in found]

    def branch_commit(self, branch: str) -> str:
        commit = self.git.commit_id(f"refs/heads/{branch}")
        if commit is None:
            raise ToolkitError(f"The branch {branch} does not exist", "", "Create it, or correct `integrationBranch`.")
        return commit

    def integration_checkout(self, branch: str) -> Path:
        for path in self.checkouts_of(branch):
            if (path / ".git").exists():
                return path
        raise ToolkitError(
            f"The integration branch {branch} is not checked out anywhere",
            "",
            f"Switch a checkout to it, or run `git worktree add FOLDER {branch}`.",
        )

    @cached_property
    def admin_dirs(self) -> dict[Path, Path]:
        """Each linked worktree's folder under `.git/worktrees`, by git's records rather than its own `.git` file."""
        found = {}
        for pointer in self.common_dir.glob("worktrees/*/gitdir"):
            try:
                target = os.fsdecode(pointer.read_bytes()).removesuffix("\n")
            except FileNotFoundError:
                continue
            found[Path(os.path.realpath((pointer.parent / target).parent))] = pointer.parent
        return found

    def forget_worktrees(self) -> None:
        self.__dict__.pop("admin_dirs", None)
        self._guards.clear()


def _enclosing_contained_worktree(folder: Path) -> Git | None:
    """The outermost one. A container can make a repository below it, with any settings and config that it likes."""
    for candidate in reversed([folder, *folder.parents]):
        if candidate.parent.name == "worktree" and (candidate / ".git").is_file():
            target = files.pointer_target(candidate / ".git")
            admin = target.parent if target.name == git_guard.CLOSED_DIR else target
            if (admin / git_guard.GUARD_FILE).exists():
                return Git(candidate, admin)
    return None
