"""Rebase and check a stream's one commit, then fast-forward the integration branch to it.

After a conflict or a failed check, fix the files and run it again. It prints the landed commit, and pushes nothing.
"""

import argparse

from toolkit.cli import options, terminal

EXAMPLES = """
codeless land search
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("slug", metavar="SLUG", help="the stream")
    options.add_project(parser)


def run(args: argparse.Namespace) -> None:
    from toolkit.streams.landing import land
    from toolkit.streams.stream import Stream

    stream = Stream.find(args.slug, args.project)
    commit = land(stream, terminal.status)
    terminal.data(f"Landed {stream.slug} on {stream.integration_branch} as {commit}")
