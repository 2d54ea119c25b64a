"""Set a repository up for streams: config, ignore rule, four prompts and a sample direction.

It detects the branch and the stack, and overwrites nothing.
"""

import argparse

from toolkit.cli import options, terminal

EXAMPLES = """
codeless init
codeless init --host
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", action="store_true", help="run streams on the host, without a container")
    options.add_project(parser)


def run(args: argparse.Namespace) -> None:
    from toolkit.streams.project import Project
    from toolkit.streams.scaffold import initialize

    initialize(Project.discover(args.project), args.host, terminal.data)
