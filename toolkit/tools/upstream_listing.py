"""An upstream server's list of tools, across its pages and without the definitions that are not valid."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, NamedTuple, Self

import mcp_types as types
import pydantic
from mcp import Client
from mcp.shared.exceptions import MCPError
from mcp.shared.inbound import find_invalid_x_mcp_header
from mcp_types.methods import validate_server_result
from mcp_types.version import LATEST_HANDSHAKE_VERSION, MODERN_PROTOCOL_VERSIONS

from toolkit.errors import ToolkitError

_MOST_TOOLS = 20_000
_MOST_PAGES = 2_000
_USED_FIELDS = ("name", "title", "description", "inputSchema", "outputSchema", "annotations")


class Listing(NamedTuple):
    tools: list[dict[str, Any]]
    invalid: dict[str, str]
    """What is wrong with each tool that was left out, by its name."""


class Lister:
    """Makes one listing at a time, with a client whose transport is `screened`."""

    def __init__(self) -> None:
        self._invalid: dict[str, str] = {}
        self._modern = False

    async def fetch(self, client: Client) -> Listing:
        listing = Listing([], {})
        self._invalid, self._modern = listing.invalid, client.protocol_version in MODERN_PROTOCOL_VERSIONS
        cursors: set[str | None] = set()
        cursor = None
        while cursor not in cursors and len(cursors) < _MOST_PAGES and sum(map(len, listing)) <= _MOST_TOOLS:
            cursors.add(cursor)
            try:
                page = await client.list_tools(cursor=cursor)
            except MCPError as error:
                if error.code == types.METHOD_NOT_FOUND and client.server_capabilities.tools is None:
                    return listing
                raise
            listing.tools.extend(tool.model_dump(by_alias=True, exclude_none=True) for tool in page.tools)
            if not (cursor := page.next_cursor):
                return listing
        raise ToolkitError(f"its list of tools does not end, or has more than {_MOST_TOOLS}")

    @asynccontextmanager
    async def screened(self, transport: AbstractAsyncContextManager[Any]) -> AsyncIterator[Any]:
        """The client validates a page as a whole, so invalid tools have to go before it sees them. Its middleware
        could do that too, but adds half to the client's time in every call."""
        async with transport as (incoming, outgoing):
            yield _Tapped(incoming, self._screen), outgoing

    def _screen(self, item: object) -> None:
        result = getattr(getattr(item, "message", None), "result", {})
        if "content" in result or not isinstance(page := result.get("tools"), list):
            return
        result["tools"] = []
        for given in page:
            tool = {key: given[key] for key in _USED_FIELDS if key in given} if isinstance(given, dict) else {}
            if problem := _problem(tool, self._modern):
                name = tool.get("name")
                self._invalid[name if isinstance(name, str) else "(no name)"] = problem
            else:
                result["tools"].append(tool)


class _Tapped:
    """A stream whose items are shown to `tap` first."""

    def __init__(self, stream: Any, tap: Callable[[object], None]) -> None:
        self._stream, self._tap = stream, tap

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> object:
        self._tap(item := await anext(self._stream))
        return item

    async def __aenter__(self) -> Self:
        await self._stream.__aenter__()
        return self

    async def __aexit__(self, *failure: object) -> None:
        await self._stream.__aexit__(*failure)


def first_problem(error: pydantic.ValidationError, outer_keys: int = 0) -> str:
    """Where it is and what it is. pydantic's own text echoes the input, which may hold a secret."""
    problem = error.errors()[0]
    return f"{'.'.join(map(str, problem['loc'][outer_keys:]))}: {problem['msg']}"


def _problem(tool: dict[str, Any], modern: bool) -> str:
    """By the handshake era's rules, which are the stricter: a direct tool may be listed to a client of that era."""
    output = tool.get("outputSchema")
    if modern and isinstance(output, dict) and output.get("type") != "object":
        tool = tool | {"outputSchema": None}
    try:
        validate_server_result("tools/list", LATEST_HANDSHAKE_VERSION, {"tools": [tool]})
    except pydantic.ValidationError as error:
        return first_problem(error, outer_keys=2)
    except ValueError as error:
        return str(error)
    return (modern and find_invalid_x_mcp_header(tool["inputSchema"])) or ""
