"""Resume a stream.

Restores a missing worktree, adopts the committed `workspace`, catches up if the stream is idle, and installs.
"""

import argparse

from toolkit.cli import options, terminal

EXAMPLES = """
codeless open search
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("slug", metavar="SLUG", help="the stream")
    options.add_project(parser)


def run(args: argparse.Namespace) -> None:
    from toolkit.streams.lifecycle import next_step, open_stream
    from toolkit.streams.stream import Stream

    stream = open_stream(Stream.find(args.slug, args.project), terminal.status)
    terminal.data(next_step(stream))
