"""Print a shell's completion script for `toolkit` and `codeless`.

Put the line for your shell in its start-up file; in zsh, after `compinit`.
"""

import argparse
from collections.abc import Iterator

from toolkit.cli.main import full_parser

EXAMPLES = """
eval "$(toolkit completion bash)"
eval "$(toolkit completion zsh)"
toolkit completion fish | source
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=["bash", "zsh", "fish"], help="the shell")


def run(args: argparse.Namespace) -> None:
    import shtab

    # Branch names, which unlike our own commands cost no Python start, and are there in every worktree.
    streams = shtab.cmd("git for-each-ref --format='%(refname:lstrip=3)' refs/heads/stream/ 2>/dev/null")
    completers = {"FILE": shtab.FILE, "DIR": shtab.DIRECTORY, "SLUG": streams}
    for program in ("toolkit", "codeless"):
        parser = full_parser(program)
        for action in _actions(parser):
            if action.metavar in completers:
                vars(action)["complete"] = completers[str(action.metavar)]
        print(shtab.complete(parser, args.shell))


def _actions(parser: argparse.ArgumentParser) -> Iterator[argparse.Action]:
    for action in parser._actions:
        yield action
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from _actions(command)
