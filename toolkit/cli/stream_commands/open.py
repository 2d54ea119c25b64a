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
    from toolkit.agents.planner import focus_planner
    from toolkit.streams.lifecycle import open_stream
    from toolkit.streams.stream import Stream

    stream = Stream.find(args.slug, args.project)
    # Installing or catching up would change the files under a planner that is at work.
    if args.no_planner or not focus_planner(stream, terminal.status):
        hand_over(open_stream(stream, terminal.status), args.no_planner)
