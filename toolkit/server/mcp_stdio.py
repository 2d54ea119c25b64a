"""`toolkit mcp`: one client, on stdin and stdout."""

import asyncio
import fcntl
import os
import signal
import stat
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, suppress
from typing import Any

import anyio
from mcp.server.stdio import stdio_server

from toolkit.server.mcp_server import McpServer
from toolkit.server.mcp_tools import open_tools
from toolkit.tools.project import ProjectTools

_CHUNK = 256 * 1024
_PIPE_BYTES = 2**20


async def serve_stdio(project: str, notify: Callable[[str], None], stream: str | None = None) -> None:
    """Serves until the client closes stdin or a signal asks to stop, then ends the Sessions and the servers."""
    serving = anyio.CancelScope()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, serving.cancel)
    pipes: Any = _Pipes(on_broken=serving.cancel)
    async with AsyncExitStack() as stack:
        tools = await stack.enter_async_context(ProjectTools(project, default_exposure="codemode-only", notify=notify))
        registry = tools.registry
        if stream is not None:
            from toolkit.streams.join import stream_workspace

            joined = await asyncio.to_thread(stream_workspace, project, stream, notify)
            stack.push_async_callback(joined.workspace.aclose)
            registry = tools.registry_for(joined.workspace, joined.contained)
        server = McpServer(await stack.enter_async_context(open_tools(tools, registry, notify)))
        with serving:
            async with stdio_server(pipes, pipes) as (read, write), anyio.create_task_group() as tasks:
                tasks.start_soon(server.watch)
                await server.run(read, write, server.create_initialization_options())
                tasks.cancel_scope.cancel()


class _Pipes:
    """Stdin and stdout on the event loop. The library's own use threads, which are slower and outlast a signal."""

    def __init__(self, on_broken: Callable[[], None]) -> None:
        self._on_broken = on_broken
        self._input, self._output = os.dup(0), os.dup(1)
        # From here on, neither a stray `print` nor a child process can touch the protocol.
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        self._pollable = _is_pipe(self._input) or os.isatty(self._input)
        if _is_pipe(self._output):
            os.set_blocking(self._output, False)
            # At the usual 64 KiB, a large result has both processes wait for each other dozens of times.
            with suppress(AttributeError, OSError):  # Only Linux can, and only with a pipe.
                fcntl.fcntl(self._output, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)

    async def __aiter__(self) -> AsyncIterator[str]:
        pending = bytearray()
        while chunk := await self._read():
            pending += chunk
            if b"\n" in chunk:
                *lines, pending = pending.split(b"\n")
                for line in lines:
                    if line.strip():
                        yield line.decode(errors="replace")
        if pending.strip():
            yield pending.decode(errors="replace")

    async def _read(self) -> bytes:
        if self._pollable:
            await anyio.wait_readable(self._input)
        with suppress(ConnectionError):
            return os.read(self._input, _CHUNK)
        return b""

    async def write(self, text: str) -> None:
        rest = memoryview(text.encode())
        while rest:
            try:
                rest = rest[os.write(self._output, rest) :]
            except BlockingIOError:
                await anyio.wait_writable(self._output)
            except ConnectionError:
                return self._on_broken()
        return None

    async def flush(self) -> None:
        """`write` keeps nothing back."""


def _is_pipe(descriptor: int) -> bool:
    mode = os.fstat(descriptor).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)
