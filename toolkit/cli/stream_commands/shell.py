"""Open a shell in a stream: in its container if it has one, else in its worktree."""

import argparse

from toolkit.cli import options, terminal

EXAMPLES = """
codeless shell search
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("slug", metavar="SLUG", help="the stream")
    options.add_project(parser)


def run(args: argparse.Namespace) -> int:
    from toolkit.streams.runner import runner_for
    from toolkit.streams.stream import Stream

    stream = Stream.find(args.slug, args.project)
    stream.verify(rebasing=True)
    runner = runner_for(stream, terminal.status)
    terminal.status(f"This shell runs {runner.describe()}.")
    return runner.attach([])
