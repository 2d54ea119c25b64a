"""The six states. Each is always shown as a symbol and a word together, so that colour is never needed.

Every `toolkit exec` imports this module, so it imports nothing.
"""

_SYMBOLS = {"running": "◉", "idle": "○", "completed": "✓", "failed": "×", "cancelled": "■", "timed out": "!"}
_STYLES = {"running": "accent", "idle": "muted", "completed": "success", "failed": "error"}
_BY_OUTCOME = {
    "running": "running",
    "pending": "running",
    "idle": "idle",
    "success": "completed",
    "completed": "completed",
    "cancellation": "cancelled",
    "cancelled": "cancelled",
    "timeout": "timed out",
}


def label(outcome: str) -> str:
    """`outcome` is a result, an error code, or the state of a Session or of a nested call."""
    state = _BY_OUTCOME.get(outcome, "failed")
    cause = f" ({outcome})" if state == "failed" != outcome else ""
    return f"{_SYMBOLS[state]} {state}{cause}"


def style(outcome: str) -> str:
    return _STYLES.get(_BY_OUTCOME.get(outcome, "failed"), "warning")
