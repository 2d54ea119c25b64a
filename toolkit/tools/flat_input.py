"""Checks the input of the toolkit's own tools, whose parameters are all strings, booleans and bounded integers."""

from collections.abc import Mapping
from typing import Any

from toolkit.errors import ToolError

_TYPES = {"string": str, "boolean": bool}
_INTEGERS_END = 2**53


def checked_input(name: str, schema: Mapping[str, Any], arguments: dict[str, Any]) -> dict[str, Any]:
    """`arguments` without the nulls that some models send for what they omit. Raises `ToolError`."""
    properties, what, given = schema["properties"], f"Invalid input for {name}", {}
    for key, value in arguments.items():
        if value is None:
            continue
        if not (expected := properties.get(key)):
            raise ToolError(what, f"it has no parameter {key[:100]!r}", f"It takes: {', '.join(properties)}.")
        if (kind := expected["type"]) == "integer":
            if type(value) not in (int, float) or not expected["minimum"] <= value < _INTEGERS_END or value % 1:
                raise ToolError(what, f"`{key}` should be an integer from {expected['minimum']}, below 2^53")
            value = int(value)
        elif type(value) is not _TYPES[kind]:
            raise ToolError(what, f"`{key}` should be a {kind}")
        elif "enum" in expected and value not in expected["enum"]:
            raise ToolError(what, f"`{key}` should be one of: {', '.join(expected['enum'])}")
        given[key] = value
    for key in schema.get("required", ()):
        if key not in given:
            raise ToolError(what, f"the parameter {key!r} is missing")
    return given
