"""The tools of one engine, and the single gate that every call passes."""

import difflib
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from toolkit.errors import ToolError, ToolkitError
from toolkit.tools.tool import Tool, ToolResult

if TYPE_CHECKING:  # The settings import pydantic, which is slow.
    from toolkit.settings.model import Exposure

_ExposureOf = Callable[[str], "Exposure | None"]

RESERVED_NAMES = frozenset(
    {"codemode_execute", "codemode_result", "codemode_cancel", "codemode_search", "codemode_notebook"}
)
_LONGEST_NAME_COMPARED = 200


class Registry:
    """Tools by source. `in_cells` and `direct` are replaced, never mutated, so identity tells whether they changed."""

    def __init__(self, tools: Iterable[Tool] = ()) -> None:
        self.in_cells: Mapping[str, Tool] = {}
        self.direct: Mapping[str, Tool] = {}
        self.listeners: list[Callable[[], None]] = []
        """Called after each change of the tools or their exposure."""
        self.find_missing: Callable[[str], Awaitable[None]] | None = None
        """Awaited before an unknown name is refused. It may add the tool, or raise a `ToolError` that says more."""
        self._sources: dict[str, list[Tool]] = {}
        self._exposure_of: _ExposureOf = lambda name: "direct-and-codemode"
        self.set_tools("the program", tools)

    def set_tools(self, source: str, tools: Iterable[Tool]) -> None:
        """Replaces the tools that come from `source`. A name in use elsewhere is refused, and nothing changes."""
        tools = list(tools)
        owners = dict.fromkeys(RESERVED_NAMES, "CodeMode")
        owners.update(
            (tool.name, other) for other, theirs in self._sources.items() if other != source for tool in theirs
        )
        for tool in tools:
            if tool.name in owners:
                raise ToolkitError(
                    f"Two tools are named {tool.name!r}",
                    f"one comes from {owners[tool.name]} and one from {source}",
                    "Rename one of them.",
                )
            owners[tool.name] = source
        self._sources[source] = tools
        self._publish()

    def replace(self, tools: Iterable[Tool], exposure_of: _ExposureOf) -> None:
        """Replaces the tools that the registry was made with, and the exposure. `None` hides a tool from everyone."""
        self._exposure_of = exposure_of
        self.set_tools("the program", tools)

    async def call(self, name: str, arguments: dict[str, Any], *, direct: bool = False) -> ToolResult:
        """Runs a tool if it is exposed at this moment. Raises `ToolError`, or whatever its handler raises."""
        tool = (self.direct if direct else self.in_cells).get(name) or await self._late_tool(name, direct)
        _check_keys(tool, arguments)
        return ToolResult.of(await tool.invoke(arguments))

    async def _late_tool(self, name: str, direct: bool) -> Tool:
        if self.find_missing and not (name in self.in_cells or name in self.direct or name in RESERVED_NAMES):
            await self.find_missing(name)
        exposed = self.direct if direct else self.in_cells
        if name not in exposed:
            raise self._unavailable(name, exposed, direct)
        return exposed[name]

    def _publish(self) -> None:
        modes = [(tool, self._exposure_of(tool.name)) for tools in self._sources.values() for tool in tools]
        self.in_cells = {tool.name: tool for tool, mode in modes if mode in ("codemode-only", "direct-and-codemode")}
        self.direct = {tool.name: tool for tool, mode in modes if mode in ("direct-only", "direct-and-codemode")}
        for listener in self.listeners:
            listener()

    def _unavailable(self, name: str, exposed: Collection[str], direct: bool) -> ToolError:
        if direct and name in self.in_cells:
            return ToolError(f"Cannot call {name} directly", "it is codemode-only", "Call it from a Cell.")
        if not direct and (name in self.direct or name in RESERVED_NAMES):
            return ToolError(f"Cannot call {name} from a Cell", "it is direct-only", "Call it directly.")
        hint = _near_match(name, exposed) or ("" if direct else "Object.keys(tools) lists the tools.")
        return ToolError(f"There is no tool named {name[:_LONGEST_NAME_COMPARED]!r}", next_step=hint)


def _check_keys(tool: Tool, arguments: dict[str, Any]) -> None:
    """Catches misspelt and missing parameters, which many handlers would ignore. Types are the handler's business."""
    schema = tool.input_schema
    known = schema.get("properties")
    if not isinstance(known, dict):
        return
    if not arguments.keys() <= known.keys() and "patternProperties" not in schema:
        others = schema.get("additionalProperties")
        for key in arguments:
            if key in known:
                continue
            # A schema that is silent about other keys allows them, so there only an evident typo is refused.
            hint = _near_match(key, known.keys() - arguments.keys(), cutoff=0.6 if others is False else 0.8)
            if others is False or (others is None and hint):
                raise ToolError(
                    f"Invalid input for {tool.name}",
                    f"it has no parameter {key[:_LONGEST_NAME_COMPARED]!r}",
                    hint or f"It takes: {', '.join(known) or 'nothing'}.",
                )
    required = schema.get("required")
    for key in required if isinstance(required, list) else ():
        if key not in arguments:
            raise ToolError(f"Invalid input for {tool.name}", f"the parameter {key!r} is missing")


def _near_match(name: str, candidates: Collection[str], cutoff: float = 0.6) -> str:
    matches = difflib.get_close_matches(name[:_LONGEST_NAME_COMPARED], candidates, n=1, cutoff=cutoff)
    return f"Did you mean {matches[0]!r}?" if matches else ""
