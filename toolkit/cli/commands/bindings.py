"""List a Session's variables: each one's name, kind, shape and rough size. No getter or other Cell code runs."""

import argparse

from toolkit.cli import options, results, terminal

EXAMPLES = """
toolkit bindings docs
toolkit bindings 3f2a91c0 --json
"""


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_session(parser)
    options.add_json(parser)
    options.add_project(parser)


def run(args: argparse.Namespace) -> int:
    result = results.ask_about_session(args, "bindings")
    if args.json or result["result"] == "failed":
        return results.show(result, as_json=args.json)
    rows = [(each["name"], each["kind"], terminal.size(each["bytes"]), each["shape"]) for each in result["data"]]
    if rows:
        terminal.table([("NAME", "KIND", "SIZE", "SHAPE"), *rows])
    else:
        terminal.status("That Session has no bindings.")
    return 0
