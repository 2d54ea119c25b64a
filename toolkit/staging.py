"""Writes a file beside its place, so that a kill leaves the old file or the new one, and no litter for long."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

_STAGED = re.compile(r"\.toolkit-(?P<pid>[0-9]{1,7})-[0-9a-f]{8}\.tmp")


@contextlib.contextmanager
def staged(path: Path, *content: bytes, private: bool = False) -> Iterator[Path]:
    """A whole file on disk, for the caller to rename or link to `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned(path.parent)
    temporary = path.with_name(f".toolkit-{os.getpid()}-{os.urandom(4).hex()}.tmp")
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if private else 0o666), "wb") as file:
            file.writelines(content)
            file.flush()
            os.fsync(file.fileno())
        yield temporary
    finally:
        temporary.unlink(missing_ok=True)


def _remove_abandoned(folder: Path) -> None:
    """Deletes what writers that were killed had staged there."""
    for found in filter(None, map(_STAGED.fullmatch, os.listdir(folder))):
        with contextlib.suppress(OSError):
            try:
                os.kill(int(found["pid"]), 0)
            except ProcessLookupError:
                (folder / found[0]).unlink()
