"""Run Cells one after another in one Session, with history and completion.

Enter runs a Cell that looks complete, and Alt-Enter adds a line. Tab completes tools, their parameters and bindings.
Ctrl-D leaves, which ends the Session unless you gave --name or --session.
"""

import argparse

from toolkit.cli import options
from toolkit.locations import find_project

EXAMPLES = """
toolkit repl
toolkit repl --name docs
toolkit repl --stream search
"""


def configure(parser: argparse.ArgumentParser) -> None:
    session = parser.add_mutually_exclusive_group()
    session.add_argument("--session", metavar="ID", help="continue this Session")
    session.add_argument("--name", help="continue the Session of this name, or create it")
    parser.add_argument("--timeout-ms", type=int, metavar="N", help="end the Session if a Cell runs for longer")
    parser.add_argument("--stream", metavar="SLUG", help="make the file and shell tools act in this stream")
    options.add_project(parser)


def run(args: argparse.Namespace) -> int:
    from toolkit.cli.repl_loop import Repl

    return Repl(find_project(args.project), args).run()
