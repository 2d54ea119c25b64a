"""Type-check a Cell against the tools and a Session's earlier Cells, without running it.

No tool is called, and no Session is started or changed. `toolkit exec --check` checks a Cell and then runs it.
"""

import argparse

from toolkit.cli import cell_input, options, results, terminal
from toolkit.locations import find_project
from toolkit.server import client

EXAMPLES = """
toolkit check 'await tools.read({path: "README.md"})'
toolkit check --name docs 'files.length'
toolkit check -f report.ts --json
"""


def configure(parser: argparse.ArgumentParser) -> None:
    cell_input.add_cell(parser)
    session = parser.add_mutually_exclusive_group()
    session.add_argument("--session", metavar="ID", help="check it as the next Cell of this Session")
    session.add_argument("--name", help="check it as `toolkit exec --name` would run it")
    parser.add_argument("--stream", metavar="SLUG", help="check it against this stream's tools")
    options.add_json(parser)
    options.add_project(parser)


def run(args: argparse.Namespace) -> int:
    script = cell_input.read_cell(args)
    fields = {"script": script, "session": args.session, "name": args.name, "stream": args.stream}
    result = client.request(find_project(args.project), "check", fields, results.notify, start=True)
    if args.json:
        return results.show(result, as_json=True)
    failed = result["result"] == "failed"
    terminal.status(result["error"]["message"] if failed else "The type check found no errors.")
    return int(failed)
