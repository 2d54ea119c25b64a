"""Reads what `deno check` printed, keeps what is wrong with the Cell itself, and words it."""

import re
from dataclasses import dataclass

from toolkit.codemode import hints, positions
from toolkit.codemode.check_program import DISGUISED_IMPORT, History

OPENING = "The type check"
"""How every failure of a check begins."""
_MOST_ERRORS = 20
_LONGEST_MESSAGE = 700

# An indented message is a note on the one before it.
_START = re.compile(r"^(?:error: )?(?:TS(\d+) \[(?:ERROR|WARN)\]|SyntaxError): (?! )", re.MULTILINE)
_PLACE = re.compile(r"\n +at file://\S*/cell\.ts:(\d+):(\d+)$", re.MULTILINE)
_QUOTED_SOURCE = re.compile(r"\n.*\n\s*[~^]+\s*$")
_ADVICE_FOR_PROJECTS = re.compile(r" (?:Do you need to|Try changing the 'lib').*")
_NO_IMPORTS = "Cells cannot import modules or their types. Use `tools` to reach anything outside the Cell"

# `declare` and namespaces inside our function, then what sloppy code allows: reserved words, `with`, octal numbers.
_ALLOWED_IN_CELLS = frozenset({1184, 1235, 1100, 1212, 1214, 1215, 1101, 1300, 2410, 1121, 1487, 1489})
_USED_BEFORE_DECLARED = frozenset({2448, 2449, 2450})
_UNKNOWN_NAME = frozenset({2304, 2503, 2552, 2580, 2581, 2582, 2583, 2584, 2591, 2592, 2593, 2749, 2833, 2867, 2868})


@dataclass(slots=True)
class Finding:
    code: int
    """TypeScript's, or 0 where Deno could not parse the program, and so checked none of it."""
    message: str
    line: int
    """Counted from the Cell's first, so below 1 for what comes before the Cell."""
    column: int

    @property
    def name(self) -> str:
        quoted = re.search(r"'([^']*)'", self.message)
        return quoted[1] if quoted else ""


def findings_in(output: str, lines_before: int) -> list[Finding]:
    parts = _START.split(output.replace(DISGUISED_IMPORT, "import"))
    found = []
    for code, text in zip(parts[1::2], parts[2::2], strict=True):
        if place := _PLACE.search(text):
            message = text[: place.start()]
            message = _QUOTED_SOURCE.sub("", message) if code else message.partition("\n")[0]
            found.append(Finding(int(code or 0), message, int(place[1]) - lines_before, int(place[2])))
    return found


def mistakes(findings: list[Finding], javascript: bytes, history: History) -> list[Finding]:
    """Leaves out other Cells' errors, and what only TypeScript forbids."""
    own = [each for each in findings if each.line > 0 and each.code not in _ALLOWED_IN_CELLS]
    # Until a Cell declares a name again, the name has its old value, to which the new type does not apply.
    old_values = {
        (each.line, each.column + offset)
        for each in own
        if each.code in _USED_BEFORE_DECLARED and each.name in history.bindings
        for offset in (0, len(each.name) + 1, len(each.name) + 2)
    }
    values = set(re.findall(r"[\w$]+", javascript.decode(errors="replace")))

    def is_excused(finding: Finding) -> bool:
        if finding.code in _UNKNOWN_NAME and not history.is_whole:
            # It may be a type from a Cell that is no longer held.
            return finding.name not in values or finding.name in history.bindings
        grows_an_object = finding.code == 2339 and finding.message.endswith("on type '{}'.")
        return grows_an_object or (finding.line, finding.column) in old_values

    return sorted((each for each in own if not is_excused(each)), key=lambda each: (each.line, each.column))


def report(errors: list[Finding], source: bytes) -> str:
    count = len(errors) if len(errors) <= _MOST_ERRORS else f"more than {_MOST_ERRORS}"
    lines = [f"{OPENING} found {count} error{'' if count == 1 else 's'}, so nothing ran."]
    return "\n".join(lines + [_worded(each, source) for each in errors[:_MOST_ERRORS]])


def _worded(finding: Finding, source: bytes) -> str:
    place = f" at cell:{finding.line}:{finding.column}"
    if not finding.code:
        start = positions.offset_at(source, finding.line, 1)
        if re.search(rb"\bimport\b", source[start:].partition(b"\n")[0]):
            return _NO_IMPORTS + place
    elif finding.code in _UNKNOWN_NAME and finding.name == "import":
        return _NO_IMPORTS + place
    first, *reasons = _ADVICE_FOR_PROJECTS.sub("", finding.message).split("\n")
    advice = hints.advice_for(f"ReferenceError: {finding.name} is not defined") if finding.code in _UNKNOWN_NAME else ""
    label = f"TS{finding.code}" if finding.code else "SyntaxError"
    # Of a chain of reasons, the last is the most particular.
    reason = f"\n  {_clipped(reasons[-1].strip())}" if reasons else ""
    return f"{label}: {_clipped(first).removesuffix('.')}{place}{advice}{reason}"


def _clipped(text: str) -> str:
    return text if len(text) <= _LONGEST_MESSAGE else f"{text[:_LONGEST_MESSAGE]}…"
