"""A tool, and what calling one gives."""

import asyncio
import contextvars
import inspect
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

# The loop's own pool has a handful of threads, which checkpoints, file tools and name look-ups need too.
_THREADS = ThreadPoolExecutor(64, thread_name_prefix="toolkit-tool")


@dataclass(slots=True)
class ToolResult:
    """What a call resolves to in a Cell: `{content, details?, structuredContent?}`."""

    content: list[dict[str, Any]] = field(default_factory=list)
    structured_content: Any = None
    details: Any = None
    terminate: bool = False
    """Ends the whole Session, in a way that the Cell cannot catch."""

    @classmethod
    def of(cls, value: object) -> "ToolResult":
        """A `str` becomes one text block, and any other plain value `structuredContent`."""
        if isinstance(value, ToolResult):
            return value
        if isinstance(value, str):
            return cls([{"type": "text", "text": value}])
        return cls([], value)


@dataclass(frozen=True, kw_only=True)
class Tool:
    """A named handler with JSON Schemas. The handler takes the input object, and may be sync or async."""

    name: str
    description: str = ""
    input_schema: Mapping[str, Any] = field(default_factory=lambda: {"type": "object"})
    handler: Callable[[dict[str, Any]], Any]
    output_schema: Mapping[str, Any] | None = None
    """The schema of `structuredContent`."""
    annotations: Mapping[str, Any] = field(default_factory=dict)
    """MCP's tool annotations, such as `readOnlyHint`."""

    @cached_property
    def invoke(self) -> Callable[[dict[str, Any]], Awaitable[Any]]:
        """The handler, always awaitable."""
        return as_async(self.handler)


def as_async(function: Callable[..., Any]) -> Callable[..., Awaitable[Any]]:
    """Runs a sync function in a thread, because blocking the loop would stall every Session and its watchdog."""
    if inspect.iscoroutinefunction(function):
        return function

    async def in_thread(*args: Any, **kwargs: Any) -> Any:
        call = partial(contextvars.copy_context().run, function, *args, **kwargs)
        value = await asyncio.get_running_loop().run_in_executor(_THREADS, call)
        return await value if inspect.isawaitable(value) else value

    return in_thread
