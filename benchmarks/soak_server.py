"""The soak's upstream MCP server, on the official SDK."""

import asyncio

from mcp.server.mcpserver import MCPServer

server = MCPServer("soak", log_level="ERROR")


@server.tool()
async def echo(message: str) -> str:
    await asyncio.sleep(hash(message) % 20 / 1000)  # So that answers overtake each other.
    return f"Echo: {message}"


if __name__ == "__main__":
    server.run()
