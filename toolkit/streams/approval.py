"""Turns the current proposal into the stream's one active, numbered, hashed change."""

import hashlib
from pathlib import Path

from toolkit.errors import ToolkitError
from toolkit.streams import files
from toolkit.streams.changed_files import require_clean
from toolkit.streams.changes import Change, change_path, highest_file, latest_change
from toolkit.streams.journal import Journal
from toolkit.streams.proposal import Proposal, read_proposal
from toolkit.streams.stream import Stream

_LAST_NUMBER = 999


def stream_of_planner(session: str, start: str | Path | None = None) -> Stream:
    """The stream of a `<slug>-planner` session, which must be the one whose worktree we are in."""
    if not session.endswith("-planner"):
        raise ToolkitError(f"{session!r} is not a planner session", "", "Use the stream's name followed by `-planner`.")
    stream = Stream.find(session.removesuffix("-planner"), start)
    stream.require_invoked_here()
    return stream


def approve(stream: Stream, confirmed_sha256: str | None = None) -> Change:
    """Approves `change.md`; if given, only the text whose `Proposal.sha256` the operator confirmed.

    The file is written first and the journal second. An exact retry completes whichever is missing.
    """
    with stream.busy():
        stream.verify()
        proposal = read_proposal(stream.proposal_path)
        if confirmed_sha256 not in (None, proposal.sha256):
            raise ToolkitError("The proposal changed after it was confirmed", "", "Read it again, then approve it.")
        latest = latest_change(stream)
        if latest and not latest.ending:
            return _retry(stream, latest, proposal)
        if latest and latest.ending == "landed" and _holds(latest.path, proposal):
            raise ToolkitError(f"This proposal has already landed as change {latest.label}", "", "Write the next one.")
        _require_baseline(stream)
        number = _next_number(stream, latest, proposal)
        path = change_path(stream, number)
        files.create(path, proposal.text)
        sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
        Journal(stream.journal_path).record_approval(number, proposal.title, sha256)
        return Change(number, path, proposal.title, sha256)


def one_at_a_time(stream: Stream, active: Change) -> ToolkitError:
    return ToolkitError(
        f"{stream.slug} already has an active change",
        f"{active.label}, “{active.title}”",
        f"Land it, or run `codeless abandon {stream.slug}`.",
    )


def _retry(stream: Stream, active: Change, proposal: Proposal) -> Change:
    if not active.path.exists():
        for content in (proposal.text.encode(), stream.proposal_path.read_bytes()):
            if hashlib.sha256(content).hexdigest() == active.sha256:
                files.create(active.path, content)
    active.require_intact()
    if not _holds(active.path, proposal):
        raise one_at_a_time(stream, active)
    return active


def _next_number(stream: Stream, latest: Change | None, proposal: Proposal) -> int:
    recorded, highest = latest.number if latest else 0, highest_file(stream)
    if highest > recorded:
        path = change_path(stream, highest)
        if _holds(path, proposal):
            return highest
        record = stream.record
        if not (record and record.ended >= highest):
            raise ToolkitError(
                f"{path} has no approval in the journal, and differs from the proposal",
                "",
                "Copy it to change.md to finish its approval, or move it away.",
            )
    number = max(recorded, highest) + 1
    if number > _LAST_NUMBER:
        raise ToolkitError(f"{stream.slug} has used all {_LAST_NUMBER} change numbers", "", "Continue in a new stream.")
    return number


def _require_baseline(stream: Stream) -> None:
    what = f"Cannot approve a change in {stream.slug}"
    require_clean(stream.git, what, "Land or discard them first.")
    head, integration = stream.head(), stream.integration_commit()
    if head == integration:
        return
    if stream.git.is_ancestor(head, integration):
        next_step = f"Run `codeless open {stream.slug}` to catch up, and check that the proposal still holds."
        raise ToolkitError(what, f"it is behind {stream.integration_branch}", next_step)
    raise ToolkitError(
        what, f"it has commits that are not in {stream.integration_branch}", "Land or discard them first."
    )


def _holds(path: Path, proposal: Proposal) -> bool:
    return path.is_file() and files.read_text(path) == proposal.text
