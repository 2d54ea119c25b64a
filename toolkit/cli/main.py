"""The `toolkit` and `codeless` programs.

A command is a module of `commands` or `stream_commands`, named after it. Its docstring is its help, and it provides
`EXAMPLES` (shell lines), `configure(parser)` and `run(args)`, which returns the exit code or `None` for success.
Only the chosen module is imported, and it imports what is slow inside `run`, so that commands start fast.
"""

import argparse
import gc
import os
import sys
from importlib import import_module
from types import ModuleType

from toolkit import __version__
from toolkit.cli import terminal
from toolkit.errors import ToolkitError

_PACKAGES = {"toolkit": "commands", "codeless": "stream_commands", "toolkit stream": "stream_commands"}
_ABOUT = {
    "commands": "Run persistent TypeScript Cells that compose tools, each Session in a locked-down container.",
    "stream_commands": "Let several agents work on one repository, and land one approved, checked commit at a time.",
}
_FIRST_STEPS = {
    "commands": "toolkit doctor\ntoolkit exec '6 * 7'\ntoolkit repl",
    "stream_commands": "codeless init\ncodeless create example\ncodeless status",
}


def toolkit() -> int:
    if sys.argv[1:2] == ["stream"]:
        return _run("toolkit stream", sys.argv[2:])
    return _run("toolkit", sys.argv[1:])


def codeless() -> int:
    return _run("codeless", sys.argv[1:])


def _run(program: str, argv: list[str]) -> int:
    code = main(program, argv)
    gc.freeze()  # Python's last collection, as it exits, would take a tenth of a command such as `codeless status`.
    return code


def main(program: str, argv: list[str]) -> int:
    prefix = "toolkit" if program == "toolkit" else "codeless"
    try:
        args = _parse(program, argv)
        return args.run(args) or 0
    except ToolkitError as error:
        terminal.status(f"{prefix}: {error}")
        return error.exit_code
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # Python flushes stdout again as it exits, and would complain a second time.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        terminal.status(f"{prefix}: {error}")
        return 1


def full_parser(program: str) -> argparse.ArgumentParser:
    """The parser of every command, for help and completion."""
    return _add_commands(argparse.ArgumentParser(prog=program), program)


def examples(lines: str) -> str:
    """The end of a help text. Its parser needs `RawDescriptionHelpFormatter`."""
    return "examples:\n" + "\n".join(f"  {line}" for line in lines.strip().splitlines())


def _add_commands(parser: argparse.ArgumentParser, program: str) -> argparse.ArgumentParser:
    parser.description = _ABOUT[_PACKAGES[program]]
    parser.epilog = f"{examples(_FIRST_STEPS[_PACKAGES[program]])}\n\n`{program} COMMAND --help` has more."
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in _command_names(program):
        module = _command(program, name)
        _configure(commands.add_parser(name, help=(module.__doc__ or "").partition("\n")[0]), module)
    if program == "toolkit":
        _add_commands(commands.add_parser("stream", help="The same program as `codeless`."), "toolkit stream")
    return parser


def _parse(program: str, argv: list[str]) -> argparse.Namespace:
    if argv and argv[0] in _command_names(program):
        parser = argparse.ArgumentParser(prog=f"{program} {argv[0]}")
        _configure(parser, _command(program, argv[0]))
        return parser.parse_args(argv[1:])
    return full_parser(program).parse_args(argv or ["--help"])


def _configure(parser: argparse.ArgumentParser, module: ModuleType) -> None:
    parser.description = module.__doc__
    parser.epilog = examples(module.EXAMPLES)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.set_defaults(run=module.run)
    module.configure(parser)


def _command_names(program: str) -> list[str]:
    files = os.listdir(os.path.join(os.path.dirname(__file__), _PACKAGES[program]))
    return sorted(name.removesuffix(".py") for name in files if name.endswith(".py") and not name.startswith("_"))


def _command(program: str, name: str) -> ModuleType:
    return import_module(f"toolkit.cli.{_PACKAGES[program]}.{name}")
