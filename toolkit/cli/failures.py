"""Shows a failed Cell: its state, the error, and the line of its source where it happened."""

import sys
from typing import Any

from toolkit.cli import drawing, terminal
from toolkit.presentation import source as listing
from toolkit.presentation.lines import dotted, span, state


def show(result: dict[str, Any], source: str | None) -> None:
    code, message = result["error"]["code"], result["error"]["message"]
    drawing.draw([dotted(state(code), span(f"session {result['sessionId']}", "muted"))], sys.stderr)
    terminal.status(message)
    place = listing.place_in(message) if code in ("script", "serialization") else None
    if source and place and (lines := listing.around(source, place, drawing.width_of(sys.stderr))):
        drawing.draw(lines, sys.stderr, wrap=False)
