"""A result reaches a Cell whole, or not at all."""

from typing import Any

import orjson

from toolkit.errors import ToolError

LARGEST_RESULT_BYTES = 8 * 2**20 - 4096  # A message's limit, less room for what wraps the result.


def too_large(tool: str) -> ToolError:
    next_steps = {
        "read": "Read text in parts, with `offset` and `limit`.",
        "ls": "Use find, with a pattern.",
        "find": "Narrow `pattern` or `path`.",
        "grep": "Narrow `pattern`, `path` or `glob`.",
        "bash": "The command has been stopped. Send its output to a file, or through tail or grep.",
    }
    return ToolError(f"The result of {tool} is too large", "it exceeds 8 MiB", next_steps[tool])


def require_fit(tool: str, value: Any) -> None:
    if len(orjson.dumps(value)) > LARGEST_RESULT_BYTES:
        raise too_large(tool)
