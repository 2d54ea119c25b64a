"""The `codemode_*` tools as a model is offered them, in MCP's shape. Every byte here is paid for in each request."""

from collections.abc import Iterable
from typing import Any

from toolkit.tools.tool import Tool

_STRING = {"type": "string"}
_SESSION = {"type": "object", "properties": {"sessionId": _STRING}, "required": ["sessionId"]}
_READ_ONLY = {"readOnlyHint": True, "openWorldHint": False}

INPUT_SCHEMAS: dict[str, dict[str, Any]] = {
    "codemode_execute": {
        "type": "object",
        "properties": {
            "script": _STRING,
            "sessionId": {"type": "string", "description": "Omit for a new Session"},
            "timeoutMs": {"type": "integer", "minimum": 1},
            "wait": {"type": "boolean", "description": "false: return at once, then poll codemode_result"},
            "check": {"type": "boolean", "description": "Type-check first; errors stop it"},
        },
        "required": ["script"],
    },
    "codemode_result": _SESSION,
    "codemode_cancel": _SESSION,
    "codemode_notebook": {
        "type": "object",
        "properties": {
            "action": {"type": "string", "enum": ["bindings", "checkpoint", "restore"]},
            "sessionId": _STRING,
        },
        "required": ["action", "sessionId"],
    },
    "codemode_search": {
        "type": "object",
        "properties": {"query": _STRING, "limit": {"type": "integer", "minimum": 1}},
    },
}


def definitions(description: str, reachable: Iterable[Tool], more_may_come: bool = False) -> list[dict[str, Any]]:
    """`description` is that of `codemode_execute`, which is annotated as the worst of the `reachable` tools."""
    hints = [tool.annotations for tool in reachable] + [{}] * more_may_come
    writers = [each for each in hints if each.get("readOnlyHint") is not True]
    execute = {
        "readOnlyHint": not writers,
        "destructiveHint": any(each.get("destructiveHint") is not False for each in writers),
        "openWorldHint": any(each.get("openWorldHint") is not False for each in hints),
    }
    about = {
        "codemode_execute": (description, execute),
        "codemode_result": ("Get a Session's pending or latest result.", _READ_ONLY),
        "codemode_cancel": ("End a Session, its running Cell and its variables.", {"openWorldHint": False}),
        "codemode_notebook": (
            "List a Session's variables, checkpoint its plain data, or restore its checkpoint as a new Session.",
            {"destructiveHint": False, "openWorldHint": False},
        ),
        "codemode_search": (
            "Get TypeScript declarations of the tools that Cells can call, by keywords or exact names. "
            "No query lists them.",
            _READ_ONLY,
        ),
    }
    return [
        {"name": name, "description": text, "inputSchema": INPUT_SCHEMAS[name], "annotations": annotations}
        for name, (text, annotations) in about.items()
    ]
