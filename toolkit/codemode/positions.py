"""Converts between byte offsets, JavaScript's lines and UTF-16 columns (both from 1), and through a source map."""

import re
import string

_LINE_BREAK = re.compile(rb"\r\n|[\n\r]|\xe2\x80[\xa8\xa9]")
_BASE64 = {digit: value for value, digit in enumerate(string.ascii_uppercase + string.ascii_lowercase + "0123456789+/")}


def offset_at(text: bytes, line: int, column: int) -> int:
    starts = [0, *(found.end() for found in _LINE_BREAK.finditer(text))]
    start = starts[min(line, len(starts)) - 1]
    units = text[start : start + column * 3].decode(errors="ignore").encode("utf-16-le")[: (column - 1) * 2]
    return start + len(units.decode("utf-16-le", errors="ignore").encode())


def position_at(text: bytes, offset: int) -> tuple[int, int]:
    lines = _LINE_BREAK.split(text[:offset])
    return len(lines), len(lines[-1].decode(errors="ignore").encode("utf-16-le")) // 2 + 1


def through_source_map(mappings: str, line: int, column: int) -> tuple[int, int] | None:
    """The source position of the last mapped token at or before a generated position."""
    found = None
    source_line = source_column = 1
    for number, segments in enumerate(mappings.split(";")[:line], 1):
        generated_column = 1
        for fields in map(_decode, segments.split(",")):
            if len(fields) >= 4:
                generated_column += fields[0]
                source_line += fields[2]
                source_column += fields[3]
                if number < line or generated_column <= column:
                    found = source_line, source_column
    return found


def _decode(segment: str) -> list[int]:
    fields, value, shift = [], 0, 0
    for digit in segment[:40]:
        bits = _BASE64.get(digit, 0)
        value |= (bits & 31) << shift
        shift += 5
        if not bits & 32:
            fields.append(-(value >> 1) if value & 1 else value >> 1)
            value = shift = 0
    return fields
