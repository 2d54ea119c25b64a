"""Start a trial Session, and report the isolation and limits that are really in force."""

import argparse

from toolkit.cli import options, results, terminal
from toolkit.locations import find_project

EXAMPLES = """
toolkit doctor
TOOLKIT_ISOLATION=process toolkit doctor --json
"""


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_json(parser)
    options.add_project(parser)


def run(args: argparse.Namespace) -> int:
    import asyncio

    from toolkit.server.doctor import examine

    report = asyncio.run(examine(find_project(args.project), results.notify))
    if args.json:
        terminal.json_value(report)
    else:
        terminal.table(list(report["facts"].items()))
        for warning in report["warnings"]:
            results.notify(warning)
        terminal.status(f"× {report['problem']}" if report["problem"] else "✓ Cells run.")
    return int(bool(report["problem"]))
