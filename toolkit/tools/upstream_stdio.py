"""The channel to an upstream MCP server that is a program.

The `mcp` package's own never tells that the process has exited, so a call would hang while a child of the server held
the pipe. It also reads lines of any length, and passes each message through two more tasks.
"""

import asyncio
import json
import os
import signal
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, Self

import anyio
import mcp_types as types
import orjson
from mcp.client.stdio import get_default_environment
from mcp.shared.message import SessionMessage

from toolkit.errors import ToolkitError
from toolkit.settings.model import Server
from toolkit.tools.upstream_calls import QuickCalls

# Above the 8 MiB that a Cell accepts, so that a large result meets that limit's message.
LARGEST_MESSAGE = 64 * 1024 * 1024
_STDERR_KEPT = 64 * 1024
_GRACE_SECONDS = 1.0
_LAST_OUTPUT_SECONDS = 0.2
_STRAY_LINES_PER_PAUSE = 20


class ServerProcess(asyncio.SubprocessProtocol):
    """One run of the program. It is both the read stream and the write stream of an `mcp` client."""

    def __init__(self, on_end: Callable[[], None]) -> None:
        self.stderr = b""
        """The end of what the program wrote there."""
        self.ending = "it exited"
        self.calls = QuickCalls(self._write)
        self._on_end = on_end
        self._stdout = asyncio.StreamReader(LARGEST_MESSAGE)
        self._exited = asyncio.Event()
        self._drained = asyncio.Event()

    @asynccontextmanager
    async def open(self, server: Server, project: str) -> AsyncIterator[Any]:
        cwd = os.path.join(project, server.cwd)
        if not os.path.isdir(cwd):
            raise ToolkitError("its `cwd` is not a folder")
        environment = get_default_environment() | server.env
        with anyio.CancelScope(shield=True):
            await asyncio.get_running_loop().subprocess_exec(
                lambda: self, server.command, *server.args, env=environment, cwd=cwd, start_new_session=True
            )
        try:
            yield self, self
        finally:
            with anyio.CancelScope(shield=True):
                await self._stop()

    def connection_made(self, transport: Any) -> None:
        self._process: asyncio.SubprocessTransport = transport
        self._stdin: asyncio.WriteTransport = transport.get_pipe_transport(0)
        self._stdout.set_transport(transport.get_pipe_transport(1))

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 1:
            self._stdout.feed_data(data)
        else:
            self.stderr = (self.stderr + data)[-_STDERR_KEPT:]

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self._stdout.feed_eof()
        elif fd == 0:
            # A server that has closed its stdin can never be asked again.
            asyncio.get_running_loop().call_later(3 * _GRACE_SECONDS, self._process.close)

    def process_exited(self) -> None:
        if code := self._process.get_returncode():
            self.ending = f"it exited with code {code}" if code > 0 else f"it exited on signal {-code}"
        self._exited.set()
        self._signal_group(signal.SIGTERM)
        asyncio.get_running_loop().call_later(_LAST_OUTPUT_SECONDS, self._process.close)

    def connection_lost(self, exc: Exception | None) -> None:
        self._drained.set()

    async def send(self, item: SessionMessage) -> None:
        if self._stdin.is_closing():
            await self._wait_for(self._drained)
            self._end()
            raise anyio.BrokenResourceError
        self._write(item.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> SessionMessage:
        stray = 0
        try:
            while line := await self._stdout.readline():
                fields = _parse(line)
                if fields and self.calls.take(fields):
                    continue
                if fields and (message := _message(fields)):
                    return message
                stray += 1
                if stray % _STRAY_LINES_PER_PAUSE == 0:
                    await asyncio.sleep(0.002)  # A flood of other text must not starve other tasks and threads.
            await self._wait_for(self._drained)
        except ValueError:
            self.ending = f"it sent a message of more than {LARGEST_MESSAGE // 2**20} MiB"
        self._end()
        raise StopAsyncIteration

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        """The streams end with the process."""

    def _write(self, line: bytes) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(line)

    def _end(self) -> None:
        self._on_end()
        self.calls.end()

    async def _stop(self) -> None:
        """Closes stdin, then signals, as MCP prescribes."""
        self._end()
        try:
            self._stdin.close()
            if not await self._wait_for(self._exited):
                self._signal_group(signal.SIGTERM)
                await self._wait_for(self._exited)
        finally:
            if not self._drained.is_set():
                self._signal_group(signal.SIGKILL)
            await self._wait_for(self._drained)
            self._process.close()

    def _signal_group(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.get_pid(), number)

    async def _wait_for(self, event: asyncio.Event) -> bool:
        with anyio.move_on_after(_GRACE_SECONDS):
            await event.wait()
        return event.is_set()


def _parse(line: bytes) -> dict[str, Any] | None:
    """The message on `line`, or `None` for the banners and logs that servers print by mistake."""
    try:
        fields = orjson.loads(line)
    except ValueError:
        try:
            # orjson refuses bad UTF-8, and the half of an emoji that JavaScript leaves when it cuts a string.
            fields = json.loads(line.decode("utf-8-sig", errors="replace"))
        except (ValueError, RecursionError):
            return None
    return fields if isinstance(fields, dict) and "jsonrpc" in fields else None


def _message(fields: dict[str, Any]) -> SessionMessage | None:
    try:
        return SessionMessage(types.jsonrpc_message_adapter.validate_python(fields, by_name=False))
    except ValueError:
        if "method" in fields or type(fields.get("id")) is not int:
            return None
        error = types.ErrorData(code=types.PARSE_ERROR, message="its answer is not valid JSON-RPC")
        return SessionMessage(types.JSONRPCError(jsonrpc="2.0", id=fields["id"], error=error))
