"""Store a Session's plain-data variables, so that `toolkit restore` can start a new Session from them.

Plain data is JSON, Map, Set, Date and BigInt. Each other variable, such as a function, is named as not kept.
"""

import argparse
import time
from typing import Any

from toolkit.cli import options, results, terminal
from toolkit.locations import find_project

EXAMPLES = """
toolkit checkpoint docs
toolkit checkpoint --list
toolkit checkpoint --delete docs
"""


def configure(parser: argparse.ArgumentParser) -> None:
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("session", nargs="?", metavar="ID", help="a Session's ID, a unique prefix of it, or its name")
    action.add_argument("--list", action="store_true", help="list the project's checkpoints")
    action.add_argument("--delete", metavar="ID", help="delete the checkpoint of this Session or name")
    options.add_json(parser)
    options.add_project(parser)


def run(args: argparse.Namespace) -> int:
    if args.session is not None:
        result = results.ask_about_session(args, "checkpoint")
        return results.show(result, as_json=args.json) if args.json or result["result"] == "failed" else 0
    from toolkit.codemode.checkpoints import Checkpoints

    checkpoints = Checkpoints(find_project(args.project))
    if args.list:
        _show(checkpoints.listing(), args.json)
        return 0
    checkpoints.delete(args.delete)
    if args.json:
        terminal.json_value({"deleted": args.delete})
    else:
        terminal.status(f"Deleted the checkpoint {args.delete!r}.")
    return 0


def _show(entries: list[dict[str, Any]], as_json: bool) -> None:
    if as_json:
        terminal.json_value(entries)
        return
    if rows := [_row(entry) for entry in entries if "problem" not in entry]:
        terminal.table([("SESSION", "NAME", "SAVED", "KEPT", "NOT KEPT", "SIZE"), *rows])
    elif not entries:
        terminal.status("No checkpoints. `toolkit checkpoint ID` makes one.")
    for entry in entries:
        if "problem" in entry:
            results.notify(entry["problem"])


def _row(entry: dict[str, Any]) -> tuple[str, ...]:
    saved = time.strftime("%Y-%m-%d %H:%M", time.localtime(entry["created"]))
    counts = str(len(entry["kept"])), str(len(entry["skipped"]))
    return entry["sessionId"][:8], entry["name"] or "-", saved, *counts, terminal.size(entry["bytes"])
