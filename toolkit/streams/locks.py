"""Locks that say "a command is running now". The kernel drops them with their holder, so they are never stale."""

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator
from pathlib import Path

from toolkit.errors import ToolkitError

# Long enough for the last git child of a killed command to finish; far too short to be a queue.
_GRACE_SECONDS = 0.5
_held: set[int] = set()


@contextlib.contextmanager
def hold(path: Path, refusal: ToolkitError | None = None) -> Iterator[None]:
    """Holds the lock at `path`. If another process has it, raises `refusal`, or without one waits."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        deadline = time.monotonic() + _GRACE_SECONDS
        while refusal and not _take(descriptor, fcntl.LOCK_EX):
            if time.monotonic() > deadline:
                raise refusal
            time.sleep(0.02)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        _held.add(descriptor)
        yield
    finally:
        _held.discard(descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # Closing is not enough: a hook's daemon may have inherited it.
        os.close(descriptor)


def is_held(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return not _take(file.fileno(), fcntl.LOCK_SH)
    except FileNotFoundError:
        return False


def held() -> set[int]:
    """The descriptors of the locks that this process holds."""
    return set(_held)


def _take(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
