"""What the host decided about a stream. Streams made by the original Codeless have no record until `open`."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from toolkit.errors import ToolkitError
from toolkit.streams import files

_VERSION = 1
_NAME = "record.json"


@dataclass(frozen=True)
class Record:
    integration_branch: str
    commit: str
    """The integration commit that `workspace` was taken from."""
    workspace: dict[str, Any] | None = None
    build_context: str | None = None
    """The git tree that holds the workspace's Dockerfile."""
    step: Literal["checkout", "install", "ready"] = "ready"
    """How far `create` got."""
    ended: int = 0
    """The last change that landed or was abandoned. The journal says so too, but a planner can edit that."""


def read_record(folder: Path) -> Record | None:
    try:
        stored = json.loads((folder / _NAME).read_bytes())
        if stored.pop("version") != _VERSION:
            raise ToolkitError(f"Cannot read {folder / _NAME}", "a newer release wrote it", "Upgrade the toolkit.")
        return Record(**stored)
    except FileNotFoundError:
        return None
    except (ValueError, TypeError, KeyError, AttributeError):
        raise ToolkitError(f"Cannot read {folder / _NAME}", "it is damaged", "Restore it from a backup.") from None


def write_record(folder: Path, record: Record) -> None:
    files.replace(folder / _NAME, json.dumps({"version": _VERSION, **asdict(record)}, indent=2) + "\n")


def delete_record(folder: Path) -> None:
    (folder / _NAME).unlink(missing_ok=True)
