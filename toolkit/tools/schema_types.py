"""Turns a JSON Schema into a TypeScript type. What TypeScript cannot say, or a schema says wrongly, stays open."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple
from urllib.parse import unquote

from toolkit.tools.typescript import comment, literal, member_name

_DEEPEST = 32
_PRIMITIVES = {"string": "string", "number": "number", "integer": "number", "boolean": "boolean", "null": "null"}
_OBJECT_KEYS = ("properties", "required", "additionalProperties", "patternProperties")
_NOTED_KEYS = ("default", "format", "pattern", "minimum", "maximum")


class _Type(NamedTuple):
    text: str
    compound: bool = False
    """A union or an intersection, which needs parentheses inside another type."""

    @property
    def operand(self) -> str:
        return f"({self.text})" if self.compound else self.text


class _Place(NamedTuple):
    indent: str
    depth: int = 0
    alias: str = ""
    """The named type that is being defined, until an object or an array comes between."""

    def inside(self, indent: str = "") -> "_Place":
        return _Place(self.indent + indent, self.depth + 1)


class SchemaTypes:
    """The type of one schema. Each `$ref` target becomes an entry of `aliases`, which several schemas may share."""

    def __init__(self, root: Any, prefix: str, aliases: dict[str, str], anything: str = "unknown") -> None:
        self._root = root
        self._prefix = prefix
        self._aliases = aliases
        self._anything = _Type(anything)
        self._names: dict[int, str] = {}
        self._undefined: list[tuple[str, Any]] = []
        self._stands_for: dict[str, set[str]] = {}

    def render(self, indent: str) -> str:
        text = self._type(self._root, _Place(indent)).text
        while self._undefined:
            name, schema = self._undefined.pop()
            self._aliases[name] = self._type(schema, _Place("", alias=name)).text
        return self._names.get(id(self._root), text)

    def _type(self, schema: Any, place: _Place) -> _Type:
        if schema is False:
            return _Type("never")
        if not isinstance(schema, Mapping) or place.depth > _DEEPEST:
            return self._anything
        within = place._replace(depth=place.depth + 1)
        parts = [self._reference(schema["$ref"], place)] if "$ref" in schema else []
        parts += [self._type(each, within) for each in _list(schema.get("allOf"))]
        for key in ("anyOf", "oneOf"):
            parts.append(self._union(self._type(each, within) for each in _list(schema.get(key))))
        parts = [part for part in parts if part != self._anything]
        own = self._own_type(schema, place)
        # A bare `type: "object"` adds nothing to its variants, and its index signature would let typos through.
        if own != self._anything and not (parts and schema.get("type") == "object" and not schema.get("properties")):
            parts.insert(0, own)
        parts = list(dict.fromkeys(parts)) or [self._anything]
        whole = parts[0] if len(parts) == 1 else _Type(" & ".join(part.operand for part in parts), True)
        return self._union([whole, _Type("null")]) if schema.get("nullable") is True else whole

    def _own_type(self, schema: Mapping[str, Any], place: _Place) -> _Type:
        values = [schema["const"]] if "const" in schema else _list(schema.get("enum"))
        if values and all(map(_has_literal_type, values)):
            return self._union(_Type(literal(value)) for value in values)
        kinds = schema.get("type")
        if kinds is None and any(key in schema for key in _OBJECT_KEYS):
            kinds = "object"
        elif kinds is None and ("items" in schema or "prefixItems" in schema):
            kinds = "array"
        kinds = dict.fromkeys(map(str, _list(kinds) or [kinds]))
        return self._union(self._of_kind(kind, schema, place) for kind in kinds)

    def _of_kind(self, kind: str, schema: Mapping[str, Any], place: _Place) -> _Type:
        if kind == "object":
            return self._object(schema, place)
        if kind == "array":
            return self._array(schema, place.inside())
        return _Type(_PRIMITIVES[kind]) if kind in _PRIMITIVES else self._anything

    def _object(self, schema: Mapping[str, Any], place: _Place) -> _Type:
        inside = place.inside("  ")
        required = dict.fromkeys(key for key in _list(schema.get("required")) if isinstance(key, str))
        declared = _mapping(schema.get("properties"))
        properties = {**declared, **{key: True for key in required if key not in declared}}
        members = [
            (_notes(each), f"{member_name(str(key))}{'' if key in required else '?'}: {self._type(each, inside).text}")
            for key, each in properties.items()
        ]
        others = list(_mapping(schema.get("patternProperties")).values())
        if schema.get("additionalProperties", False) is not False:
            others.append(schema["additionalProperties"])
        if others or not members:
            if members:
                # An index signature also constrains the named members, so beside them it must stay open.
                values = self._anything
            else:
                others = others or [schema.get("additionalProperties", True)]
                values = self._union(self._type(each, inside) for each in others)
            members.append(("", f"[key: string]: {values.text}"))
        if not any(notes or "\n" in member for notes, member in members):
            return _Type("{ " + "; ".join(member for _, member in members) + " }")
        lines = (f"{comment(notes, inside.indent)}{inside.indent}{member};\n" for notes, member in members)
        return _Type("{\n" + "".join(lines) + place.indent + "}")

    def _array(self, schema: Mapping[str, Any], inside: _Place) -> _Type:
        items = schema.get("items")
        first, rest = (items, schema.get("additionalItems")) if _list(items) else (schema.get("prefixItems"), items)
        if not (first := _list(first)):
            return _Type(f"{self._type(rest, inside).operand}[]")
        fewest = schema.get("minItems")
        fewest = fewest if isinstance(fewest, int) else 0
        elements = [self._type(each, inside).operand + "?" * (index >= fewest) for index, each in enumerate(first)]
        if rest is not False and schema.get("maxItems") != len(first):
            elements.append(f"...{self._type(rest, inside).operand}[]")
        return _Type(f"[{', '.join(elements)}]")

    def _union(self, types: Iterable[_Type]) -> _Type:
        members = list(dict.fromkeys(types))
        if not members or self._anything in members:
            return self._anything
        return members[0] if len(members) == 1 else _Type(" | ".join(member.text for member in members), True)

    def _reference(self, reference: Any, place: _Place) -> _Type:
        target = _resolve(self._root, reference)
        if not isinstance(target, Mapping):
            return self._type(target, place)
        name = self._names.get(id(target))
        if name is None:
            last = re.sub(r"\W+", "_", unquote(reference).rpartition("/")[2], flags=re.ASCII).strip("_")
            name = base = f"{self._prefix}_{last or 'Root'}"
            while name in self._aliases:
                name = f"{base}{len(self._aliases)}" if name == base else f"{name}_"
            self._names[id(target)] = name
            self._aliases[name] = ""
            self._undefined.append((name, target))
        if place.alias:
            # TypeScript refuses `type A = A | B`: a cycle has to pass through an object or an array.
            if self._leads_to(name, place.alias):
                return self._anything
            self._stands_for.setdefault(place.alias, set()).add(name)
        return _Type(name)

    def _leads_to(self, start: str, goal: str) -> bool:
        seen, unvisited = {start}, [start]
        while unvisited:
            found = self._stands_for.get(unvisited.pop(), set()) - seen
            seen |= found
            unvisited += found
        return goal in seen


def _resolve(root: Any, reference: Any) -> Any:
    """What a JSON Pointer into the same schema points at, or `None`. Nothing is ever fetched."""
    if not isinstance(reference, str) or not (reference == "#" or reference.startswith("#/")):
        return None
    target = root
    for step in unquote(reference).split("/")[1:]:
        step = step.replace("~1", "/").replace("~0", "~")
        try:
            target = target[int(step) if isinstance(target, list) else step]
        except (LookupError, TypeError, ValueError):
            return None
    return target


def _notes(schema: Any) -> str:
    schema = _mapping(schema)
    description = schema.get("description") or _mapping(schema.get("items")).get("description")
    notes = [f"@{key} {literal(schema[key])}" for key in _NOTED_KEYS if schema.get(key) is not None]
    notes += ["@deprecated"] * (schema.get("deprecated") is True)
    return " ".join([description.strip() if isinstance(description, str) else "", *notes]).strip()


def _has_literal_type(value: Any) -> bool:
    return value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value))


def _list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else []


def _mapping(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}
