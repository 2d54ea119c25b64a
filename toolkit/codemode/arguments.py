"""Checks and converts what a program passes to the engine."""

from collections.abc import Callable, Iterable
from typing import Any

from toolkit.codemode.abridge import SMALLEST_LIMIT
from toolkit.errors import UsageError
from toolkit.tools.registry import Registry
from toolkit.tools.sleep import sleep_tool
from toolkit.tools.tool import Tool


def check_limits(max_sessions: object, idle_seconds: object, max_result_bytes: object) -> None:
    if type(max_sessions) is not int or max_sessions < 1:
        raise UsageError(f"Invalid max_sessions {max_sessions!r}", next_step="Give a whole number from 1.")
    if not _is_positive(idle_seconds):
        raise UsageError(f"Invalid idle_seconds {idle_seconds!r}", next_step="Give a positive number.")
    if max_result_bytes is not None and (type(max_result_bytes) is not int or max_result_bytes < SMALLEST_LIMIT):
        advice = f"Give a whole number from {SMALLEST_LIMIT}, or None."
        raise UsageError(f"Invalid max_result_bytes {max_result_bytes!r}", next_step=advice)


def check_cell(script: object, session_id: object, name: object, timeout_ms: object) -> None:
    if not isinstance(script, str):
        raise UsageError("The Cell must be a string", f"it is {type(script).__name__}")
    if session_id is not None and name is not None:
        raise UsageError("A Cell takes a Session ID or a name, not both")
    if name is not None and not (isinstance(name, str) and 0 < len(name) <= 100 and name.isprintable()):
        raise UsageError("Invalid Session name", next_step="Use 1 to 100 printable characters.")
    if timeout_ms is not None and not _is_positive(timeout_ms):
        raise UsageError(f"Invalid timeout {timeout_ms!r}", next_step="Give a positive number of milliseconds.")


def registry_of(tools: Iterable[Tool | Callable[..., Any]]) -> Registry:
    """The given tools and functions, with `sleep` unless one has that name."""
    made = []
    for tool in tools:
        if not isinstance(tool, Tool):
            from toolkit.tools.function import tool_from_function  # Imports pydantic, which is slow.

            tool = tool_from_function(tool)
        made.append(tool)
    return Registry(made if any(tool.name == sleep_tool.name for tool in made) else [*made, sleep_tool])


def _is_positive(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 < value < 2**53
