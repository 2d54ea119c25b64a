"""Show everything that a stream would land: its commit, its edits and its new files."""

import argparse

from toolkit.cli import options, terminal

EXAMPLES = """
codeless diff search
codeless diff search --stat
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("slug", metavar="SLUG", help="the stream")
    parser.add_argument("--stat", action="store_true", help="show only how much each file changed")
    options.add_project(parser)


def run(args: argparse.Namespace) -> None:
    import sys

    from toolkit.streams.diff import diff
    from toolkit.streams.stream import Stream

    patch = diff(Stream.find(args.slug, args.project), args.stat)
    if not sys.stdout.isatty():
        sys.stdout.buffer.write(patch)  # Exact bytes, so that `git apply` takes it.
        sys.stdout.flush()
    elif patch:
        terminal.data(patch.decode(errors="backslashreplace").removesuffix("\n"))
