"""End a stream's active change without landing it. Its files stay."""

import argparse

from toolkit.cli import options, terminal

EXAMPLES = """
codeless abandon search
codeless abandon search -m "The index makes this needless"
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("slug", metavar="SLUG", help="the stream")
    parser.add_argument("-m", "--message", metavar="TEXT", default="", help="the reason, for the journal")
    options.add_project(parser)


def run(args: argparse.Namespace) -> None:
    from toolkit.streams.changes import abandon
    from toolkit.streams.stream import Stream

    stream = Stream.find(args.slug, args.project)
    change = abandon(stream, args.message)
    terminal.data(f"Abandoned change {change.label}, “{change.title}”. Any work on it is still in {stream.worktree}")
