"""End a Session: stop its Cell and its tools, and drop its variables."""

import argparse

from toolkit.cli import options, results

EXAMPLES = """
toolkit cancel slow
toolkit cancel 3f2a91c0 --json
"""


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_session(parser)
    options.add_json(parser)
    options.add_project(parser)


def run(args: argparse.Namespace) -> int:
    return results.show(results.ask_about_session(args, "cancel"), as_json=args.json, success="cancelled")
