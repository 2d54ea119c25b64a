"""The engine behind a socket: the orchestrator and its client, the MCP server, and the bridge for Pi."""
