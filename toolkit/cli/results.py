"""Shows a CodeModeResult: data on stdout, everything else on stderr."""

import argparse
import json

from toolkit.cli import terminal
from toolkit.locations import find_project
from toolkit.server import client

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def notify(notice: str) -> None:
    terminal.status(f"toolkit: {notice}")


def ask_about_session(args: argparse.Namespace, command: str) -> "dict[str, Any]":
    """The result of a command on `args.session`. Without an orchestrator, every Session is unknown."""
    try:
        result: dict[str, Any] = client.request(
            find_project(args.project), command, {"session": args.session}, notify, start=False
        )
    except client.NotRunning:
        message = "There is no such Session, as no orchestrator runs for this project. `toolkit exec` starts a new one"
        return {"result": "failed", "sessionId": args.session, "error": {"code": "unknown", "message": message}}
    return result


def show(result: "dict[str, Any]", *, as_json: bool, success: str = "✓ completed") -> int:
    """Prints the result, and gives the exit code."""
    if as_json:
        terminal.json_value(result)
        return int(result["result"] == "failed")
    for line in result.get("console", ()):
        terminal.status(line)
    session = result["sessionId"]
    if result["result"] == "failed":
        code, message = result["error"]["code"], result["error"]["message"]
        state = {"timeout": "! timed out", "cancellation": "■ cancelled"}.get(code, f"× failed ({code})")
        terminal.status(f"{state} · session {session}\n{message}")
        return 1
    if result["result"] == "pending":
        terminal.status(f"◉ running · session {session}\nFetch its result with: toolkit result {session[:8]}")
        return 0
    if "data" in result:
        data = result["data"]
        terminal.data(
            data.removesuffix("\n") if isinstance(data, str) else json.dumps(data, indent=2, ensure_ascii=False)
        )
    terminal.status(f"{success} · session {session}")
    return 0
