"""Cheap tests that every line matching a regular expression passes, so that most files need not be searched."""

import importlib
import re
from dataclasses import dataclass
from typing import Any

# These are private to `re`. Whatever they give that is not understood here only makes the search slower.
_parser, _compiler = importlib.import_module("re._parser"), importlib.import_module("re._compiler")

_FOLD_TO_ASCII = [each.encode() for each in "\u0130\u0131\u017f\u212a"]  # `re` takes these for i, s and k.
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


def prefilter(regex: re.Pattern[str]) -> Prefilter:
    fold, parsed = bool(regex.flags & re.IGNORECASE), _parser.parse(regex.pattern, regex.flags)
    texts = [each.lower() if fold else each for each in _required(parsed, fold)]
    needles = [each.encode() for each in texts]
    shaped = min(map(len, needles)) < _TELLING_NEEDLE_BYTES and len(regex.pattern) <= _LONGEST_SHAPED_PATTERN
    if fold and set("iks") & set("".join(texts)):
        needles += _FOLD_TO_ASCII
    return Prefilter(tuple(needles), fold, _shape(parsed) if shaped else "")


def _required(sequence: Any, fold: bool) -> list[str]:
    choices, run = [], ""
    for operation, argument in sequence:
        name = str(operation)
        if name == "LITERAL" and 32 <= argument < (128 if fold else 0xD800):
            run += chr(argument)
            continue
        choices.append([run])
        run = ""
        if name == "BRANCH":
            choices.append([needle for branch in argument[1] for needle in _required(branch, fold)])
        elif name == "SUBPATTERN" and not argument[1]:  # A group that switches on no flag.
            choices.append(_required(argument[3], fold))
        elif name in _REPEATS and argument[0]:
            choices.append(_required(argument[2], fold))
    return max([[run], *choices], key=lambda needles: min(map(len, needles)))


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
