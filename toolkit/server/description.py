"""What a model reads about `codemode_execute`: a guide, an index of the tools, and their declarations if they fit."""

import json
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from toolkit.tools.declarations import declarations
from toolkit.tools.tool import Tool
from toolkit.tools.typescript import member_name

INLINE_BUDGET = 12_000
"""The most bytes of declarations that go into the description."""

# Some clients cut a description at 2,048 characters, so all but the declarations must come before that.
_OPENING_BYTES = 1_850
_NOTICE_BYTES = 200
_SHORTEST_DECLARATION = 40

_GUIDE = """\
Run a TypeScript Cell that calls tools. Only what it returns reaches you, so chain, loop and filter in one Cell.
const r = await tools.NAME({...}); // {content: [{type: "text", text}], structuredContent?}
return JSON.parse(r.content[0].text).map(x => x.id);
- Top-level await works; Promise.all runs calls at once. Use tools["a-b"] for odd names.
- The result is `return` or the last expression, as JSON. console.log is captured. Returned image blocks are shown.
- A failed call throws CodeModeToolError. Only `check` checks types.
- Top-level variables and functions persist, even after an error: pass back the sessionId to reuse them. \
A timeout or cancel ends the Session.
- No imports, fetch, files or timers: only tools.
"""
_ISOLATION = {
    "docker": "",
    "process": "- Cells run in a Deno subprocess with no permissions, not in a container.\n",
}
_SEARCH_FIRST = "Before using a tool, get its declaration from codemode_search. Tools:\n"
_DECLARED_BELOW = "Tools, declared below and by codemode_search:\n"


def describe(tools: Collection[Tool], isolation: str, servers: Mapping[str, str], notices: Sequence[str] = ()) -> str:
    """`servers` maps each upstream server's name to its state if it has no tools yet, and otherwise to ""."""
    tools = sorted(tools, key=lambda tool: tool.name)
    declared = declarations(tools) if len(tools) * _SHORTEST_DECLARATION <= INLINE_BUDGET else None
    if declared is not None and len(declared.encode()) > INLINE_BUDGET:
        declared = None
    opening = _GUIDE + _ISOLATION[isolation]
    if notices:
        opening += f"Tell the user: {_clip(' '.join(notices), _NOTICE_BYTES)}\n"
    opening += _DECLARED_BELOW if declared else _SEARCH_FIRST
    opening += index(tools, servers, _OPENING_BYTES - _size(opening))
    return f"{opening}\n\n{declared}" if declared else opening


def index(tools: Collection[Tool], servers: Mapping[str, str], room: int) -> str:
    """A line for each server and one for the other tools, in as much detail as `room` bytes allow."""
    groups: dict[str, list[Tool]] = {name: [] for name in ["", *sorted(servers)]}
    for tool in tools:
        prefixes = (tool.name[: found.start()] for found in re.finditer("_", tool.name))
        groups[max((each for each in prefixes if each in groups), key=len, default="")].append(tool)
    choices = [_lines(name, members, servers.get(name, "")) for name, members in groups.items()]
    choices = [each for each in choices if each]
    lines = [each[0] for each in choices]
    room -= sum(_size(line) + 2 for line in lines)
    if room < 0:
        while lines and room < len("and 99999 more servers"):
            room += _size(lines.pop()) + 2
        return "\n".join([*lines, f"and {len(choices) - len(lines)} more servers"])
    for level in (1, 2):
        for position, each in enumerate(choices):
            if level < len(each) and (cost := _size(each[level]) - _size(lines[position])) <= room:
                lines[position] = each[level]
                room -= cost
    return "\n".join(lines) or "none"


def _lines(server: str, tools: list[Tool], state: str) -> list[str]:
    """Ways to describe a group, from the shortest to the fullest."""
    if not tools:
        return [f"{server}_* ({state})"] if state else []
    if not server:
        names = [member_name(tool.name) for tool in tools]
        calls = [f"{name}({{{_parameters(tool)}}})" for name, tool in zip(names, tools, strict=True)]
        few = ", ".join(name for name in names[:10] if _size(name) < 24)
        return [f"{len(names)} tools, such as {few}" if len(names) > 10 else few, ", ".join(names), ", ".join(calls)]
    names = [tool.name[len(server) + 1 :] for tool in tools]
    words = Counter(word for name in names for word in re.findall("[A-Za-z]{4,20}", name))
    topics = ", ".join(word for word, _ in words.most_common(14))
    count = f"{server}_* ({len(tools)})"
    return [count, f"{count} about {topics}" if topics else count, f"{server}_*: {', '.join(names)}"]


def _parameters(tool: Tool) -> str:
    properties, required = tool.input_schema.get("properties"), tool.input_schema.get("required")
    names = properties if isinstance(properties, dict) else ()
    return ", ".join(f"{name}{'' if isinstance(required, list) and name in required else '?'}" for name in names)


def _size(text: str) -> int:
    """The most bytes that `text` takes inside a JSON string."""
    return len(json.dumps(text)) - 2


def _clip(text: str, size: int) -> str:
    clipped = text[:size]
    while _size(clipped) > size:
        clipped = clipped[:-1]
    return text if clipped == text else f"{clipped}..."
