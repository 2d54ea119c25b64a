"""A row for each stream. A `status` is what `codeless status --json` prints."""

from toolkit.presentation.lines import Line, counted, dotted, span
from toolkit.presentation.transcript import Record

_STYLES = {"broken": "error", "conflicted": "error", "proposed": "warning", "committed": "success", "planning": "muted"}


def rows(status: Record, most: int) -> list[Line]:
    streams = status["streams"]
    width = max((len(stream["slug"]) for stream in streams), default=0)
    lines = [[span(stream["slug"].ljust(width + 2)), *_about(stream)] for stream in streams[:most]]
    if len(streams) > most:
        lines.append([span(f"… +{len(streams) - most} more", "muted")])
    if (lock := status["lock"]) and not lock["running"]:
        lines.append([span(f"The landing of {lock['owner'] or 'a stream'} stopped, and holds the lock.", "warning")])
    return lines


def _about(stream: Record) -> Line:
    change, changed = stream["change"], stream["changedFiles"]
    return dotted(
        span(stream["phase"], _STYLES.get(stream["phase"], "accent")),
        span(stream["problem"] or "", "error"),
        span(f"{change['number']} {change['title']}") if change else None,
        span(f"{counted(len(changed), 'file')} changed", "muted") if changed else None,
        span(f"{stream['ahead']} ahead", "muted") if stream["ahead"] else None,
        span(f"{stream['behind']} behind", "muted") if stream["behind"] else None,
        span(f"container {stream['container']}", "muted") if stream["container"] else None,
    )
