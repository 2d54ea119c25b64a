"""Start a stream's planner in this terminal.

Unlike `open`, it installs nothing and makes no pane.
"""

import argparse

from toolkit.cli import options, terminal

EXAMPLES = """
codeless planner search
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("slug", metavar="SLUG", help="the stream")
    options.add_project(parser)


def run(args: argparse.Namespace) -> None:
    from toolkit.agents.planner import become_planner
    from toolkit.streams.stream import Stream

    become_planner(Stream.find(args.slug, args.project), terminal.status)
