"""Returned values and long texts, within the limits of a display."""

import json
import re
from typing import Any, NamedTuple

from toolkit.presentation.lines import clipped, counted, harmless

MOST_BYTES = 50 * 1024
_SHOWN_KEYS = 4
_SHORT_TEXT = 32
_LINE_BREAK = re.compile("\r\n|\n")


class Excerpt(NamedTuple):
    lines: list[str]
    total_lines: int
    whole: bool


def shape(value: Any) -> str:
    """A few words on what a value is, whatever its size."""
    if isinstance(value, dict):
        keys = [clipped(key, 20) for key, _ in zip(value, range(_SHOWN_KEYS), strict=False)]
        return "{" + ", ".join(keys + [f"… +{len(value) - len(keys):,}"] * (len(value) > len(keys))) + "}"
    if isinstance(value, list):
        return f"array({len(value):,})"
    if isinstance(value, str) and len(value) > _SHORT_TEXT:
        return f"string({len(value):,})"
    return clipped(json.dumps(value, ensure_ascii=False), 2 * _SHORT_TEXT)


def as_text(value: Any) -> str:
    """A string as it is, and anything else as indented JSON."""
    if isinstance(value, str):
        return value
    import orjson

    try:
        return orjson.dumps(value, option=orjson.OPT_INDENT_2).decode()
    except TypeError:
        # Lone surrogates, huge integers or deep nesting. Indenting the last would multiply its size.
        return json.dumps(value, ensure_ascii=False)


def excerpt(text: str, most_lines: int, most_bytes: int = MOST_BYTES) -> Excerpt:
    """The harmless beginning of `text`. The byte limit counts what is shown, with control characters spelt out."""
    text = text[:-2] if text.endswith("\r\n") else text.removesuffix("\n")
    total = text.count("\n") + 1
    lines: list[str] = []
    room = most_bytes
    for line in _LINE_BREAK.split(text[: 2 * most_bytes + 2], most_lines)[:most_lines]:
        shown = harmless(line).encode()
        if len(shown) > room:
            cut = [shown[:room].decode(errors="ignore")] if room > 0 else []
            return Excerpt(lines + cut, total, False)
        lines.append(shown.decode())
        room -= len(shown) + 1
    return Excerpt(lines, total, len(lines) == total)


def omission(part: Excerpt) -> str:
    missing = part.total_lines - len(part.lines)
    return f"… +{counted(missing, 'more line')}" if missing else "… cut at the size limit"
