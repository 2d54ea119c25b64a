"""Turns a tool's result into the frame that carries it to the Cell."""

import json
from typing import Any

import orjson

from toolkit.codemode import wire
from toolkit.errors import ToolError
from toolkit.tools.tool import ToolResult


def encode_result(name: str, result: ToolResult) -> tuple[int, bytes]:
    kind = wire.REPLY_TEXT if result.structured_content is None else wire.REPLY_TEXT_AS_DATA
    payload = _bare_text(result)
    if payload is None:
        fields: dict[str, Any] = {"content": result.content}
        if result.structured_content is not None:
            fields["structuredContent"] = result.structured_content
        if result.details is not None:
            fields["details"] = result.details
        kind, payload = wire.REPLY_JSON, _to_json(name, fields)
    if len(payload) > wire.MAX_MESSAGE_BYTES:
        raise ToolError(
            f"The result of {name} is too large",
            f"it is {len(payload):,} bytes, over the limit of 8 MiB",
            "Ask for less at a time.",
        )
    return kind, payload


def _bare_text(result: ToolResult) -> bytes | None:
    """A result that is one text block travels raw, which saves escaping and parsing it. So does one whose
    data is that same text, as Pi's `read` gives it."""
    data = result.structured_content
    if result.details is None and len(result.content) == 1:
        block = result.content[0]
        if len(block) == 2 and block.get("type") == "text" and type(text := block.get("text")) is str:
            try:
                return text.encode() if data is None or (type(data) is str and data == text) else None
            except UnicodeEncodeError:
                return None
    return None


def _to_json(name: str, fields: dict[str, Any]) -> bytes:
    try:
        payload = orjson.dumps(fields)
        # orjson writes NaN as null. Only then can the value differ from what its JSON reads back as.
        if b"null" not in payload or orjson.loads(payload) == fields:
            return payload
    except TypeError:
        pass
    from pydantic_core import to_jsonable_python

    try:
        return json.dumps(fields, default=to_jsonable_python, allow_nan=False, separators=(",", ":")).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise ToolError(f"The result of {name} is not JSON", str(error)[:300], "Return plain data.") from None
