"""Numbered changes: which one is active, whether it is still what was approved, and how it ends."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from toolkit.errors import ToolkitError
from toolkit.streams import metrics
from toolkit.streams.journal import Journal
from toolkit.streams.project import Project
from toolkit.streams.stream import Stream


@dataclass(frozen=True)
class Change:
    number: int
    path: Path
    title: str
    sha256: str
    ending: str | None = None
    """`landed`, `abandoned` or `ended`; `None` while the change is active."""

    @property
    def label(self) -> str:
        return f"{self.number:03}"

    def to_dict(self) -> dict[str, str]:
        return {"number": self.label, "changePath": str(self.path), "title": self.title}

    def require_intact(self) -> None:
        if not self.path.is_file():
            raise ToolkitError(
                f"The approved {self.path} is missing", "", "Approve the same proposal again to restore it."
            )
        if hashlib.sha256(self.path.read_bytes()).hexdigest() != self.sha256:
            raise ToolkitError(
                f"{self.path} has changed since it was approved",
                "its hash is not the one in the journal",
                "Restore it, or abandon the change and approve a new one.",
            )


def change_path(stream: Stream, number: int) -> Path:
    return stream.documents / "changes" / f"{number:03}.md"


def highest_file(stream: Stream) -> int:
    return max((int(path.stem) for path in stream.documents.glob("changes/[0-9][0-9][0-9].md")), default=0)


def latest_change(stream: Stream) -> Change | None:
    """The journal's last approval. All those before it count as ended."""
    journal = Journal(stream.journal_path)
    if not journal.approvals:
        return None
    number = max(journal.approvals)
    record = stream.record
    ending = journal.endings.get(number)
    if not ending and metrics.has_landed(stream, number):  # The original Codeless notes a landing only there.
        ending = "landed"
    if not ending and record and record.ended >= number:
        ending = "ended"
    approval = journal.approvals[number]
    return Change(number, change_path(stream, number), approval.title, approval.sha256, ending)


def active_change(stream: Stream) -> Change | None:
    change = latest_change(stream)
    return change if change and not change.ending else None


def require_active(stream: Stream, path: str | Path | None = None) -> Change:
    """The active change, with its hash intact. With `path`, that must be its file."""
    change = active_change(stream)
    if change is None:
        raise ToolkitError(f"{stream.slug} has no active approved change", "", "Propose one, and have it approved.")
    if path is not None and Path(os.path.realpath(path)) != Path(os.path.realpath(change.path)):
        raise ToolkitError(f"{path} is not the active change of {stream.slug}", "", f"Use {change.path}.")
    change.require_intact()
    return change


def stream_of_change(path: str | Path, start: str | Path | None = None) -> Stream:
    """The stream that a `changes/NNN.md` belongs to, in the project around `start` or the current folder."""
    project = Project.discover(start)
    file = Path(os.path.realpath(path))
    if not file.match("changes/[0-9][0-9][0-9].md") or file.parent.parent.parent != project.state / "stream":
        raise ToolkitError(
            f"{path} is not a numbered change of this project", "", f"Use {project.state}/stream/SLUG/changes/NNN.md."
        )
    if not file.is_file():
        raise ToolkitError(f"{path} does not exist", "", "Use the path that approval printed.")
    return Stream(project, file.parent.parent.name)


def abandon(stream: Stream, reason: str = "") -> Change:
    """Ends the active change. Its files, and the work in the worktree, stay."""
    with stream.busy():
        change = active_change(stream)
        if change is None:
            raise ToolkitError(f"{stream.slug} has no active change to abandon", "", "See `codeless status`.")
        Journal(stream.journal_path).record_abandonment(change.number, reason)
        stream.update_record(ended=change.number)
        return change
