"""Bring a stream up to date after a landing, and print how its next planner session starts.

Run it in the stream's worktree.
"""

import argparse

from toolkit.cli import options, terminal

EXAMPLES = """
codeless next ../../stream/search/changes/001.md "$(git rev-parse HEAD)"
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="the numbered change that landed")
    parser.add_argument("commit", metavar="COMMIT", help="its full commit hash")
    options.add_project(parser)


def run(args: argparse.Namespace) -> None:
    from toolkit.streams.changes import stream_of_change
    from toolkit.streams.handoff import prepare_next

    stream = stream_of_change(args.file, args.project)
    terminal.json_value(prepare_next(stream, args.file, args.commit, terminal.status).to_dict())
