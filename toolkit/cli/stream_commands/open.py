"""Resume a stream, or go to its running planner.

Restores a missing worktree, adopts the committed `workspace`, catches up if the stream is idle, installs, and
starts the planner.
"""

import argparse

from toolkit.cli import options, terminal
from toolkit.cli.stream_commands._roles import add_no_planner, hand_over

EXAMPLES = """
codeless open search
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("slug", metavar="SLUG", help="the stream")
    add_no_planner(parser)
    options.add_project(parser)


def run(args: argparse.Namespace) -> None:
    from toolkit.agents.planner import focus_planner, reopen
    from toolkit.streams.lifecycle import needs_opening
    from toolkit.streams.stream import Stream

    stream = Stream.find(args.slug, args.project)
    if args.no_planner or not focus_planner(stream, terminal.status):
        hand_over(reopen(stream, terminal.status), args.no_planner)
    elif needs_opening(stream):  # Otherwise an install would only disturb the planner's work.
        reopen(stream, terminal.status)
