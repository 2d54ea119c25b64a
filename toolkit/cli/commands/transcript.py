"""Show a Session's Cells: their source, tool calls and results.

It works for the Sessions of your MCP, Pi and Python engines too. A Session keeps its latest 100 Cells, up to 2 MiB.
"""

import argparse
import sys
from typing import Any

from toolkit.cli import options, terminal
from toolkit.errors import ToolkitError
from toolkit.locations import find_project

EXAMPLES = """
toolkit transcript docs
toolkit transcript 3f2a91c0 --collapsed
toolkit transcript docs --json
"""


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_session(parser)
    parser.add_argument("--collapsed", action="store_true", help="one row for each Cell")
    options.add_json(parser)
    options.add_project(parser)


def run(args: argparse.Namespace) -> None:
    from toolkit.cli import drawing
    from toolkit.presentation.history import history

    session = _fetch(find_project(args.project), args.session)
    if args.json:
        terminal.json_value(session)
    else:
        drawing.draw(history(session, expanded=not args.collapsed), sys.stdout, wrap=not args.collapsed)


def _fetch(project: str, reference: str) -> dict[str, Any]:
    from toolkit.server.beacons import all_sessions, ask_engines, session_id_for

    session_id = session_id_for(reference, all_sessions(project))
    found: list[dict[str, Any]] = [each for each in ask_engines(project, "transcript", sessionId=session_id) if each]
    if not found:
        raise ToolkitError(f"There is no Session {reference!r} in this project", next_step="See `toolkit sessions`.")
    return found[0]
