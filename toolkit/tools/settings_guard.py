"""Keeps `write` and `edit` away from the files that decide what is allowed."""

import dataclasses
import os
from contextlib import suppress
from typing import Any

from toolkit.errors import ToolError
from toolkit.locations import state_dir
from toolkit.settings.files import global_file, named_file
from toolkit.tools.tool import Tool


def guard_settings(tools: list[Tool], root: str) -> list[Tool]:
    """The global file and the one that TOOLKIT_CONFIG names need no trust, and changes to them apply at once. If one
    lay inside the workspace at `root`, a Cell that may write could give itself `bash`."""
    closed = tuple(_spelling(path) for path in (global_file(), named_file(), state_dir("trust")) if path)
    closed = tuple(path for path in closed if path.startswith(_spelling(root)))
    return [_guarded(tool, root, closed) if closed and tool.name in ("write", "edit") else tool for tool in tools]


def _guarded(tool: Tool, root: str, closed: tuple[str, ...]) -> Tool:
    async def handler(arguments: dict[str, Any]) -> Any:
        path: Any = arguments.get("path")
        with suppress(TypeError, ValueError):  # The tool itself refuses what is no path.
            target = _spelling(os.path.normpath(os.path.join(root, path)))
            if target.startswith(closed):
                raise ToolError(
                    f"Cannot {tool.name} {path[:300]!r}", "it holds the toolkit's settings", "Ask the user."
                )
        return await tool.invoke(arguments)

    return dataclasses.replace(tool, handler=handler)


def _spelling(path: str) -> str:
    """Equal for all names of one file, on file systems that ignore case too, and a prefix for those inside it."""
    return os.path.join(os.path.realpath(path), "").casefold()
