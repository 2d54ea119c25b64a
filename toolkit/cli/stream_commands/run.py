"""Run a command in a stream: in its container if it has one, else in its worktree."""

import argparse

from toolkit.cli import options, terminal

EXAMPLES = """
codeless run search -- npm test
codeless run search -- sh -c 'git diff | wc -l'
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("slug", metavar="SLUG", help="the stream")
    parser.add_argument("argv", metavar="ARGV", nargs="+", help="the command and its arguments, after --")
    options.add_project(parser)


def run(args: argparse.Namespace) -> int:
    from toolkit.streams.runner import runner_for
    from toolkit.streams.stream import Stream

    stream = Stream.find(args.slug, args.project)
    stream.verify(rebasing=True)
    return runner_for(stream, terminal.status).attach(args.argv)
