"""Serve CodeMode to an MCP client, on stdin and stdout.

The client starts this command. Its Sessions end when the client goes.
"""

import argparse
import sys

from toolkit.cli import options, terminal
from toolkit.locations import find_project

EXAMPLES = """
claude mcp add toolkit -- toolkit mcp
codex mcp add toolkit -- toolkit mcp
toolkit mcp --stream fix-login
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stream", metavar="SLUG", help="make the workspace tools act on this stream")
    options.add_project(parser)


def run(args: argparse.Namespace) -> None:
    import asyncio

    project = find_project(args.project)
    if sys.stdin.isatty():
        terminal.status("toolkit: Waiting for an MCP client on stdin. `toolkit mcp --help` shows how to add one.")
    asyncio.run(_serve(project, args.stream))


async def _serve(project: str, slug: str | None) -> None:
    from toolkit.server.mcp_stdio import serve_stdio

    await serve_stdio(project, lambda notice: terminal.status(f"toolkit: {notice}"), slug)
