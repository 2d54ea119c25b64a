"""Draws the presentation's lines with rich. A pipe gets the same text, uncoloured, uncut and without importing rich."""

import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, TextIO

from toolkit.cli import terminal
from toolkit.presentation.lines import Line, plain

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

_STYLES = {"title": "bold", "muted": "dim", "accent": "cyan", "success": "green", "warning": "yellow", "error": "red"}
_LANGUAGES = ("typescript", "json")


def console_on(stream: TextIO) -> "Console":
    from rich.console import Console

    terminal.accept_any_letter(stream)
    # rich would keep bold and dim under NO_COLOR, and `dim` is a grey.
    return Console(file=stream, highlight=False, color_system=None if os.environ.get("NO_COLOR") else "auto")


def width_of(stream: TextIO) -> int:
    return (os.get_terminal_size(stream.fileno()).columns or 80) if stream.isatty() else 200


def draw(lines: Sequence[Line], stream: TextIO, *, wrap: bool = True) -> None:
    """Without `wrap`, a terminal cuts each line at its edge."""
    if not stream.isatty():
        terminal.accept_any_letter(stream)
        print(*map(plain, lines), sep="\n", file=stream, flush=True)
        return
    from rich.text import Text

    console = console_on(stream)
    rows = []
    for spans in _painted(lines):
        rows += _wrapped(spans, console) if wrap else [Text.assemble(*spans)]
    console.print(Text("\n").join(rows), no_wrap=True, overflow="ellipsis")


def block(lines: Sequence[Line]) -> "Text":
    """The lines as one renderable that never wraps."""
    from rich.text import Text

    return Text("\n", no_wrap=True, overflow="ellipsis").join(Text.assemble(*spans) for spans in _painted(lines))


def _painted(lines: Sequence[Line]) -> Iterator[list["Text"]]:
    from rich.text import Text

    code = {language: _highlighted(lines, language) for language in _LANGUAGES}
    for line in lines:
        yield [next(code[style]) if style in code else Text(text, _STYLES.get(style, "")) for text, style in line]


def _highlighted(lines: Sequence[Line], language: str) -> Iterator["Text"]:
    """Code is highlighted as a whole, since a comment or a template can span lines."""
    from rich.syntax import Syntax

    code = "".join(f"{text}\n" for line in lines for text, style in line if style == language)
    yield from Syntax("", language, theme="ansi_dark").highlight(code).split("\n", allow_blank=True)


def _wrapped(spans: list["Text"], console: "Console") -> list["Text"]:
    """The first of two spans is a margin or a label, which the second wraps beside."""
    from rich.text import Text

    whole = Text.assemble(*spans)
    if whole.cell_len <= console.width:
        return [whole]
    margin = spans[0].cell_len
    if len(spans) != 2 or margin > console.width / 2:
        return list(whole.wrap(console, console.width, overflow="fold"))
    rows = spans[1].wrap(console, console.width - margin, overflow="fold", no_wrap=False, justify="default")
    return [Text.assemble(" " * margin if index else spans[0], row) for index, row in enumerate(rows)]
