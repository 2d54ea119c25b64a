"""Run a TypeScript Cell, in a new Session or an existing one.

The Cell's last expression is its result. Top-level variables stay for the Session's next Cell. Ctrl-C cancels the Cell,
which ends its Session.
"""

import argparse

from toolkit.cli import cell_input, options, results
from toolkit.locations import find_project

EXAMPLES = """
toolkit exec '6 * 7'
toolkit exec --name docs 'const files = (await tools.find({pattern: "*.md"})).structuredContent.paths'
toolkit exec --name docs 'files.length'
toolkit exec -f report.ts --timeout-ms 5000 --json
"""


def configure(parser: argparse.ArgumentParser) -> None:
    cell_input.add_cell(parser)
    session = parser.add_mutually_exclusive_group()
    session.add_argument("--session", metavar="ID", help="continue this Session")
    session.add_argument("--name", help="continue the Session of this name, or create it")
    parser.add_argument("--timeout-ms", type=int, metavar="N", help="end the Session if the Cell runs for longer")
    parser.add_argument("--no-wait", action="store_true", help="return at once; `toolkit result` fetches the result")
    parser.add_argument("--check", action="store_true", help="type-check the Cell first, and run it only if it passes")
    parser.add_argument("--stream", metavar="SLUG", help="make the file and shell tools act in this stream")
    options.add_json(parser)
    options.add_project(parser)


def run(args: argparse.Namespace) -> int:
    fields = {
        "script": cell_input.read_cell(args),
        "session": args.session,
        "name": args.name,
        "timeoutMs": args.timeout_ms,
        "wait": not args.no_wait,
        "check": args.check,
        "stream": args.stream,
    }
    result = results.run_cell(find_project(args.project), fields)
    return results.show(result, as_json=args.json, source=fields["script"])
