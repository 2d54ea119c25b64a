"""List the project's Sessions: those of the command line, and of your MCP, Pi and Python engines."""

import argparse
import time
from typing import Any

from toolkit.cli import options, terminal
from toolkit.locations import find_project
from toolkit.presentation import states
from toolkit.presentation.lines import age, unique_prefixes
from toolkit.server.beacons import all_sessions

EXAMPLES = """
toolkit sessions
toolkit sessions --json
"""


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_json(parser)
    options.add_project(parser)


def run(args: argparse.Namespace) -> None:
    sessions = all_sessions(find_project(args.project))
    if args.json:
        terminal.json_value(sessions)
    elif sessions:
        prefixes = unique_prefixes(session["sessionId"] for session in sessions)
        heading = ("SESSION", "NAME", "STATE", "CELLS", "LAST USED", "FROM")
        terminal.table([heading, *(_row(session, prefixes) for session in sessions)])
    else:
        terminal.status("No Sessions. `toolkit exec` starts one.")


def _row(session: dict[str, Any], prefixes: dict[str, str]) -> tuple[str, ...]:
    return (
        prefixes[session["sessionId"]],
        session["name"] or "-",
        states.label(session["cause"] or session["state"]),
        str(session["cells"]),
        f"{age(time.time() - session['lastUsed'])} ago",
        session["front"],
    )
