"""`.land-lock`: which stream is landing, and onto which commit. It outlives a failure, so that the owner can retry."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from toolkit.errors import ToolkitError
from toolkit.streams import files, locks
from toolkit.streams.project import SLUG, Project


@dataclass(frozen=True)
class LandLock:
    owner: str | None
    base: str | None
    checked: str | None = None
    """The commit that passed the check, once the fast-forward may have begun."""

    def __str__(self) -> str:
        return f"owner {self.owner or 'unknown'}, base {self.base or 'unknown'}"


def read(project: Project) -> LandLock | None:
    folder = _folder(project)
    if not os.path.lexists(folder):
        return None
    owner, base, checked = (_line(folder / name) for name in ("owner", "base", "checked"))
    return LandLock(owner if owner and SLUG.fullmatch(owner) else None, base, checked)


@contextlib.contextmanager
def running(project: Project) -> Iterator[None]:
    """Held while a landing runs. Only its holder may change `.land-lock`."""
    lock = read(project)
    refusal = ToolkitError("A landing is running", str(lock or ""), "Try again when it has finished.")
    with locks.hold(project.private_dir / "landing.lock", refusal):
        _spare(project)  # A killed landing may have left it.
        yield


def is_running(project: Project) -> bool:
    return locks.is_held(project.private_dir / "landing.lock")


def acquire(project: Project, owner: str, base: str) -> None:
    """Makes the lock appear whole, so that a kill cannot leave one without an owner."""
    staged = _spare(project)
    staged.mkdir(parents=True)
    (staged / "owner").write_text(f"{owner}\n")
    (staged / "base").write_text(f"{base}\n")
    try:
        staged.rename(_folder(project))
    except OSError:
        shutil.rmtree(staged)
        raise ToolkitError("Another landing took the lock", str(read(project)), "Try again later.") from None


def note_checked(project: Project, commit: str) -> None:
    files.replace(_folder(project) / "checked", f"{commit}\n")


def release(project: Project) -> None:
    _folder(project).rename(_spare(project))
    _spare(project)


def _folder(project: Project) -> Path:
    return project.state / ".land-lock"


def _spare(project: Project) -> Path:
    """A free name beside the lock."""
    spare = project.state / ".land-lock.tmp"
    if spare.is_dir():
        shutil.rmtree(spare)
    spare.unlink(missing_ok=True)
    return spare


def _line(path: Path) -> str | None:
    try:
        return files.read_text(path).strip() or None
    except (OSError, ToolkitError):
        return None
