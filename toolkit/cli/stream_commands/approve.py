"""Approve the current proposal as the stream's next numbered change.

Run it in the stream's worktree. It prints the number, path and title as JSON.
"""

import argparse
import os

from toolkit.cli import options, terminal
from toolkit.errors import ToolkitError

EXAMPLES = """
codeless approve search-planner
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("session", metavar="PLANNER_SESSION", help="the name of the stream, then -planner")
    options.add_project(parser)


def run(args: argparse.Namespace) -> None:
    from toolkit.streams.approval import approve, stream_of_planner

    if os.environ.get("CODELESS_ROLE"):
        next_step = "The planner asks with approve_stream_change; the operator can also use a shell of their own."
        raise ToolkitError("Cannot approve from an agent's shell", "only the operator can", next_step)
    terminal.json_value(approve(stream_of_planner(args.session, args.project)).to_dict())
