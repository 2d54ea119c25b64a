"""Start a new Session from a checkpoint, and print its ID. No Cell is replayed, so no tool runs again."""

import argparse

from toolkit.cli import options, results, terminal
from toolkit.locations import find_project
from toolkit.server import client

EXAMPLES = """
toolkit restore docs
toolkit exec --session "$(toolkit restore 3f2a91c0)" 'files.length'
"""


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_session(parser)
    options.add_json(parser)
    options.add_project(parser)


def run(args: argparse.Namespace) -> int:
    result = client.request(
        find_project(args.project), "restore", {"session": args.session}, results.notify, start=True
    )
    if args.json or result["result"] == "failed":
        return results.show(result, as_json=args.json)
    terminal.data(result["sessionId"])
    return 0
