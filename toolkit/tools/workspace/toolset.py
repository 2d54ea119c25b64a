"""The workspace tools as a model sees them: names, descriptions and schemas."""

from collections.abc import Awaitable, Callable, Collection
from typing import Any

from toolkit.tools.flat_input import checked_input
from toolkit.tools.tool import Tool, ToolResult
from toolkit.tools.workspace.handlers import Handlers
from toolkit.tools.workspace.interface import Workspace

_Schema = dict[str, Any]

_STRING: _Schema = {"type": "string"}
_BOOLEAN: _Schema = {"type": "boolean"}
_INTEGER: _Schema = {"type": "integer"}
_POSITIVE: _Schema = {"type": "integer", "minimum": 1}
_STRINGS: _Schema = {"type": "array", "items": _STRING}
_SKIPPED: _Schema = {**_STRINGS, "description": "Paths that could not be read"}


def _object(required: _Schema, **optional: _Schema) -> _Schema:
    return {
        "type": "object",
        "properties": required | optional,
        "required": list(required),
        "additionalProperties": False,
    }


def _array(required: _Schema, **optional: _Schema) -> _Schema:
    return {"type": "array", "items": _object(required, **optional)}


_READING: dict[str, tuple[str, _Schema, _Schema | None]] = {
    "read": (
        "Reads a file whole, or `limit` lines from line `offset` (from 1). The text is content[0].text; "
        "an image gives an image block.",
        _object({"path": _STRING}, offset=_POSITIVE, limit=_POSITIVE),
        None,
    ),
    "ls": (
        "Lists a folder; by default the project's root.",
        _object({}, path=_STRING),
        _object({"entries": _array({"name": _STRING, "type": {"enum": ["file", "directory", "symlink", "other"]}})}),
    ),
    "find": (
        "Finds files by glob under `path`, skipping ignored ones. A glob without a slash matches names at any depth. "
        "Paths are from the project's root.",
        _object({"pattern": _STRING}, path=_STRING),
        _object({"paths": _STRINGS}, skipped=_SKIPPED),
    ),
    "grep": (
        "Finds lines by regular expression (Python syntax) in a file or folder, skipping ignored and binary files.",
        _object(
            {"pattern": _STRING},
            path=_STRING,
            glob=_STRING,
            ignoreCase=_BOOLEAN,
            literal=_BOOLEAN,
            context={"type": "integer", "minimum": 0, "description": "Lines before and after"},
        ),
        _object(
            {"matches": _array({"path": _STRING, "line": _INTEGER, "text": _STRING}, before=_STRINGS, after=_STRINGS)},
            skipped=_SKIPPED,
        ),
    ),
}
_CHANGING: dict[str, tuple[str, _Schema, _Schema | None]] = {
    "write": (
        "Creates or replaces a text file, and makes its folders.",
        _object({"path": _STRING, "content": _STRING}),
        _object({"bytes": _INTEGER}),
    ),
    "edit": (
        "Replaces exact text in a file. `oldText` must occur once, unless `replaceAll`.",
        _object({"path": _STRING, "oldText": _STRING, "newText": _STRING}, replaceAll=_BOOLEAN),
        _object({"replacements": _INTEGER}),
    ),
    "bash": (
        "Runs a command in a new shell at the project's root. A non-zero exitCode does not throw.",
        _object({"command": _STRING}, timeoutMs=_POSITIVE),
        _object({"exitCode": _INTEGER, "stdout": _STRING, "stderr": _STRING}),
    ),
}


def workspace_tools(workspace: Workspace, allow: Collection[str] = ()) -> list[Tool]:
    """`read`, `ls`, `find` and `grep`, and those of `write`, `edit` and `bash` that `allow` names."""
    handlers = Handlers(workspace, secrets="secrets" in allow)
    return [
        Tool(
            name=name,
            description=description,
            input_schema=takes,
            output_schema=gives,
            handler=_checked(name, takes, getattr(handlers, name)),
            annotations={"readOnlyHint": True} if name in _READING else {"destructiveHint": True},
        )
        for name, (description, takes, gives) in (_READING | _CHANGING).items()
        if name in _READING or name in allow
    ]


def _checked(name: str, schema: _Schema, handler: Callable[..., Awaitable[ToolResult]]) -> Callable[[_Schema], Any]:
    async def call(arguments: dict[str, Any]) -> ToolResult:
        return await handler(**checked_input(name, schema, arguments))

    return call
