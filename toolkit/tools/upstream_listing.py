"""An upstream server's list of tools, across its pages and without the definitions that are not valid."""

from typing import Any, NamedTuple

import mcp_types as types
import pydantic
from mcp import Client
from mcp.client import ClientSession, MCPMessage, SendNext
from mcp.shared.exceptions import MCPError
from mcp.shared.inbound import find_invalid_x_mcp_header
from mcp_types.methods import validate_server_result
from mcp_types.version import LATEST_HANDSHAKE_VERSION, MODERN_PROTOCOL_VERSIONS
from pydantic_core import to_jsonable_python

from toolkit.errors import ToolkitError

_MOST_TOOLS = 20_000
_MOST_PAGES = 2_000
_USED_FIELDS = ("name", "title", "description", "inputSchema", "outputSchema", "annotations")


class Listing(NamedTuple):
    tools: list[dict[str, Any]]
    invalid: dict[str, str]
    """What is wrong with each tool that was left out, by its name."""


class Lister:
    """Makes one listing at a time, with a client that has `screen` as its middleware."""

    def __init__(self) -> None:
        self._invalid: dict[str, str] = {}

    async def fetch(self, client: Client) -> Listing:
        listing = Listing([], {})
        self._invalid = listing.invalid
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

    async def screen(self, message: MCPMessage[ClientSession], call_next: SendNext) -> dict[str, Any]:
        """The client validates a page as a whole, so one bad definition would cost every tool."""
        result = await call_next(message)
        if message.method != "tools/list" or not isinstance(result.get("tools"), list):
            return result
        modern, valid = message.context.protocol_version in MODERN_PROTOCOL_VERSIONS, []
        for given in result["tools"]:
            tool = {key: given[key] for key in _USED_FIELDS if key in given} if isinstance(given, dict) else {}
            if problem := _problem(tool, modern):
                name = tool.get("name")
                self._invalid[name if isinstance(name, str) else "(no name)"] = problem
            else:
                valid.append(tool)
        return result | {"tools": valid}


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
        to_jsonable_python(tool)  # As the client does next. It refuses half an emoji in a key.
    except pydantic.ValidationError as error:
        return first_problem(error, outer_keys=2)
    except ValueError as error:
        return str(error)
    return (modern and find_invalid_x_mcp_header(tool["inputSchema"])) or ""
