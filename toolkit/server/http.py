"""`toolkit serve --http`: MCP over streamable HTTP, with an engine for each bearer token."""

import asyncio
import logging
import re
import socket
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, contextmanager

import uvicorn
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from toolkit.errors import ToolkitError, UsageError
from toolkit.server.http_gate import Gate
from toolkit.server.http_tokens import bearer_tokens, given_tokens, token_file
from toolkit.server.mcp_server import McpServer
from toolkit.server.mcp_tools import open_tools
from toolkit.tools.project import ProjectTools

_ADDRESS = re.compile(r"(?:(\[[0-9A-Fa-f:.]+\]|[\w.-]*):)?(\d{1,5})", re.ASCII)
# Room for the largest Cell, 8 MiB, with JSON's escapes.
_LARGEST_REQUEST = 32 * 1024 * 1024
_SHORTEST_SOUND_TOKEN = 16


async def serve_http(address: str, project: str, tools: ProjectTools, notify: Callable[[str], None]) -> None:
    """Serves MCP at /mcp on `address` (HOST:PORT) until it is cancelled."""
    host, port = parse_address(address)
    tokens = bearer_tokens(project)
    if min(map(len, tokens)) < _SHORTEST_SOUND_TOKEN:
        notify(f"A token in TOOLKIT_TOKEN has under {_SHORTEST_SOUND_TOKEN} characters, and could be guessed.")
    registry = tools.registry_with_default("codemode-only")
    async with AsyncExitStack() as stack:
        listener = stack.enter_context(_listen(host, port))
        # The engines come first, so that their clean-up is outside the cancel scopes of the managers.
        servers = [
            McpServer(await stack.enter_async_context(open_tools(tools, registry, notify, each))) for each in tokens
        ]
        applications = {}
        for token, server in zip(tokens, servers, strict=True):
            manager = StreamableHTTPSessionManager(server, max_request_body_size=_LARGEST_REQUEST)
            await stack.enter_async_context(manager.run())
            stack.callback(asyncio.create_task(server.watch()).cancel)
            applications[token] = manager.asgi_app
        where = "TOOLKIT_TOKEN" if given_tokens() else token_file(project)
        notify(f"Serving MCP at http://{host}:{listener.getsockname()[1]}/mcp with the bearer token in {where}")
        await _WebServer(Gate(host, applications)).serve_until_cancelled(listener)


def parse_address(address: str) -> tuple[str, int]:
    """The host, which is loopback unless one is named, and the port."""
    found = _ADDRESS.fullmatch(address)
    if not found or int(found[2]) > 65535:
        raise UsageError(f"Cannot listen on {address!r}", "it is not HOST:PORT", "Write it as in 127.0.0.1:8765.")
    return found[1] or "127.0.0.1", int(found[2])


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
    try:
        listener = socket.create_server((host.strip("[]"), port), family=family)
    except OSError as error:
        why = (error.strerror or str(error)).partition(" (while")[0]
        raise ToolkitError(f"Cannot listen on {host}:{port}", why, "Choose another address.") from None
    # Connections inherit it. Without it, each reply waits 40 ms between its header and its body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class _WebServer(uvicorn.Server):
    def __init__(self, gate: Gate) -> None:
        logging.getLogger("uvicorn").addHandler(logging.NullHandler())
        super().__init__(
            uvicorn.Config(
                gate,
                lifespan="off",
                ws="none",
                log_config=None,
                access_log=False,
                server_header=False,
                proxy_headers=False,
                timeout_graceful_shutdown=2,
            )
        )

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals are the caller's business."""
        yield

    async def serve_until_cancelled(self, listener: socket.socket) -> None:
        serving = asyncio.create_task(self.serve([listener]))
        try:
            await asyncio.shield(serving)
        finally:
            self.should_exit = True
            # Event streams never end by themselves.
            for connection in list(self.server_state.connections):
                connection.transport.abort()
            await asyncio.wait([serving])
