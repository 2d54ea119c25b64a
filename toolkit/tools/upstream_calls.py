"""A short cut for tool calls to a handshake-era server on stdio, where a call is one line out and one line back.

Through the `mcp` client a call costs a tenth of a millisecond in models and tracing, which is as much as a quick server
needs to answer it. The client still does everything else on the same pipes.
"""

import asyncio
import itertools
import json
from collections.abc import Callable
from typing import Any

import mcp_types as types
import orjson
from mcp.shared.exceptions import ConnectionClosedError

from toolkit.errors import ToolkitError

# The client counts its own requests from 1. Some servers take only integers, and of 32 bits.
_FIRST_ID = 2**30


class QuickCalls:
    def __init__(self, write: Callable[[bytes], None]) -> None:
        self._write = write
        self._ids = itertools.count(_FIRST_ID)
        self._waiting: dict[int, asyncio.Future[dict[str, Any] | None]] = {}
        self._ended = False

    async def call(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """The `CallToolResult`, as JSON."""
        number = next(self._ids)
        self._send(id=number, method="tools/call", params={"name": tool, "arguments": arguments})
        waiting = self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            reply = None if self._ended else await waiting
        except asyncio.CancelledError:
            self._send(method="notifications/cancelled", params={"requestId": number})
            raise
        finally:
            del self._waiting[number]
        match reply:
            case None:
                raise ConnectionClosedError(types.CONNECTION_CLOSED, "Connection closed")
            case {"error": {"message": str(message)}}:
                raise ToolkitError(message)
            case {"result": dict(result)}:
                content = result.setdefault("content", [])
                if isinstance(content, list) and all(isinstance(each, dict) and "type" in each for each in content):
                    return result
        raise ToolkitError("its answer is not valid MCP")

    def take(self, message: dict[str, Any]) -> bool:
        """Settles the call that `message` answers, and tells whether it was an answer to one of these calls."""
        number = message.get("id")
        if "method" in message or type(number) is not int or number < _FIRST_ID:
            return False
        if (waiting := self._waiting.get(number)) and not waiting.done():
            waiting.set_result(message)
        return True

    def end(self) -> None:
        """Fails the calls that wait, and any later one."""
        self._ended = True
        for waiting in self._waiting.values():
            if not waiting.done():
                waiting.set_result(None)

    def _send(self, **fields: Any) -> None:
        fields["jsonrpc"] = "2.0"
        try:
            line = orjson.dumps(fields)
        except TypeError:  # An integer beyond 64 bits, or deep nesting.
            line = json.dumps(fields, ensure_ascii=False).encode()
        self._write(line + b"\n")
