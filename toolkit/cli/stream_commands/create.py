"""Start a stream: its branch, worktree, documents, container and planner.

The direction <directions>/SLUG.md and the four prompts must be committed on the integration branch.
"""

import argparse

from toolkit.cli import options, terminal
from toolkit.cli.stream_commands._roles import add_no_planner, hand_over

EXAMPLES = """
codeless create search
codeless create search --no-planner
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("slug", metavar="SLUG", help="a lowercase, hyphenated name of at most 24 characters")
    add_no_planner(parser)
    options.add_project(parser)


def run(args: argparse.Namespace) -> None:
    from toolkit.streams.lifecycle import create_stream
    from toolkit.streams.project import Project

    stream = create_stream(Project.discover(args.project), args.slug, terminal.status)
    hand_over(stream, args.no_planner)
