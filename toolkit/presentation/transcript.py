"""The Transcript: a collapsed and an expanded view of each Cell, or of a call that asks about one.

A `cell` is a record from toolkit/codemode/records.py, and a `result` a CodeModeResult as JSON.
"""

import json
from collections.abc import Callable, Mapping
from typing import Any

from toolkit.presentation import source, values
from toolkit.presentation.lines import SHORTEST_PREFIX, Line, Span, clipped, counted, dotted, duration, span, state

Record = Mapping[str, Any]

SNAPSHOT_VERSION = 1
MOST_DATA_LINES = 2000
_MOST_MESSAGE_LINES = 200
_MOST_ARGUMENTS = 10


def snapshot(
    result: Record,
    cell: Record | None,
    arguments: Record,
    *,
    outcome: str | None = None,
    spill: Callable[[str], str | None] = lambda text: None,
) -> dict[str, Any]:
    """Both views, bounded, to be stored and drawn later. `spill` saves data that is cut, and gives the file's path."""
    outcome = outcome or outcome_of(result)
    session_id = clipped(result["sessionId"], 100)
    prefix = session_id[:SHORTEST_PREFIX]
    row = summary(outcome, prefix, cell, result)
    if cell and outcome == "pending" and arguments.get("wait") is False and "script" in arguments:
        # This row is never updated, so a clock in it would stand still.
        row = dotted(state(outcome), span(prefix, "accent"), _ordinal(cell), span("in the background", "muted"))
    collapsed = [row]
    if "error" in result:
        collapsed.append([span(clipped(result["error"]["message"].partition("\n")[0], 300), "error")])
    expanded = [row, *_field("Session", session_id), *_field("Arguments", _arguments(arguments))]
    script = cell["source"] if cell else arguments.get("script")
    if isinstance(script, str):
        place = source.place_in(result["error"]["message"]) if "error" in result else None
        expanded += _section("Source", source.listing(script, place))
    if cell:
        expanded += _section("Tool calls", _calls(cell))
    expanded += _section("Console", _text("\n".join(cell["console"] if cell else result.get("console", ())), "plain"))
    if "error" in result:
        expanded += _section("Error", _text(result["error"]["message"], "error"))
    made: dict[str, Any] = {"version": SNAPSHOT_VERSION, "collapsed": collapsed, "expanded": expanded}
    if "data" in result:
        text = values.as_text(result["data"])
        part = values.excerpt(text, MOST_DATA_LINES)
        style = "plain" if isinstance(result["data"], str) else "json"
        expanded += _section("Returned", _shown(part, style))
        if not part.whole and (path := spill(text)):
            made["spill"] = {
                "path": path,
                "present": [span("  All of it: ", "muted"), span(path, "accent")],
                "gone": [span("  The file with all of it is gone. This is the part that was kept.", "muted")],
            }
    return made


def text_snapshot(title: str, text: str, failed: bool) -> dict[str, Any]:
    """For an answer that is not about a Cell, such as a search."""
    row = dotted(state("failed" if failed else "success"), span(clipped(title, 100)))
    body = _text(text, "error" if failed else "plain")
    return {"version": SNAPSHOT_VERSION, "collapsed": [row, *body[:failed]], "expanded": [row, *body]}


def outcome_of(result: Record) -> str:
    return str(result["error"]["code"] if "error" in result else result["result"])


def summary(outcome: str, session: str, cell: Record | None, result: Record) -> Line:
    """The collapsed row. What matters most comes first, since a narrow terminal cuts the end."""
    return dotted(
        state(outcome),
        span(session, "accent"),
        _ordinal(cell) if cell else None,
        span(f"→ {values.shape(result['data'])}") if "data" in result else None,
        *(progress(cell) if cell else ()),
    )


def progress(cell: Record) -> list[Span]:
    """The count of nested calls, the time so far, and the tools that the Cell is waiting for."""
    failed = f" ({cell['failedCallCount']:,} failed)" if cell["failedCallCount"] else ""
    waiting = list(dict.fromkeys(call["name"] for call in cell["calls"] if call["outcome"] == "running"))
    return [
        span(counted(cell["callCount"], "tool call") + failed if cell["callCount"] else "", "muted"),
        span(duration(cell["seconds"]), "muted"),
        span(clipped(f"in {', '.join(waiting)}", 60) if waiting else "", "muted"),
    ]


def _ordinal(cell: Record) -> Span:
    return span(f"Cell {cell['ordinal']}")


def _calls(cell: Record) -> list[Line]:
    names = [span(clipped(call["name"], 60))[0] for call in cell["calls"]]
    width = max(map(len, names), default=0)
    lines = [
        [span("  "), state(call["outcome"], 13), span(name.ljust(width + 2)), span(duration(call["seconds"]), "muted")]
        for name, call in zip(names, cell["calls"], strict=True)
    ]
    more = cell["callCount"] - len(lines)
    return [*lines, [span(f"  … +{more:,} more", "muted")]] if more else lines


def _arguments(arguments: Record) -> str:
    given = [(key, value) for key, value in arguments.items() if key != "script" and value is not None]
    return ", ".join(
        clipped(f"{key}: {json.dumps(value, ensure_ascii=False)}", 120) for key, value in given[:_MOST_ARGUMENTS]
    )


def _field(name: str, value: str) -> list[Line]:
    return [[span(f"{name} ", "title"), span(value)]] if value else []


def _section(title: str, lines: list[Line]) -> list[Line]:
    return [[span(title, "title")], *lines] if lines else []


def _text(text: str, style: str) -> list[Line]:
    return _shown(values.excerpt(text, _MOST_MESSAGE_LINES), style) if text else []


def _shown(part: values.Excerpt, style: str) -> list[Line]:
    lines = [[("  ", "plain"), (line, style)] for line in part.lines]
    return lines if part.whole else [*lines, [span(f"  {values.omission(part)}", "muted")]]
