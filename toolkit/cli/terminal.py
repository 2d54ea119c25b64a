"""Writes to the user's terminal. Text from Cells, tools, files and git can hold escape sequences, so it passes here."""

import io
import sys

_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(0x20), *range(0x7F, 0xA0)) if chr(code) not in "\n\t"}


def printable(text: str) -> str:
    """`text` with control characters and lone surrogates spelt out."""
    return text.replace("\r\n", "\n").translate(_CONTROLS).encode(errors="backslashreplace").decode()


def data(text: str) -> None:
    """Prints a result on stdout: exactly for a pipe or a file, harmlessly for a terminal."""
    accept_any_letter(sys.stdout)
    print(printable(text) if sys.stdout.isatty() else text, flush=True)


def accept_any_letter(stream: object) -> None:
    """Output must not be lost to a locale that lacks one of its letters."""
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")


def status(text: str) -> None:
    """Prints progress or an error on stderr."""
    print(printable(text), file=sys.stderr, flush=True)


def json_value(value: object) -> None:
    """Prints exactly one JSON value, for `--json`."""
    import json

    print(json.dumps(value), flush=True)


def table(rows: list[tuple[str, ...]]) -> None:
    """Prints rows as aligned columns on stdout."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    data(printable("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)))


def size(count: float) -> str:
    """A number of bytes, for a person."""
    for unit in ("B", "kB", "MB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.3g} GB"
