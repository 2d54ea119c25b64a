"""Release the lock of a landing that failed or was killed. Refuses while a landing runs."""

import argparse

from toolkit.cli import options, terminal

EXAMPLES = """
codeless unlock
"""


def configure(parser: argparse.ArgumentParser) -> None:

    options.add_project(parser)


def run(args: argparse.Namespace) -> None:
    from toolkit.streams.landing import unlock
    from toolkit.streams.project import Project

    lock = unlock(Project.discover(args.project), terminal.status)
    terminal.data(f"Released the landing lock ({lock})" if lock else "There is no landing lock.")
