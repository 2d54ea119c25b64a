"""Watch the project's Sessions and streams, live. It starts nothing and changes nothing.

Ctrl-C leaves. Into a pipe, it prints the view once.
"""

import argparse

from toolkit.cli import options
from toolkit.locations import find_project

EXAMPLES = """
toolkit watch
toolkit watch | grep running
"""


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_project(parser)


def run(args: argparse.Namespace) -> None:
    from toolkit.cli.dashboard import watch

    watch(find_project(args.project))
