"""Start a stream: its branch, worktree, documents and container.

The direction <directions>/SLUG.md and the four prompts must be committed on the integration branch.
"""

import argparse

from toolkit.cli import options, terminal

EXAMPLES = """
codeless create search
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("slug", metavar="SLUG", help="a lowercase, hyphenated name of at most 24 characters")
    options.add_project(parser)


def run(args: argparse.Namespace) -> None:
    from toolkit.streams.lifecycle import create_stream, next_step
    from toolkit.streams.project import Project

    stream = create_stream(Project.discover(args.project), args.slug, terminal.status)
    terminal.data(next_step(stream))
