"""A line is a list of spans, and a span is a text with the name of its style. No span holds a control character."""

import itertools
import re
from collections.abc import Iterable

from toolkit.presentation import states

Span = tuple[str, str]
"""The styles: plain, title, muted, accent, success, warning, error, and the languages typescript and json."""
Line = list[Span]

SHORTEST_PREFIX = 8
# Beside the controls: line separators, the marks that reorder text, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def harmless(text: str) -> str:
    """`text` as one line that cannot steer a terminal."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text.replace("\t", "    "))


def span(text: str, style: str = "plain") -> Span:
    return harmless(text), style


def state(outcome: str, width: int = 0) -> Span:
    return span(states.label(outcome).ljust(width), states.style(outcome))


def dotted(*spans: Span | None) -> Line:
    """The spans that are present, with a dot between them."""
    return [each for part in spans if part and part[0] for each in ((" · ", "muted"), part)][1:]


def plain(line: Line) -> str:
    return "".join(text for text, _ in line)


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms" if seconds >= 0.001 else "<1 ms"
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def age(seconds: float) -> str:
    whole = max(0, int(seconds))
    return f"{whole // 3600} h" if whole >= 3600 else f"{whole // 60} min" if whole >= 60 else f"{whole} s"


def unique_prefixes(ids: Iterable[str]) -> dict[str, str]:
    """For each ID, the shortest prefix of at least eight characters that begins no other."""
    ordered = sorted(set(ids))
    lengths = dict.fromkeys(ordered, SHORTEST_PREFIX)
    for pair in itertools.pairwise(ordered):
        shared = sum(1 for _ in itertools.takewhile(bool, map(str.__eq__, *pair)))
        for each in pair:
            lengths[each] = max(lengths[each], shared + 1)
    return {each: each[:length] for each, length in lengths.items()}
