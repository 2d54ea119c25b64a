"""One connection to an upstream MCP server, from its start to its end. Importing it imports `mcp`, which is slow."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import anyio
import mcp_types as types
import pydantic
from mcp import Client
from mcp.client.subscriptions import SubscriptionLost
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from toolkit import __version__
from toolkit.errors import ToolError, ToolkitError
from toolkit.settings.variables import Expanded
from toolkit.tools.tool import ToolResult
from toolkit.tools.upstream_http import WebChannel
from toolkit.tools.upstream_listing import Lister, Listing, first_problem
from toolkit.tools.upstream_stdio import ServerProcess

_STDERR_SHOWN = 600
_CLOSING_SECONDS = 8
_RELIST_PAUSE_SECONDS = 0.05

# Without a handler, Python prints the library's tracebacks, and in them whatever a server sent.
for _logger in ("mcp", "client"):
    logging.getLogger(_logger).addHandler(logging.NullHandler())


class SessionExpired(ToolError):
    """The server had forgotten this connection, so it did not run the call."""


class Connection:
    def __init__(self, name: str, settings: Expanded, project: str, on_tools: Callable[[Listing], None]) -> None:
        self.usable = False
        self._name = name
        self._settings = settings
        self._project = project
        self._on_tools = on_tools
        self._client: Client | None = None
        self._greeted = False
        self._ended = asyncio.Event()
        self._stale = asyncio.Event()
        self._listing = asyncio.Lock()
        self._lister = Lister()
        self._scope = anyio.CancelScope()
        self._process = ServerProcess(self._end)
        self._web = WebChannel()
        self._call: Callable[[str, dict[str, Any]], Awaitable[dict[str, Any]]] = self._call_through_client

    async def run(self) -> None:
        """Connects, reports the tools and each change of them, and returns at the end. Raises `ToolkitError`."""
        with self._scope:
            self._scope.deadline = anyio.current_time() + self._settings.server.startup_timeout_seconds
            try:
                try:
                    await self._serve("auto")
                except* ConnectionClosedError:
                    if self._greeted or self._settings.server.url:
                        raise
                    # Some older servers exit when their first message is not `initialize`.
                    self._ended.clear()
                    self._process = ServerProcess(self._end)
                    await self._serve("legacy")
            except Exception as error:
                raise ToolkitError(self._explain(error)) from None
            finally:
                self.usable = False
        if self._client is None:
            seconds = self._settings.server.startup_timeout_seconds
            raise ToolkitError(f"it was not ready within {seconds:g} s (startup_timeout_seconds){self._last_words()}")

    def close(self) -> None:
        """Makes `run` stop the server and return. A task's own `cancel` would break through the library's clean-up."""
        if self._client is None:
            self._scope.cancel()
        self._end()

    async def call(self, tool: str, arguments: dict[str, Any]) -> ToolResult:
        try:
            result = await self._call(tool, arguments)
        except Exception as error:
            raise self._call_failure(error) from None
        content, data = result["content"], result.get("structuredContent")
        if result.get("isError"):
            text = "\n".join(str(block["text"]) for block in content if "text" in block)
            raise ToolError(
                f"{self._name}_{tool} failed", self._settings.redact(text or str(data or "no reason given"))
            )
        return ToolResult(content, data)

    async def catch_up(self) -> None:
        """Applies a change of the tool list that the server has announced."""
        async with self._listing:
            if self._stale.is_set() and self._client and self.usable:
                self._stale.clear()
                # On a failure the last list stands, and calls will tell what is wrong.
                with suppress(MCPError, ToolkitError, ValueError, TimeoutError):
                    with anyio.fail_after(self._settings.server.startup_timeout_seconds):
                        self._on_tools(await self._lister.fetch(self._client))

    async def _serve(self, mode: str) -> None:
        server = self._settings.server
        client = Client(
            self._lister.screened(self._web.open(server) if server.url else self._process.open(server, self._project)),
            mode=mode,
            client_info=types.Implementation(name="toolkit", version=__version__),
            message_handler=self._on_message,
            validate_tool_results=False,
            cache=None,
        )
        async with client, anyio.create_task_group() as tasks:
            self._greeted = True
            offered = client.server_capabilities.tools
            modern = client.protocol_version in MODERN_PROTOCOL_VERSIONS
            if server.command and not modern:
                self._call = self._process.calls.call
            if modern and offered and offered.list_changed:
                tasks.start_soon(self._listen, client)
            tools = await self._lister.fetch(client)
            self._scope.deadline = float("inf")
            self._client, self.usable = client, not self._ended.is_set()
            self._on_tools(tools)
            tasks.start_soon(self._follow_changes)
            await self._ended.wait()
            self._scope.deadline = anyio.current_time() + _CLOSING_SECONDS
            tasks.cancel_scope.cancel()

    async def _call_through_client(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        assert self._client is not None
        result = await self._client.call_tool(tool, arguments)
        content = [block.model_dump(by_alias=True, exclude_none=True) for block in result.content]
        return {"content": content, "structuredContent": result.structured_content, "isError": result.is_error}

    def _end(self) -> None:
        self.usable = False
        self._ended.set()

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._stale.set()

    async def _listen(self, client: Client) -> None:
        """Since 2026-07-28, a server announces changes only to those who subscribe."""
        with suppress(MCPError):
            while True:
                with suppress(SubscriptionLost):
                    async with client.listen(tools_list_changed=True) as changes:
                        self._stale.set()  # Nothing from before the subscription is replayed.
                        async for _ in changes:
                            self._stale.set()
                await anyio.sleep(1)

    async def _follow_changes(self) -> None:
        while True:
            await self._stale.wait()
            await self.catch_up()
            await anyio.sleep(_RELIST_PAUSE_SECONDS)

    def _call_failure(self, error: Exception) -> ToolError:
        what = f"The call to MCP server {self._name!r} failed"
        if isinstance(error, SessionNotFoundError):
            self._end()
            return SessionExpired(what, "it has forgotten this connection")
        if isinstance(error, ConnectionClosedError):
            return ToolError(what, self._explain(error), "The call is not retried; the next one connects again.")
        return ToolError(what, self._explain(error))

    def _explain(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, ConnectionClosedError) and not self._settings.server.url:
            return self._process.ending + self._last_words()
        if isinstance(error, ConnectionClosedError):
            why = f"the connection failed ({error.__cause__ or error})"
        elif isinstance(error, OSError) and self._settings.server.command:
            why = f"cannot run {self._settings.server.command}: {error.strerror}"
        elif isinstance(error, pydantic.ValidationError):
            why = f"its answer is not valid MCP ({first_problem(error)})"
        else:
            why = self._web.refusal or str(error) or type(error).__name__
        return self._settings.redact(why)

    def _last_words(self) -> str:
        text = " ".join(self._settings.redact(self._process.stderr.decode(errors="replace")).split())
        return f" (stderr: {text[-_STDERR_SHOWN:]})" if text else ""
