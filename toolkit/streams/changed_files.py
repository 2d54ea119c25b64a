"""What differs from HEAD in a checkout, whatever the user's settings would hide."""

import os
from collections.abc import Sequence
from pathlib import Path

from toolkit.errors import ToolkitError
from toolkit.streams.git import Git

# The number of fields before the path, in each kind of entry of `status --porcelain=v2`.
_FIELDS = {"1": 8, "u": 10, "?": 1}


def status_arguments(git: Git) -> list[str]:
    # To see whether a submodule is dirty, git runs inside it, under settings that a container may have written.
    submodules = "dirty" if git.untrusted else "none"
    return [
        "status",
        "--porcelain=v2",
        "-z",
        "--no-renames",
        "--untracked-files=all",
        f"--ignore-submodules={submodules}",
    ]


def parse_paths(output: bytes) -> list[str]:
    entries = os.fsdecode(output).split("\0")
    return [entry.split(" ", _FIELDS[entry[0]])[-1] for entry in entries if entry[:1] in _FIELDS]


def changed_paths(git: Git) -> list[str]:
    return parse_paths(git.output(*status_arguments(git)))


def require_clean(git: Git, what: str, next_step: str) -> None:
    if paths := changed_paths(git):
        raise ToolkitError(what, f"{git.folder} has uncommitted changes ({listed(paths)})", next_step)


def stage_everything(git: Git) -> None:
    """Stages every change. A container must be frozen meanwhile, so that nothing appears after the checks."""
    entries = git.fields("ls-files", "--stage", "-z")
    links = {entry.partition("\t")[2] for entry in entries if entry.startswith("160000")}
    # A repository can also take the place of a tracked file. Once it is staged, git runs inside it, under its settings.
    suspects = {*changed_paths(git), *links} if git.untrusted else {*changed_paths(git)} - links
    if nested := sorted(path for path in suspects if _is_repository(git.folder / path)):
        raise ToolkitError(
            f"Cannot commit {listed(nested)}",
            "it is a nested git repository, whose files git would leave out",
            "Delete its .git, or add it to .gitignore.",
        )
    git("add", "--all")


def _is_repository(path: Path) -> bool:
    return os.path.lexists(path / ".git") and not path.is_symlink()


def listed(paths: Sequence[str]) -> str:
    return ", ".join(paths[:5]) + (f" and {len(paths) - 5} more" if len(paths) > 5 else "")
