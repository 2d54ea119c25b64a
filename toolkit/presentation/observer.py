"""The Observer: one row for each Session that is running, idle or has just ended.

A `session` is a `session_activity` from toolkit/codemode/records.py.
"""

from collections.abc import Sequence

from toolkit.presentation import states
from toolkit.presentation.lines import Line, clipped, dotted, span, state, unique_prefixes
from toolkit.presentation.transcript import Record, progress

MOST_ROWS = 8
FADE_SECONDS = 10
_ORDER = {"running": 0, "idle": 1, "ended": 2}


def session_outcome(session: Record) -> str:
    return str(session["cause"] or session["state"])


def has_faded(sessions: Sequence[Record], now: float) -> bool:
    """Whether nothing has run or ended for ten seconds."""
    return not any(each["state"] == "running" or now - each["lastUsed"] < FADE_SECONDS for each in sessions)


def rows(sessions: Sequence[Record], now: float, most: int = MOST_ROWS) -> list[Line]:
    """Running Sessions first, then the most recently used."""
    # Among all of them, so that a prefix also names its Session on the command line.
    prefixes = unique_prefixes(each["sessionId"] for each in sessions)
    current = [each for each in sessions if each["state"] != "ended" or now - each["lastUsed"] < FADE_SECONDS]
    current.sort(key=lambda each: (_ORDER[each["state"]], -each["lastUsed"]))
    shown = current[:most]
    width = max((len(states.label(session_outcome(each))) for each in shown), default=0)
    lines = [[state(session_outcome(each), width + 2), *_about(each, prefixes[each["sessionId"]])] for each in shown]
    return [*lines, [span(f"… +{len(current) - most} more", "muted")]] if len(current) > most else lines


def footer(sessions: Sequence[Record]) -> Line:
    """Empty unless a Cell is running."""
    running = sum(each["state"] == "running" for each in sessions)
    live = sum(each["state"] != "ended" for each in sessions)
    return dotted(span(f"◉ {running} running", "accent"), span(f"{live} live", "muted")) if running else []


def widget(sessions: Sequence[Record], now: float) -> list[Line]:
    """What stands above Pi's editor. Empty once it has faded."""
    return [] if has_faded(sessions, now) else [[span("CodeMode", "title")], *rows(sessions, now)]


def _about(session: Record, prefix: str) -> Line:
    cell = session["cell"]
    return dotted(
        span(prefix, "accent"),
        span(clipped(session["name"] or "", 24)),
        span(session.get("front", ""), "muted"),
        span(f"Cell {cell['ordinal']}") if cell else None,
        state(cell["outcome"]) if cell and session["state"] == "idle" else None,
        *(progress(cell) if cell else ()),
    )
