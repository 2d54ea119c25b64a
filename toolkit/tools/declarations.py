"""TypeScript declarations of tools, for a model to read and for Deno to check."""

import re
from collections.abc import Iterable

from toolkit.tools.schema_types import SchemaTypes
from toolkit.tools.tool import Tool
from toolkit.tools.typescript import comment, member_name

RESULT_TYPES = """\
interface ToolResult {
  /** Blocks such as {type: "text", text} and {type: "image", data, mimeType}. */
  content: { type: string; [field: string]: any }[];
  structuredContent?: any;
  details?: any;
}
interface ToolData<T> extends ToolResult { structuredContent: T }
"""
_MAY_REQUIRE_KEYS = ("required", "anyOf", "oneOf", "allOf", "$ref")


def declarations(tools: Iterable[Tool]) -> str:
    """A complete declaration file for the `tools` object of a Cell."""
    return RESULT_TYPES + signatures(tools)


def signatures(tools: Iterable[Tool]) -> str:
    """The declarations without `RESULT_TYPES`, for a reader who has seen those."""
    aliases: dict[str, str] = {}
    methods = "".join([_method(tool, aliases) for tool in tools])
    named = "".join(f"type {name} = {text};\n" for name, text in aliases.items())
    return f"{named}declare const tools: {{\n{methods}}};\n"


def _method(tool: Tool, aliases: dict[str, str]) -> str:
    prefix = "".join(word[0].upper() + word[1:] for word in re.findall("[A-Za-z0-9]+", tool.name))
    prefix = prefix if prefix[:1].isalpha() else f"Tool{prefix}"
    schema = tool.input_schema
    may_require = any(schema.get(key) for key in _MAY_REQUIRE_KEYS)
    takes_others = schema.get("additionalProperties", False) is not False or "patternProperties" in schema
    if schema.get("properties") == {} and not may_require and not takes_others:
        parameter = "input?: Record<string, never>"
    else:
        parameter = f"input{'' if may_require else '?'}: {SchemaTypes(schema, prefix, aliases).render('  ')}"
    result = "ToolResult"
    if tool.output_schema is not None:
        # With `unknown`, a type check would refuse any use of the parts that the schema leaves open.
        result = f"ToolData<{SchemaTypes(tool.output_schema, prefix, aliases, anything='any').render('  ')}>"
    return f"{comment(tool.description, '  ')}  {member_name(tool.name)}({parameter}): Promise<{result}>;\n"
