"""`tools.sleep`, which stands in for the timers that a Cell does not have."""

import asyncio
from typing import Any

from toolkit.errors import ToolError
from toolkit.tools.tool import Tool, ToolResult

_LONGEST_MS = 2**31 - 1


async def _sleep(arguments: dict[str, Any]) -> ToolResult:
    ms = arguments.get("ms")
    if len(arguments) != 1 or isinstance(ms, bool) or not isinstance(ms, int | float) or not 0 <= ms <= _LONGEST_MS:
        why = f"it takes only `ms`, a number from 0 to {_LONGEST_MS}"
        raise ToolError("Invalid input for sleep", why, "Call it as tools.sleep({ms: 100}).")
    await asyncio.sleep(ms / 1000)
    return ToolResult()


sleep_tool = Tool(
    name="sleep",
    description="Waits for `ms` milliseconds.",
    input_schema={
        "type": "object",
        "properties": {"ms": {"type": "number", "minimum": 0, "maximum": _LONGEST_MS}},
        "required": ["ms"],
        "additionalProperties": False,
    },
    handler=_sleep,
    annotations={"readOnlyHint": True},
)
