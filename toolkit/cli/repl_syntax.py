"""Tells whether typed TypeScript is a whole Cell, or its writer has more lines to add."""

from collections.abc import Iterator

from pygments.lexer import inherit
from pygments.lexers.javascript import TypeScriptLexer
from pygments.token import Comment, Operator, Punctuation, String, is_token_subtype

from toolkit.errors import ToolkitError

# `>` may close type arguments, and `!` assert that a value is there.
_MAY_END = frozenset(["", ")", "]", "}", ";", "++", "--", "!", ">", ">>", ">>>"])


class CellLexer(TypeScriptLexer):
    """Pygments ends a template's `${` at the first `}`, even one that closes an object inside it."""

    tokens = {"interp-inside": [(r"\{", Punctuation, "#push"), inherit]}  # noqa: RUF012


_LEXER = CellLexer()


def open_brackets(source: str) -> int:
    return _scan(source)[0]


def is_complete(source: str) -> bool:
    """A Cell with a mistake is complete too: running it says what is wrong."""
    depth, unfinished = _scan(source)
    return depth <= 0 and not unfinished


def piped_cells() -> Iterator[str]:
    """The Cells on stdin, each ending at the first line that completes it."""
    lines: list[str] = []
    try:
        with open(0, encoding="utf-8-sig", closefd=False) as stdin:
            for line in stdin:
                lines.append(line)
                # Indented lines are skipped once a Cell is long, or lexing it anew for each would be quadratic.
                if (len(lines) < 50 or not line[:1].isspace()) and is_complete(cell := "".join(lines)):
                    lines.clear()
                    if cell.strip():
                        yield cell
    except UnicodeDecodeError:
        raise ToolkitError("Cannot read Cells from stdin", "it is not UTF-8", "Save it as UTF-8.") from None
    if lines:
        yield "".join(lines)


def _scan(source: str) -> tuple[int, bool]:
    depth, backticks, last = 0, 0, ""
    for start, kind, text in _LEXER.get_tokens_unprocessed(source + "\n"):
        if is_token_subtype(kind, Comment) or not text.strip():
            continue
        # The lexer knows only closed comments, and takes an open one for two operators.
        if source.startswith("/*", start) and kind is not String.Backtick:
            return depth, True
        if kind is Punctuation:
            depth += sum(map(text.count, "([{")) - sum(map(text.count, ")]}"))
        backticks += kind is String.Backtick and text == "`"
        depth += (text == "${") - (text == "}") if kind is String.Interpol else 0
        last = text if kind in (Operator, Punctuation) else ""
    return depth, backticks % 2 == 1 or last not in _MAY_END
