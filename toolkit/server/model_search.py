"""The answer of `codemode_search`."""

from collections.abc import Mapping

from toolkit.server.description import index
from toolkit.tools.declarations import signatures
from toolkit.tools.registry import Registry
from toolkit.tools.search import SearchIndex
from toolkit.tools.tool import Tool

_DECLARED = 5
_MOST_DECLARED = 50
_BYTES_PER_TOOL = 1_600
_ALSO_NAMED = 25
_INDEX_BYTES = 8_000


class ModelSearch:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._indexed: Mapping[str, Tool] = {}
        self._index = SearchIndex(())

    def answer(self, query: str, limit: int | None, servers: Mapping[str, str]) -> str:
        """The declarations of the best matches and the names of the next; without a query, an index of all tools."""
        tools = self._registry.in_cells
        if not query.strip(" *"):
            return index(tools.values(), servers, _INDEX_BYTES)
        if tools is not self._indexed:
            self._indexed, self._index = tools, SearchIndex(tools.values())
        if named := self._index.named(query):
            found, shown = named, named[:_MOST_DECLARED]
        else:
            found = self._index.search(query)
            shown = found[: min(limit or _DECLARED, _MOST_DECLARED)]
            while not limit and len(shown) > 1 and len(signatures(shown)) > _DECLARED * _BYTES_PER_TOOL:
                shown.pop()
        if not found:
            return f"No tool matches. Try other words. Tools:\n{index(tools.values(), servers, _INDEX_BYTES // 4)}"
        others = [tool.name for tool in found[len(shown) :]]
        if len(others) > _ALSO_NAMED:
            others[_ALSO_NAMED:] = [f"and {len(others) - _ALSO_NAMED} more"]
        return signatures(shown) + (f"// Also matching: {', '.join(others)}" if others else "")
