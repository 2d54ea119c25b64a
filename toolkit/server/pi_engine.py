"""The engine inside Pi: its tools are Pi's, and each nested call is made on behalf of the call that ran its Cell."""

import asyncio
import itertools
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from toolkit.codemode.cell import Cell
from toolkit.codemode.engine import CodeMode
from toolkit.codemode.result import CodeModeResult
from toolkit.codemode.session import Session
from toolkit.errors import ToolError
from toolkit.tools.registry import Registry
from toolkit.tools.tool import Tool, ToolResult

Send = Callable[[dict[str, Any]], None]


@dataclass
class OuterCall:
    """One call of a `codemode_*` tool by the model."""

    number: int
    tools: "SessionTools | None" = None
    """Those of the Session whose Cell it started."""
    cell: Cell | None = None


outer_call: ContextVar[OuterCall] = ContextVar("outer_call")
_parent: ContextVar[int | None] = ContextVar("parent", default=None)


class SessionTools(Registry):
    """The engine's tools as one Session sees them. Pi's hooks and records need each nested call's parent."""

    def __init__(self, shared: Registry) -> None:
        self._shared = shared
        self.parent: int | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._shared, name)

    async def call(self, name: str, arguments: dict[str, Any], *, direct: bool = False) -> ToolResult:
        _parent.set(self.parent)
        tool = self.in_cells.get(name)
        # Pi checks the input itself, and some of its tools accept older spellings that their schemas do not list.
        return ToolResult.of(await tool.invoke(arguments)) if tool else await self._shared.call(name, arguments)


class PiEngine(CodeMode):
    async def execute(self, script: str, **options: Any) -> CodeModeResult:
        call, name = outer_call.get(), options.get("name")
        session = self.named(name) if name else self.live.get(options.get("session_id") or "")
        tools = session.tools if session else SessionTools(self.tools)
        if isinstance(tools, SessionTools) and not (session and session.running):
            call.tools, tools.parent = tools, call.number
        before = session.cells[-1] if session and session.cells else None
        result = await super().execute(script, **options | {"tools": tools})
        if (ran := self.session_of(call)) and ran.cells and ran.cells[-1] is not before:
            call.cell = ran.cells[-1]
        return result

    def everything(self) -> list[Session]:
        return [*self.live.values(), *self.retained.values()]

    def session_of(self, call: OuterCall) -> Session | None:
        return next((session for session in self.everything() if session.tools is call.tools), None)

    def parents(self) -> list[int]:
        """The outer calls whose Cells are running."""
        running = [session.tools for session in self.live.values() if session.running]
        return [tools.parent for tools in running if isinstance(tools, SessionTools) and tools.parent is not None]


class NestedCalls:
    """Has Pi run its tools."""

    def __init__(self, send: Send) -> None:
        self.terminated: set[int | None] = set()
        """The outer calls under which a tool asked Pi to stop."""
        self._send = send
        self._numbers = itertools.count()
        self._waiting: dict[int, asyncio.Future[dict[str, Any]]] = {}

    def tool(self, info: Mapping[str, Any]) -> Tool:
        async def handler(arguments: dict[str, Any]) -> ToolResult:
            return await self._call(info["name"], arguments)

        return Tool(
            name=info["name"],
            description="\n".join([info.get("description") or "", *info.get("guidelines", ())]),
            input_schema=info.get("parameters") or {"type": "object"},
            output_schema=info.get("outputSchema"),
            annotations=info.get("annotations") or {},
            handler=handler,
        )

    def settle(self, message: dict[str, Any]) -> None:
        if (waiting := self._waiting.get(message["id"])) and not waiting.done():
            waiting.set_result(message)

    async def _call(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        number, parent = next(self._numbers), _parent.get()
        self._waiting[number] = asyncio.get_running_loop().create_future()
        self._send({"type": "tool", "id": number, "parent": parent, "name": name, "arguments": arguments})
        try:
            outcome = await self._waiting[number]
        except asyncio.CancelledError:
            self._send({"type": "abort", "id": number})
            raise
        finally:
            del self._waiting[number]
        content = outcome.get("content") or []
        if outcome.get("terminate"):
            self.terminated.add(parent)
            return ToolResult(content, terminate=True)
        if outcome.get("isError"):
            said = "\n".join(block["text"] for block in content if block.get("type") == "text")
            raise ToolError(said or f"{name} failed")
        return ToolResult(content, outcome.get("structuredContent"), outcome.get("details"))
