"""Speaks MCP for `McpTools`, in both protocol eras: the handshake (2025-11-25) and the stateless one (2026-07-28)."""

import asyncio
import itertools
import logging
from contextlib import suppress
from typing import Any

import mcp_types as types
import pydantic
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.models import InitializationOptions
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged

from toolkit import __version__
from toolkit.errors import ToolkitError
from toolkit.server.mcp_tools import McpTools

_Context = ServerRequestContext[Any, Any]
_WATCH_SECONDS = 1.0
_PROGRESS_SECONDS = 1.0

# Without a handler, Python prints a traceback for each malformed message.
logging.getLogger("mcp").addHandler(logging.NullHandler())


class McpServer(Server[Any]):
    def __init__(self, tools: McpTools) -> None:
        self._tools = tools
        self._changes = InMemorySubscriptionBus()
        self._told: list[dict[str, Any]] | None = None
        super().__init__(
            "toolkit",
            version=__version__,
            get_tool_input_schema=tools.input_schema,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            on_subscriptions_listen=ListenHandler(self._changes),
        )
        self.middleware.clear()  # Tracing, which costs time in each call and has nowhere to report.
        self.add_notification_handler("notifications/initialized", types.NotificationParams, self._announce_changes)

    def create_initialization_options(self, *_: Any, **__: Any) -> InitializationOptions:
        return super().create_initialization_options(NotificationOptions(tools_changed=True))

    async def watch(self) -> None:
        """Follows the settings and the upstream servers, and tells clients when their list is out of date."""
        changed = asyncio.Event()
        self._tools.registry.listeners.append(changed.set)
        try:
            while True:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_WATCH_SECONDS):
                        await changed.wait()
                with suppress(ToolkitError):  # It is among the notices, and each call reports it.
                    self._tools.project.reload()
                changed.clear()
                if self._told is not None and self._told is not self._tools.listing():
                    self._told = self._tools.listing()
                    await self._changes.publish(ToolsListChanged())
        finally:
            self._tools.registry.listeners.remove(changed.set)

    async def _list_tools(self, context: _Context, params: object) -> types.ListToolsResult:
        with suppress(ToolkitError):
            await self._tools.prepare(None)
        listing = self._tools.listing()
        self._told = self._told or listing
        return types.ListToolsResult.model_validate({"tools": listing})

    async def _call_tool(self, context: _Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        ticker = None
        if context.meta and context.meta.get("progress_token") is not None:
            await context.session.report_progress(0, message="running")
            ticker = asyncio.create_task(_report_progress(context))
        try:
            return types.CallToolResult.model_validate(await self._tools.call_tool(params.name, params.arguments or {}))
        except pydantic.ValidationError:  # The library would blame the client's parameters.
            why = f"{params.name} ran, but its result is not valid MCP."
            return types.CallToolResult(content=[types.TextContent(text=why)], is_error=True)
        finally:
            if ticker:
                ticker.cancel()

    async def _announce_changes(self, context: _Context, params: object) -> None:
        """Runs for as long as a handshake-era connection lasts. Later clients subscribe instead."""
        changed = asyncio.Event()
        unsubscribe = self._changes.subscribe(lambda event: changed.set())
        try:
            while await changed.wait():
                changed.clear()
                await context.session.send_tool_list_changed()
        finally:
            unsubscribe()


async def _report_progress(context: _Context) -> None:
    for seconds in itertools.count(1):
        await asyncio.sleep(_PROGRESS_SECONDS)
        await context.session.report_progress(seconds, message=f"running for {seconds} s")
