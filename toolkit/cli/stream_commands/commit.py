"""Commit every change in a stream as its one commit, amending that if it exists."""

import argparse

from toolkit.cli import options, terminal

EXAMPLES = """
codeless commit search -m "Rank results by date"
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("slug", metavar="SLUG", help="the stream")
    parser.add_argument(
        "-m",
        "--message",
        metavar="TEXT",
        action="append",
        required=True,
        help="the message; repeat it for more paragraphs",
    )
    options.add_project(parser)


def run(args: argparse.Namespace) -> None:
    from toolkit.streams.commit import commit
    from toolkit.streams.stream import Stream

    terminal.data(commit(Stream.find(args.slug, args.project), "\n\n".join(args.message), terminal.status))
