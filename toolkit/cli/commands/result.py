"""Show a Session's latest result, or that its Cell is still running."""

import argparse

from toolkit.cli import options, results

EXAMPLES = """
toolkit exec --name slow --no-wait 'await tools.sleep({ms: 2000}); "done"'
toolkit result slow
"""


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_session(parser)
    options.add_json(parser)
    options.add_project(parser)


def run(args: argparse.Namespace) -> int:
    return results.show(results.ask_about_session(args, "result"), as_json=args.json)
