"""An upstream MCP server as a source of tools: started in the background, and again after it fails."""

import asyncio
import hashlib
import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from toolkit.errors import ToolError, ToolkitError
from toolkit.settings.model import Server
from toolkit.settings.variables import Expanded
from toolkit.tools.tool import Tool, ToolResult

if TYPE_CHECKING:
    from toolkit.tools.upstream_connection import Connection
    from toolkit.tools.upstream_listing import Listing

_ANCESTORS = "TOOLKIT_UPSTREAM_OF"


class Upstream:
    def __init__(self, name: str, settings: Server, project: str, on_change: Callable[[], None]) -> None:
        self.name = name
        self.settings = settings
        self.tools: list[Tool] = []
        """The latest list. It outlasts a crash, since calling one of them restarts the server."""
        self.invalid: dict[str, str] = {}
        """What is wrong with each tool that was left out of that list, by the name that it would have."""
        self.listed = False
        self.failure = ""
        """Why the latest start failed, if it did."""
        self._project = project
        self._on_change = on_change
        self._listing: list[dict[str, Any]] = []
        self._connection: Connection | None = None
        self._runs: set[asyncio.Task[None]] = set()
        self._settled = asyncio.Event()
        self._launched = asyncio.Event()
        self._launched_at = 0.0
        self._closed = False
        self._start()

    async def wait_for_first_list(self, patience: float) -> None:
        """Waits until the first start has ended either way, or the server has had `patience` seconds in all."""
        if self.listed or self.failure:
            return
        await self._launched.wait()
        with suppress(TimeoutError):
            async with asyncio.timeout(self._launched_at + patience - time.monotonic()):
                await self._settled.wait()

    async def update(self) -> None:
        """Brings `tools` up to date, starting the server if need be. Raises `ToolError`."""
        await (await self._connected()).catch_up()

    async def aclose(self) -> None:
        self._closed = True
        if self._connection:
            self._connection.close()
        if self._runs:
            await asyncio.wait(self._runs)

    async def _call(self, tool: str, arguments: dict[str, Any]) -> ToolResult:
        connection = self._connection
        if connection is None or not connection.usable:
            connection = await self._connected_for(tool)
        try:
            return await connection.call(tool, arguments)
        except ToolError as error:
            from toolkit.tools.upstream_connection import SessionExpired

            if not isinstance(error, SessionExpired):
                raise
        return await (await self._connected_for(tool)).call(tool, arguments)

    async def _connected_for(self, tool: str) -> "Connection":
        connection = await self._connected()
        # The restarted server may no longer mark this tool read-only.
        if not any(each["name"] == tool for each in self._listing):
            raise ToolError(f"Cannot call {self.name}_{tool}", f"MCP server {self.name!r} no longer offers it")
        return connection

    async def _connected(self) -> "Connection":
        if self._settled.is_set() and not self._closed and not (self._connection and self._connection.usable):
            self._start()
        await self._settled.wait()
        if self._closed:
            raise ToolError(f"MCP server {self.name!r} was stopped")
        if self._connection is None or not self._connection.usable:
            raise ToolError(self.failure or f"MCP server {self.name!r} exited as soon as it had started")
        return self._connection

    def _start(self) -> None:
        self._settled = asyncio.Event()
        run = asyncio.create_task(self._run(self._settled), name=f"MCP server {self.name}")
        self._runs.add(run)
        run.add_done_callback(self._runs.discard)

    async def _run(self, settled: asyncio.Event) -> None:
        try:
            settings = self._expanded()
            # In a thread, since the import takes a second, during which Cells should run.
            module = await asyncio.to_thread(import_module, "toolkit.tools.upstream_connection")
            if self._closed:
                return
            connection = module.Connection(self.name, settings, self._project, partial(self._set_tools, settled))
            self._connection = connection
            self._launched_at = time.monotonic()
            self._launched.set()
            await connection.run()
        except ToolkitError as error:
            if not settled.is_set() and not self._closed:
                self.failure = f"MCP server {self.name!r} did not start: {error}"
                self._on_change()
        finally:
            self._launched.set()
            settled.set()

    def _expanded(self) -> Expanded:
        settings = Expanded(self.settings)
        if not (settings.server.command or settings.server.url):
            raise ToolkitError(f"its `{'url' if self.settings.url else 'command'}` is empty once its variables are in")
        if self.settings.command:
            # A toolkit that is listed among its own servers would start copies of itself without end.
            mark = hashlib.sha256(ascii((self.name, self.settings.command)).encode()).hexdigest()[:12]
            ancestors = os.environ.get(_ANCESTORS, "").split()
            if mark in ancestors:
                raise ToolkitError("it is the toolkit itself", next_step="Remove it from the settings.")
            settings.server.env[_ANCESTORS] = " ".join([*ancestors, mark])
        return settings

    def _set_tools(self, settled: asyncio.Event, offered: "Listing") -> None:
        listing, invalid = offered.tools, {f"{self.name}_{name}": why for name, why in offered.invalid.items()}
        if self.settings.read_only:
            listing = [each for each in listing if each.get("annotations", {}).get("readOnlyHint") is True]
        settled.set()
        if (listing, invalid) == (self._listing, self.invalid) and self.listed and not self.failure:
            return
        self._listing, self.invalid, self.listed, self.failure = listing, invalid, True, ""
        self.tools = [
            Tool(
                name=f"{self.name}_{each['name']}",
                description=each.get("description") or each.get("title", ""),
                input_schema=each["inputSchema"],
                output_schema=each.get("outputSchema"),
                annotations=each.get("annotations", {}),
                handler=partial(self._call, each["name"]),
            )
            for each in listing
        ]
        self._on_change()
