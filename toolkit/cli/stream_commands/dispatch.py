"""Have a fresh implementer make the active change, and wait for it.

It runs beside the planner in Herdr or tmux, and otherwise headless. Its report is printed only if it settles.
"""

import argparse

from toolkit.cli import options
from toolkit.cli.stream_commands._roles import implement

EXAMPLES = """
codeless dispatch .codeless/state/stream/search/changes/001.md
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="the numbered change that approval printed")
    options.add_project(parser)


def run(args: argparse.Namespace) -> None:
    implement(args.file, args.project)
