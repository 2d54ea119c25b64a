"""An MCP server on stdio with as many tools as its argument says."""

import sys

import anyio
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

SCHEMA = {"type": "object", "properties": {"id": {"type": "integer", "description": "Which one"}}}
TOOLS = [types.Tool(name=f"t{n}", description=f"Gets thing {n}", input_schema=SCHEMA) for n in range(int(sys.argv[1]))]


async def list_tools(context: object, parameters: object) -> types.ListToolsResult:
    return types.ListToolsResult(tools=TOOLS)


async def call_tool(context: object, parameters: types.CallToolRequestParams) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(type="text", text=parameters.name)])


async def serve() -> None:
    server = Server("many", on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as (read, write):
        await server.run(read, write, server.create_initialization_options())


anyio.run(serve)
