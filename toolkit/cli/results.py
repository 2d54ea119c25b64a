"""Shows a CodeModeResult: data on stdout, everything else on stderr."""

import argparse
import json
import re
import sys

from toolkit.cli import terminal
from toolkit.locations import find_project
from toolkit.presentation import states
from toolkit.server import client

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def notify(notice: str) -> None:
    terminal.status(f"toolkit: {notice}")


def ask_about_session(args: argparse.Namespace, command: str) -> "dict[str, Any]":
    """The result of a command on `args.session`. Without an orchestrator, every Session is unknown."""
    project = find_project(args.project)
    try:
        result: dict[str, Any] = client.request(project, command, {"session": args.session}, notify, start=False)
    except client.NotRunning:
        message = "There is no such Session, as no orchestrator runs for this project. `toolkit exec` starts a new one"
        result = {"result": "failed", "sessionId": args.session, "error": {"code": "unknown", "message": message}}
    return _explained(project, result)


def _explained(project: str, result: "dict[str, Any]") -> "dict[str, Any]":
    if "error" in result and result["error"]["code"] == "unknown":
        from toolkit.cli.whereabouts import whereabouts

        result["error"]["message"] = whereabouts(project, result["sessionId"]) or result["error"]["message"]
    return result


def run_cell(project: str, fields: "dict[str, Any]", notify: "Callable[[str], None]" = notify) -> "dict[str, Any]":
    """The result of an `exec` request. A terminal that has to wait for it gets a live line."""

    def ask(notify: "Callable[[str], None]") -> "dict[str, Any]":
        return _explained(project, client.request(project, "exec", fields, notify, start=True))

    if not (fields.get("wait", True) and sys.stderr.isatty()):
        return ask(notify)
    from toolkit.cli.live_line import LiveLine

    with LiveLine(project, fields["script"]) as line:
        return ask(line.around(notify))


def show(result: "dict[str, Any]", *, as_json: bool, success: str = "success", source: str | None = None) -> int:
    """Prints the result, and gives the exit code. `success` is the outcome to name for it; `source` is its Cell."""
    if as_json:
        terminal.json_value(result)
        return int(result["result"] == "failed")
    show_output(result)
    session = result["sessionId"]
    if result["result"] == "failed":
        from toolkit.cli import failures

        failures.show(result, source)
        return 1
    if result["result"] == "pending":
        hint = f"Fetch its result with: toolkit result {session[:8]}"
        terminal.status(f"{states.label('pending')} · session {session}\n{hint}")
    else:
        terminal.status(f"{states.label(success)} · session {session}")
    return 0


def show_output(result: "dict[str, Any]") -> None:
    """What the Cell printed and returned."""
    for line in result.get("console", ()):
        terminal.status(line)
    if "data" in result:
        data = result["data"]
        terminal.data(data.removesuffix("\n") if isinstance(data, str) else _indented(data))


def _indented(data: object) -> str:
    """JSON for people. It must escape only the lowest control characters, but a terminal obeys the others too."""
    return re.sub(
        "[\x7f-\x9f]", lambda found: f"\\u{ord(found[0]):04x}", json.dumps(data, indent=2, ensure_ascii=False)
    )
