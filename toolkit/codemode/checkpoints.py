"""Checkpoint files: private, written atomically, and checked whole before use. docs/notebooks.md gives the format."""

import contextlib
import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from toolkit.errors import ToolkitError, UsageError
from toolkit.locations import state_dir
from toolkit.staging import staged

FORMAT_VERSION = 1
_SUFFIX = ".checkpoint"


@dataclass(frozen=True)
class Checkpoint:
    session_id: str
    name: str | None
    stream: str | None
    created: float
    kept: list[str]
    skipped: list[dict[str, str]]
    """The `name` of each binding that is not plain data, with the `reason`."""
    size: int

    def to_dict(self) -> dict[str, Any]:
        identity = {"sessionId": self.session_id, "name": self.name, "stream": self.stream, "created": self.created}
        return {**identity, "kept": self.kept, "skipped": self.skipped, "bytes": self.size}

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Checkpoint":
        return cls(*(fields[key] for key in ("sessionId", "name", "stream", "created", "kept", "skipped", "bytes")))


class Checkpoints:
    """One for each Session name, and one for each unnamed Session. `scope` keeps HTTP clients' apart."""

    def __init__(self, project: str, scope: str = "") -> None:
        self._folder_name = _digest(f"{project}\0{scope}")

    def path_of(self, session_id: str | None, name: str | None) -> Path:
        return self._folder() / ((f"name-{_digest(name)}" if name else f"id-{_digest(session_id or '')}") + _SUFFIX)

    def save(self, checkpoint: Checkpoint, bindings: bytes) -> None:
        path = self.path_of(checkpoint.session_id, checkpoint.name)
        description = json.dumps(checkpoint.to_dict()).encode() + b"\n"
        digest = hashlib.sha256(description + bindings).hexdigest()
        header = json.dumps({"format": FORMAT_VERSION, "sha256": digest}).encode() + b"\n"
        try:
            with staged(path, header, description, bindings, private=True) as temporary:
                os.replace(temporary, path)
        except OSError as error:
            why = error.strerror or str(error)
            raise ToolkitError(f"Cannot write the checkpoint {path}", why, "Any earlier one is unchanged.") from None

    def read(self, path: Path) -> tuple[Checkpoint, bytes]:
        header, _, rest = path.read_bytes().partition(b"\n")
        description, _, bindings = rest.partition(b"\n")
        if _checked_header(path, header).get("sha256") != hashlib.sha256(rest).hexdigest():
            raise _damaged(path)
        return Checkpoint.from_dict(json.loads(description)), bindings

    def describe(self, path: Path) -> Checkpoint:
        """Reads only the first lines, so damage further on goes unnoticed here."""
        with path.open("rb") as file:
            _checked_header(path, file.readline())
            try:
                return Checkpoint.from_dict(json.loads(file.readline()))
            except (ValueError, LookupError, TypeError):
                raise _damaged(path) from None

    def listing(self) -> list[dict[str, Any]]:
        """Each checkpoint's description, or its `problem`, with its `file`; the newest last."""
        entries = []
        for path in sorted(self._folder().glob(f"*{_SUFFIX}"), key=os.path.getmtime):
            try:
                entries.append({**self.read(path)[0].to_dict(), "file": str(path)})
            except ToolkitError as error:
                entries.append({"problem": str(error), "file": str(path)})
        return entries

    def find(self, reference: str, *, exact: bool = False) -> Path:
        """By name or Session ID; unless `exact`, also by a unique prefix of the ID. With it, names do not count."""
        for path in (self.path_of(reference, None), *(() if exact else (self.path_of(None, reference),))):
            if path.exists():
                return path
        matches = []
        for path in self._folder().glob(f"*{_SUFFIX}") if reference and not exact else ():
            with contextlib.suppress(ToolkitError):
                matches += [path] * self.describe(path).session_id.startswith(reference)
        if len(matches) > 1:
            raise UsageError(f"{reference!r} begins {len(matches)} checkpoints' IDs", next_step="Give more of the ID.")
        if not matches:
            raise ToolkitError(
                f"There is no checkpoint {reference!r}", next_step="`toolkit checkpoint --list` shows them."
            )
        return matches[0]

    def delete(self, reference: str) -> None:
        self.find(reference).unlink()

    def _folder(self) -> Path:
        return Path(state_dir("checkpoints", self._folder_name))


def _checked_header(path: Path, line: bytes) -> dict[str, Any]:
    try:
        header = dict(json.loads(line))
    except (ValueError, TypeError):
        raise _damaged(path) from None
    if isinstance(version := header.get("format"), int) and version > FORMAT_VERSION:
        raise ToolkitError(f"Cannot read the checkpoint {path}", f"it has format {version}", "Upgrade the toolkit.")
    if version != FORMAT_VERSION:
        raise _damaged(path)
    return header


def _damaged(path: Path) -> ToolkitError:
    return ToolkitError(
        f"The checkpoint {path} is damaged", next_step="It was left in place. Move or delete it to start afresh."
    )


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:24]
