"""The byte channel to an upstream MCP server, with what it takes to explain a failure."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any, Self

import httpx2
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from toolkit.errors import ToolkitError
from toolkit.settings.model import Server

_STDERR_KEPT = 64 * 1024
# Above the 8 MiB that a Cell accepts, so that a large result meets that limit's message.
_LARGEST_EVENT = 64 * 1024 * 1024
_CONNECT_SECONDS = 30


class Transport:
    """One run of a server's process, or one HTTP client."""

    def __init__(self, server: Server, project: str, on_end: Callable[[], None]) -> None:
        self.stderr = b""
        """The end of what the process wrote to stderr."""
        self.refusal = ""
        """Why the latest HTTP request was refused, if it was."""
        self._server = server
        self._project = project
        self._on_end = on_end

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Any]:
        async with AsyncExitStack() as stack:
            read, write = await stack.enter_async_context(
                await (self._http if self._server.url else self._stdio)(stack)
            )
            yield _WatchedStream(read, self._on_end), write

    async def _stdio(self, stack: AsyncExitStack) -> Any:
        server = self._server
        cwd = os.path.join(self._project, server.cwd)
        if not os.path.isdir(cwd):
            raise ToolkitError("its `cwd` is not a folder")
        reading, writing = os.pipe()
        stack.callback(os.close, reading)
        errlog = stack.enter_context(open(writing, "w"))  # noqa: SIM115
        os.set_blocking(reading, False)
        loop = asyncio.get_running_loop()
        loop.add_reader(reading, self._read_stderr, reading)
        stack.callback(loop.remove_reader, reading)
        stack.callback(self._read_stderr, reading)
        parameters = StdioServerParameters(command=server.command, args=server.args, env=server.env, cwd=cwd)
        return stdio_client(parameters, errlog)

    def _read_stderr(self, descriptor: int) -> None:
        with suppress(BlockingIOError):
            self.stderr = (self.stderr + os.read(descriptor, _STDERR_KEPT))[-_STDERR_KEPT:]

    async def _http(self, stack: AsyncExitStack) -> Any:
        server = self._server
        if not server.url.lower().startswith(("http://", "https://")):
            raise ToolkitError("its `url` does not begin with http:// or https://")
        for name, value in server.headers.items():
            # The HTTP library's own message would quote the value.
            if not (value.isascii() and value.isprintable()) or value != value.strip():
                raise ToolkitError(f"its header {name} has a line break, an outer space or a character beyond ASCII")
        client = httpx2.AsyncClient(
            headers=server.headers,
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
            event_hooks={"response": [self._note_refusal]},
        )
        await stack.enter_async_context(client)
        return streamable_http_client(
            server.url, http_client=client, max_sse_event_size=_LARGEST_EVENT, keep_open_on_network_error=True
        )

    async def _note_refusal(self, response: httpx2.Response) -> None:
        """The `mcp` client reports every HTTP status alike."""
        if response.request.method != "POST":
            return
        status = response.status_code
        if status == 401 and "authorization" not in response.request.headers:
            self.refusal = (
                "it demands a sign-in (HTTP 401), and the toolkit does not do OAuth. Put a token in its `headers`, "
                'as in Authorization = "Bearer ${TOKEN}", or run it through a stdio proxy that signs in'
            )
        elif status in (401, 403):
            self.refusal = (
                f"it refused access (HTTP {status}). Check the token in its `headers`: the toolkit does not do OAuth"
            )
        elif status in (404, 405):
            self.refusal = f"it answered HTTP {status}. Check that its `url` speaks streamable HTTP, not the older SSE"
        else:
            self.refusal = f"it answered HTTP {status}" if status > 405 else ""


class _WatchedStream:
    """Tells when the server's messages end, which the `mcp` client reveals only by failing the next call."""

    def __init__(self, stream: Any, on_end: Callable[[], None]) -> None:
        self._stream = stream
        self._on_end = on_end

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        return await self._stream.__anext__()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._on_end()
        await self._stream.aclose()
