"""Files as text: decoding, line ranges, and changes that keep a file's BOM and line endings."""

import codecs
import re

from toolkit.errors import ToolError


def decode(data: bytes, verb: str, path: str) -> str:
    """Without the BOM. Guessing another encoding would corrupt the file when it is written back."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ToolError(f"Cannot {verb} {path!r}", "it is UTF-16", "Save it as UTF-8.")
    if 0 in data:
        raise ToolError(f"Cannot {verb} {path!r}", "it is a binary file")
    try:
        return data.removeprefix(codecs.BOM_UTF8).decode()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ToolError(f"Cannot {verb} {path!r}", f"line {line} is not UTF-8", "Save it as UTF-8.") from None


def line_range(text: str, offset: int, limit: int | None) -> str:
    """`limit` lines from line `offset`, counted from 1. Empty past the end, so that a paging loop can stop."""
    *skipped, rest = text.split("\n", min(offset - 1, len(text)))
    if len(skipped) < offset - 1:
        return ""
    if limit is None:
        return rest
    *lines, after = rest.split("\n", min(limit, len(rest)))
    return rest if len(lines) < limit else rest[: len(rest) - len(after)]


def encode_like(old: bytes, text: str, path: str) -> bytes:
    """`text` with the BOM of `old`, and with CRLF if `old` has it throughout and `text` chooses nothing itself."""
    if "\r" not in text and b"\r" in old and 0 < old.count(b"\r\n") == old.count(b"\n"):
        text = text.replace("\n", "\r\n")
    try:
        data = text.encode()
    except UnicodeEncodeError:
        raise ToolError(f"Cannot write {path!r}", "the text holds half of a surrogate pair") from None
    return codecs.BOM_UTF8 + data.removeprefix(codecs.BOM_UTF8) if old.startswith(codecs.BOM_UTF8) else data


def replace(text: str, old: str, new: str, everywhere: bool, path: str) -> tuple[str, int]:
    """LF and CRLF match each other. New lines end like the line that they go into, and all others stay as they are."""
    what = f"Cannot edit {path!r}"
    plain, old, new = (each.replace("\r\n", "\n") for each in (text, old, new))
    if not old:
        raise ToolError(what, "`oldText` is empty", "Use write to replace the whole file.")
    first = plain.find(old)
    if first < 0:
        raise ToolError(what, "`oldText` is not in it", "Read the file, and copy the text with its spacing.")
    if not everywhere and plain.find(old, first + 1) >= 0:
        why = f"`oldText` occurs {max(plain.count(old), 2)} times"
        raise ToolError(what, why, "Add the lines around it, or pass `replaceAll: true`.")
    if len(plain) == len(text):
        return text.replace(old, new), text.count(old)
    endings = re.findall(r"\r?\n", text)
    line, pieces = 0, []
    for index, kept in enumerate(plain.split(old)):
        if index:
            pieces.append(new.replace("\n", endings[min(line, len(endings) - 1)]))
            line += old.count("\n")
        *whole_lines, last = kept.split("\n")
        pieces += [each + endings[line + at] for at, each in enumerate(whole_lines)] + [last]
        line += len(whole_lines)
    return "".join(pieces), plain.count(old)
