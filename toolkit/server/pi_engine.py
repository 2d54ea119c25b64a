"""The engine inside Pi: its tools are Pi's, and each nested call is made on behalf of the call that ran its Cell."""

import asyncio
import itertools
import time
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any

from toolkit.codemode.engine import CodeMode
from toolkit.codemode.pool import Pool
from toolkit.codemode.result import CodeModeResult
from toolkit.codemode.session import Session
from toolkit.errors import ToolError
from toolkit.sandbox.interface import Provider
from toolkit.server.pi_channel import Send
from toolkit.tools.registry import Registry
from toolkit.tools.tool import Tool, ToolResult

_QUICK_CELL_SECONDS = 2
_LOOK_SECONDS = 0.025
_parent: ContextVar[int | None] = ContextVar("parent", default=None)


class OuterCall(Registry):
    """One call of a `codemode_*` tool by the model, and the engine's tools as its Cell sees them.

    A Session keeps the tools of its latest Cell, and so tells Pi's hooks and records the parent of each nested call.
    """

    def __init__(self, number: int, shared: Registry) -> None:
        self.number = number
        self._shared = shared

    def __getattr__(self, name: str) -> Any:
        return getattr(self._shared, name)

    async def call(self, name: str, arguments: dict[str, Any], *, direct: bool = False) -> ToolResult:
        _parent.set(self.number)
        tool = self.in_cells.get(name)
        # Pi checks the input itself, and some of its tools accept older spellings that their schemas do not list.
        return ToolResult.of(await tool.invoke(arguments)) if tool else await self._shared.call(name, arguments)


outer_call: ContextVar[OuterCall] = ContextVar("outer_call")


class _PatientPool(Pool):
    """A model takes seconds to write its next Cell, so a new container can wait for a quick Cell to end."""

    def __init__(self, provider: Provider, is_busy: Callable[[], bool]) -> None:
        super().__init__(provider)
        self._is_busy = is_busy

    def fill(self) -> None:
        if self._is_busy():
            asyncio.get_running_loop().call_later(_LOOK_SECONDS, self.fill)
        else:
            super().fill()


class PiEngine(CodeMode):
    def new_pool(self, provider: Provider) -> Pool:
        def is_busy() -> bool:
            cells = [session.running for session in self.live.values() if session.running]
            return any(time.time() - cell.started < _QUICK_CELL_SECONDS for cell in cells)

        return _PatientPool(provider, is_busy)

    async def execute(self, script: str, **options: Any) -> CodeModeResult:
        options["tools"] = outer_call.get()
        return await super().execute(script, **options)

    def everything(self) -> list[Session]:
        return [*self.live.values(), *self.retained.values()]

    def session_of(self, call: OuterCall) -> Session | None:
        """The Session whose latest Cell the call started."""
        return next((session for session in self.everything() if session.tools is call and session.cells), None)

    def parents(self) -> list[int]:
        """The outer calls whose Cells are running."""
        running = [session.tools for session in self.live.values() if session.running]
        return [tools.number for tools in running if isinstance(tools, OuterCall)]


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
            description="\n".join([info.get("description") or "", *(info.get("guidelines") or ())]),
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
        content = [{"type": "text", "text": outcome["text"]}] if "text" in outcome else outcome.get("content") or []
        if outcome.get("terminate"):
            self.terminated.add(parent)
            return ToolResult(content, terminate=True)
        if outcome.get("isError"):
            said = "\n".join(block["text"] for block in content if block.get("type") == "text")
            raise ToolError(said or f"{name} failed")
        data = content[0]["text"] if outcome.get("textIsData") else outcome.get("structuredContent")
        return ToolResult(content, data, outcome.get("details"))
