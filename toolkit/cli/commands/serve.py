"""Run the project's orchestrator in the foreground, and with --http also an MCP server.

Other commands start an orchestrator by themselves. This one never exits for being idle.
"""

import argparse

from toolkit.cli import options, results
from toolkit.locations import find_project

EXAMPLES = """
toolkit serve
toolkit serve --http 127.0.0.1:8765
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--http", metavar="HOST:PORT", help="also serve MCP at /mcp, behind a bearer token")
    parser.add_argument("--on-demand", action="store_true", help=argparse.SUPPRESS)
    options.add_project(parser)


def run(args: argparse.Namespace) -> None:
    import asyncio

    from toolkit.server.orchestrator import serve

    asyncio.run(serve(find_project(args.project), results.notify, on_demand=args.on_demand, http=args.http))
