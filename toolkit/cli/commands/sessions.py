"""List the project's Sessions: those of the command line, and of your MCP, Pi and Python engines."""

import argparse
import time
from typing import Any

from toolkit.cli import options, terminal
from toolkit.locations import find_project
from toolkit.server.beacons import all_sessions

EXAMPLES = """
toolkit sessions
toolkit sessions --json
"""

_STATES = {"running": "◉ running", "idle": "○ idle", "timeout": "! timed out", "cancellation": "■ cancelled"}


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_json(parser)
    options.add_project(parser)


def run(args: argparse.Namespace) -> None:
    sessions = all_sessions(find_project(args.project))
    if args.json:
        terminal.json_value(sessions)
    elif sessions:
        terminal.table([("SESSION", "NAME", "STATE", "CELLS", "LAST USED", "FROM"), *map(_row, sessions)])
    else:
        terminal.status("No Sessions. `toolkit exec` starts one.")


def _row(session: dict[str, Any]) -> tuple[str, ...]:
    state = _STATES.get(session["cause"] or session["state"], f"× failed ({session['cause']})")
    seconds = max(0, int(time.time() - session["lastUsed"]))
    age = f"{seconds // 3600} h" if seconds >= 3600 else f"{seconds // 60} min" if seconds >= 60 else f"{seconds} s"
    return (
        session["sessionId"][:8],
        session["name"] or "-",
        state,
        str(session["cells"]),
        f"{age} ago",
        session["front"],
    )
