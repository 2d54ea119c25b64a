"""List or search the tools that Cells can call.

This starts the upstream servers to ask for their tools, and fails if one of them does not start.
"""

import argparse
import sys
from typing import TYPE_CHECKING

from toolkit.cli import options, terminal
from toolkit.locations import find_project

if TYPE_CHECKING:
    from toolkit.tools.project import ProjectTools
    from toolkit.tools.tool import Tool

EXAMPLES = """
toolkit tools
toolkit tools "list pull requests"
toolkit tools read --dts
toolkit tools --dts > tools.d.ts
"""
_WIDEST_NAME = 44


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("query", nargs="*", metavar="QUERY", help="words to search for, or exact names")
    parser.add_argument("--dts", action="store_true", help="print TypeScript declarations")
    options.add_json(parser)
    options.add_project(parser)


def run(args: argparse.Namespace) -> int:
    import asyncio

    return asyncio.run(_run(args, find_project(args.project)))


async def _run(args: argparse.Namespace, project: str) -> int:
    from toolkit.tools.declarations import declarations
    from toolkit.tools.project import ProjectTools
    from toolkit.tools.search import SearchIndex

    query = " ".join(args.query)
    async with ProjectTools(project, notify=lambda notice: terminal.status(f"toolkit: {notice}")) as tools:
        await _wait_for_servers(tools)
        found = list(tools.registry.in_cells.values())
        if query:
            index = SearchIndex(found)
            found = (args.dts and index.named(query)) or index.search(query)
        if args.json:
            terminal.json_value(declarations(found) if args.dts else [_as_json(tool) for tool in found])
        elif args.dts:
            terminal.data(declarations(found).rstrip())
        elif found:
            terminal.data(_table(found))
        else:
            terminal.status(f"No tool matches {query!r}." if query else "Cells can call no tools.")
        return int(any(server.failure for server in tools.servers.values()))


async def _wait_for_servers(tools: "ProjectTools") -> None:
    await tools.refresh()
    if slow := [server for server in tools.servers.values() if not (server.listed or server.failure)]:
        terminal.status(f"Waiting for {', '.join(server.name for server in slow)} to start...")
        await tools.refresh(patience=2 * max(server.settings.startup_timeout_seconds for server in slow) + 10)


def _as_json(tool: "Tool") -> dict[str, object]:
    fields = {"name": tool.name, "description": tool.description, "inputSchema": tool.input_schema}
    optional = {"outputSchema": tool.output_schema, "annotations": tool.annotations}
    return {**fields, **{key: value for key, value in optional.items() if value}}


def _table(tools: list["Tool"]) -> str:
    import shutil

    from toolkit.tools.search import summary

    width = min(max(len(tool.name) for tool in tools), _WIDEST_NAME)
    room = max(shutil.get_terminal_size().columns - width - 2, 20) if sys.stdout.isatty() else 200
    return terminal.printable("\n".join(f"{tool.name:{width}}  {summary(tool, room)}".rstrip() for tool in tools))
