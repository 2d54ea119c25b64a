"""Takes a Cell from the command line, a file or stdin."""

import argparse
import sys

from toolkit.errors import ToolkitError, UsageError

# Past the Cell limit, which the engine then reports. It keeps an endless input from being read to its end.
_ENOUGH_CHARACTERS = 1024 * 1024 + 1


def add_cell(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument("code", nargs="?", metavar="CODE", help="the Cell's TypeScript, or - for stdin")
    source.add_argument("-f", "--file", metavar="FILE", help="read the Cell from a UTF-8 file")


def read_cell(args: argparse.Namespace) -> str:
    if args.code not in (None, "-"):
        return str(args.code)
    if args.code is None and args.file is None and sys.stdin.isatty():
        raise UsageError("No Cell was given", next_step="Pass its code, -f FILE, or - for stdin.")
    from_stdin = args.file in (None, "-")
    what = "Cannot read the Cell from " + ("stdin" if from_stdin else args.file)
    try:
        with open(0 if from_stdin else args.file, encoding="utf-8-sig", closefd=not from_stdin) as file:
            script = file.read(_ENOUGH_CHARACTERS)
    except UnicodeDecodeError:
        raise ToolkitError(what, "it is not UTF-8", "Save it as UTF-8.") from None
    except OSError as error:
        raise ToolkitError(what, error.strerror or "", "Check the path.") from None
    if not script and args.code is None and args.file is None:
        raise UsageError("No Cell was given", next_step="Pass its code, -f FILE, or - for stdin.")
    return script
