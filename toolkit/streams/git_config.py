"""Reads and writes git's settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from toolkit.streams.git import Git


class Entry(NamedTuple):
    origin: str
    """Such as `file:/home/me/.gitconfig`."""
    key: str
    value: str


def read_entries(git: Git, *options: str) -> list[Entry]:
    """Every setting, in the order that git reads them."""
    fields = git.fields("config", *options, "--list", "--show-origin", "-z")
    pairs = zip(fields[::2], (field.partition("\n") for field in fields[1::2]), strict=True)
    return [Entry(origin, key, value if has_value else "true") for origin, (key, has_value, value) in pairs]


def read_file(git: Git, file: Path) -> dict[str, str]:
    """The settings of one file and those that it includes. Like git, it takes a missing file as empty."""
    entries = read_entries(git, "--file", str(file), "--includes") if file.is_file() else []
    return {key: value for _, key, value in entries}


def config_text(settings: Mapping[str, str]) -> str:
    """`settings` as a git config file."""
    lines = []
    for key, value in settings.items():
        section, _, rest = key.partition(".")
        subsection, _, name = rest.rpartition(".")
        lines += [
            f"[{section} {_quoted(subsection)}]" if subsection else f"[{section}]",
            f"\t{name} = {_quoted(value)}",
        ]
    return "\n".join(lines) + "\n"


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
