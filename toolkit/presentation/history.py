"""A whole Session's Transcript. A `session` is a `session_transcript` from toolkit/codemode/records.py."""

from toolkit.presentation import transcript
from toolkit.presentation.lines import Line, counted, dotted, span, state
from toolkit.presentation.observer import session_outcome


def history(session: transcript.Record, *, expanded: bool) -> list[Line]:
    heading = dotted(
        span(f"Session {session['sessionId']}", "title"),
        span(session["name"] or ""),
        span(session["front"], "muted"),
        state(session_outcome(session)),
    )
    lines, cells = [heading], session["transcript"]
    if dropped := session["cells"] - len(cells):
        lines.append([span(f"… {counted(dropped, 'earlier Cell')} no longer kept", "muted")])
    for cell in cells:
        # The heading names the Session, so no Cell repeats it.
        result = {**(cell["result"] or {"result": "pending"}), "sessionId": ""}
        arguments = {"timeoutMs": cell["timeoutMs"], "wait": None if cell["wait"] else False}
        snapshot = transcript.snapshot(result, cell, arguments)
        lines += [[], *snapshot["expanded"]] if expanded else snapshot["collapsed"]
    if session["endMessage"] and not (cells and cells[-1]["outcome"] == session["cause"]):
        lines += [[]] * expanded + [[span(session["endMessage"], "muted")]]
    return lines
