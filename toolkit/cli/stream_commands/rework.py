"""Have a fresh implementer correct the work on the active change, and wait for it.

It sees the change, the files as they are now, and your feedback.
"""

import argparse

from toolkit.cli import options
from toolkit.cli.stream_commands._roles import implement

EXAMPLES = """
codeless rework .codeless/state/stream/search/changes/001.md "An empty query must give no results"
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="the numbered change that approval printed")
    parser.add_argument("feedback", metavar="TEXT", help="what is wrong, and what right looks like")
    options.add_project(parser)


def run(args: argparse.Namespace) -> None:
    implement(args.file, args.project, args.feedback)
