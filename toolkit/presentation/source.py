"""A Cell's source with line numbers, and a mark where it failed."""

import re
import unicodedata

from toolkit.presentation.lines import Line, harmless, span
from toolkit.presentation.values import excerpt, omission

MOST_SOURCE_LINES = 200
_PLACE = re.compile(r"\bat cell:(\d{1,9}):(\d{1,9})")
# JavaScript ends a line at these too, and an error's position counts them.
_RARE_BREAK = re.compile("\r(?!\n)|[\u2028\u2029]")
_AROUND = 2

Place = tuple[int, int]


def place_in(message: str) -> Place | None:
    """The line and column that an error names. The last counts, since the Cell chose the words before it."""
    found = _PLACE.findall(message)
    return (int(found[-1][0]), int(found[-1][1])) if found else None


def listing(source: str, place: Place | None = None) -> list[Line]:
    part = excerpt(_with_newlines(source), MOST_SOURCE_LINES)
    digits = len(str(len(part.lines)))
    lines = [_numbered(number, digits, text, place) for number, text in enumerate(part.lines, 1)]
    return lines if part.whole else [*lines, [span(f"  {omission(part)}", "muted")]]


def around(source: str, place: Place, width: int) -> list[Line]:
    """The failing line with a caret under its column, and its neighbours. Long lines scroll to fit `width`."""
    texts = [text.removesuffix("\r") for text in _with_newlines(source).removesuffix("\n").split("\n")]
    failed, column = place
    if not 1 <= failed <= len(texts):
        return []
    numbers = range(max(1, failed - _AROUND), min(len(texts), failed + _AROUND) + 1)
    digits = len(str(numbers[-1]))
    room = max(8, width - digits - 5)
    units = texts[failed - 1].encode("utf-16-le", "surrogatepass")[: 2 * max(0, column - 1)]  # As JavaScript counts.
    before = harmless(units.decode("utf-16-le", "surrogatepass"))
    skipped = 0 if _columns(before) < room - 4 else max(0, len(before) - room // 3)
    lines: list[Line] = []
    for number in numbers:
        text = harmless(texts[number - 1][: skipped + room + 1])
        lines.append(_numbered(number, digits, f"…{text[skipped + 1 :]}" if skipped else text, place))
        if number == failed:
            indent = " " * _columns(before[skipped:])
            lines.append([(f"  {' ' * digits} │ ", "muted"), (f"{indent}^", "error")])
    return lines


def _with_newlines(source: str) -> str:
    return _RARE_BREAK.sub("\\g<0>\n", source)


def _numbered(number: int, digits: int, text: str, place: Place | None) -> Line:
    marked = place is not None and place[0] == number
    return [(f"{'>' if marked else ' '} {number:{digits}} │ ", "error" if marked else "muted"), (text, "typescript")]


def _columns(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in text if not unicodedata.combining(each))
