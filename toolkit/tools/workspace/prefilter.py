"""Cheap tests that every line matching a regular expression passes, so that most files need not be searched."""

import importlib
import re
from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass
from typing import Any

# These are private to `re`. Whatever they give that is not understood here only makes the search slower.
_parser, _compiler = importlib.import_module("re._parser"), importlib.import_module("re._compiler")

_FOLD_TO_ASCII = tuple(each.encode() for each in "\u0130\u0131\u017f\u212a")  # `re` takes these for i, s and k.
_REPEATS = ("MAX_REPEAT", "MIN_REPEAT")
_ONE_CHARACTER = ("LITERAL", "NOT_LITERAL", "IN")
# In an order that needs no escapes between POSIX brackets.
_ASCII = ["]", "\t", *(chr(code) for code in range(32, 127) if chr(code) not in "]-"), "-"]
_TELLING_NEEDLE_BYTES = 3
_LONGEST_SHAPED_PATTERN = 100
_MOST_COUNTED = 16


@dataclass(frozen=True)
class Prefilter:
    needles: tuple[bytes, ...] = (b"",)
    """Every match holds one of these."""
    fold: bool = False
    """Whether the needles count in any ASCII case."""
    shape: str = ""
    """Where the needles tell little: a POSIX extended expression, for the C locale, that finds every match."""
    table: bytes = b""
    """There too: a translation that spells all characters of a class alike."""
    outlines: tuple[bytes, ...] = ()
    """After that translation, every match in ASCII text holds one of these."""

    def passes(self, data: bytes) -> bool:
        if not _holds(data.lower() if self.fold else data, self.needles):
            return False
        return not (self.table and data.isascii()) or _holds(data.translate(self.table), self.outlines)


def prefilter(regex: re.Pattern[str]) -> Prefilter:
    fold, parsed = bool(regex.flags & re.IGNORECASE), _parser.parse(regex.pattern, regex.flags)

    def spell_literal(item: Any) -> str:
        return chr(item[1]) if str(item[0]) == "LITERAL" and 32 <= item[1] < (128 if fold else 0xD800) else ""

    texts = [each.lower() if fold else each for each in _required(parsed, spell_literal)]
    needles = tuple(each.encode() for each in texts)
    telling = _shortest(needles) >= _TELLING_NEEDLE_BYTES
    if fold and set("iks") & set("".join(texts)):
        needles += _FOLD_TO_ASCII
    if telling or len(regex.pattern) > _LONGEST_SHAPED_PATTERN:
        return Prefilter(needles, fold)
    return Prefilter(needles, fold, _shape(parsed), *_outlines(parsed))


def _holds(data: bytes, needles: tuple[bytes, ...]) -> bool:
    for needle in needles:  # noqa: SIM110 (a generator would cost more than the search of a small file)
        if needle in data:
            return True
    return False


def _shortest(needles: Sequence[Sized]) -> int:
    return min(map(len, needles))


def _required(sequence: Any, spell: Callable[[Any], str]) -> list[str]:
    """Texts of which every match holds one. `spell` gives the character that stands for an item, if one does."""
    choices, run = [], ""
    for item in sequence:
        name, argument = str(item[0]), item[1]
        least, most, body = argument if name in _REPEATS else (1, 1, [item])
        if least and len(body) == 1 and (character := spell(body[0])):
            copies = character * min(least, _MOST_COUNTED)
            run += copies
            if most != len(copies):  # What follows comes after the last copies, which may not be these.
                choices.append([run])
                run = copies
            continue
        choices.append([run])
        run = ""
        if name == "BRANCH":
            choices.append([needle for branch in argument[1] for needle in _required(branch, spell)])
        elif name == "SUBPATTERN" and not argument[1] and not argument[2]:  # A group that changes no flag.
            choices.append(_required(argument[3], spell))
        elif name in _REPEATS and least:
            choices.append(_required(body, spell))
    return max([[run], *choices], key=_shortest)


def _outlines(parsed: Any) -> tuple[bytes, tuple[bytes, ...]]:
    """`re` tries a class at each character, ten times slower than `translate` and a search for plain bytes."""

    def members(item: Any) -> bytes:
        if str(item[0]) not in _ONE_CHARACTER:
            return b""
        matches = _compiler.compile(_parser.SubPattern(parsed.state, [item])).match
        return bytes(code for code in range(128) if matches(chr(code)))

    classes: list[bytes] = []

    def note(item: Any) -> str:
        classes.append(members(item))
        return ""

    _required(parsed, note)
    # A byte has one translation, so of classes that overlap only the narrowest counts.
    table = bytearray(256)
    spelling: dict[bytes, str] = {}
    for each in sorted(filter(None, classes), key=len):
        if not any(table[code] for code in each):
            spelling[each] = chr(len(spelling) + 1)
            for code in each:
                table[code] = len(spelling)
    outlines = tuple(each.encode() for each in _required(parsed, lambda item: spelling.get(members(item), "")))
    return (bytes(table), outlines) if _shortest(outlines) else (b"", ())


def _shape(sequence: Any) -> str:
    parts = []
    for operation, argument in sequence:
        name, least, body = str(operation), 1, _parser.SubPattern(sequence.state, [(operation, argument)])
        if name in _REPEATS:
            least, _, body = argument
        if len(body) == 1 and str(body[0][0]) in _ONE_CHARACTER:
            # It names what is ruled out, so a character beyond ASCII, which is several bytes, always passes.
            matches = _compiler.compile(body).match
            others = "".join(each for each in _ASCII if not matches(each))
            parts.append((f"[^{others}]" if others else ".") + f"{{{min(least, _MOST_COUNTED)},}}")
        elif name == "BRANCH":
            parts.append(f"({'|'.join(map(_shape, argument[1]))})")
        elif name == "SUBPATTERN" and not argument[1] and not argument[2]:
            parts.append(_shape(argument[3]))
        elif name != "AT":
            parts.append(".*")
    return "".join(parts) or ".*"
