"""Notices when the host's git waits for ever on something that a container made.

Git opens the files that steer it without looking at their kind, so a FIFO in the place of one blocks it.
"""

import contextlib
import os
import stat
import time
from collections.abc import Iterator
from pathlib import Path

from toolkit.errors import ToolkitError
from toolkit.streams import files

_READ_BY_GIT = {".gitattributes", ".gitignore", ".gitmodules", ".lfsconfig", ".mailmap"}
_LONGEST_SECONDS = 120


class Watch:
    """Called now and then while one git command reads `worktree`. True means "stop it", and `error` says why."""

    def __init__(self, worktree: Path) -> None:
        self._worktree = worktree
        self._began: float | None = None
        self._next_search = 0.0
        self.error: ToolkitError | None = None

    def __call__(self) -> bool:
        self._began = self._began or time.monotonic()
        waited = time.monotonic() - self._began
        if waited >= self._next_search:  # A search costs about as much as git's own work, so they grow rarer.
            self._next_search = 2 * waited
            self.error = self.error or find_blocker(self._worktree)
        if waited >= _LONGEST_SECONDS:  # A FIFO still blocks git after it has been deleted.
            self.error = self.error or ToolkitError(
                f"Git did not finish reading {self._worktree} in {_LONGEST_SECONDS} seconds",
                "",
                "Stop whatever runs in the stream's container, then try again.",
            )
        return self.error is not None


def find_blocker(worktree: Path) -> ToolkitError | None:
    for path in _steering_files(worktree):
        with contextlib.suppress(OSError):
            mode = os.stat(path).st_mode
            if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode) or os.path.samefile(path, os.devnull)):
                why = f"{path} is not a regular file, and git would wait on it for ever"
                return ToolkitError(f"Cannot use the worktree {worktree.name}", why, "Delete it, then try again.")
    return None


def _steering_files(worktree: Path) -> Iterator[str]:
    folders = [str(worktree)]
    while folders:
        folder = folders.pop()
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.name in _READ_BY_GIT:
                    yield entry.path
                if entry.name == ".git":
                    yield from _repository_files(Path(entry.path))
                elif entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)


def _repository_files(dot_git: Path) -> Iterator[str]:
    """What git opens to tell whether a folder is a repository, and at which commit."""
    with contextlib.suppress(OSError, ValueError, ToolkitError):
        folder = files.pointer_target(dot_git) if os.path.isfile(dot_git) else dot_git
        yield from (str(folder / name) for name in ("HEAD", "commondir", "config", "packed-refs"))
