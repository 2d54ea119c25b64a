"""Changes a settings file, keeping its comments and layout."""

import os
import tomllib
from collections.abc import Iterator, MutableMapping
from contextlib import contextmanager, suppress
from typing import Any

import tomlkit
from filelock import FileLock
from tomlkit.exceptions import TOMLKitError

from toolkit.errors import SettingsError, UsageError
from toolkit.locations import state_dir
from toolkit.settings.files import named_file, parse_document, parse_settings, project_file, read_file, write_file
from toolkit.settings.model import Settings, key_name, validate
from toolkit.settings.trust import find_approval, trust


def parse_key(key: str) -> tuple[str, ...]:
    """The parts of a dotted key, such as `servers.github.command`."""
    try:
        table: Any = tomllib.loads(f"{key} = 0") if "\n" not in key else None
    except tomllib.TOMLDecodeError:
        table = None
    if not table:
        raise UsageError(f"{key!r} is not a key", next_step="Write it as in servers.github.command.")
    path: list[str] = []
    while isinstance(table, dict) and table:
        name, table = table.popitem()
        path.append(name)
    return tuple(path)


@contextmanager
def editing(path: str, project: str) -> Iterator[tomlkit.TOMLDocument]:
    """The file's document, which is saved afterwards if it is valid. Trust in the file carries over to the change."""
    with FileLock(os.path.join(state_dir(), "settings.lock")):
        before = read_file(path)
        # tomlkit ends new lines with LF, and would join one to a last line that has no ending.
        text = (before.replace(b"\r\n", b"\n").removesuffix(b"\n") + b"\n") if before else b""
        document = parse_document(text, path)
        yield document
        try:
            after = tomlkit.dumps(document).encode()
        except UnicodeEncodeError:
            raise SettingsError(
                f"Cannot change {path}", "a value is not Unicode text", "Nothing was changed."
            ) from None
        if after == text:
            return
        if before and b"\r\n" in before:
            after = after.replace(b"\n", b"\r\n")
        settings = parse_settings(after, path)
        write_file(path, after)
        if path == project_file(project) and not named_file():
            approval = find_approval(project)
            if before is None or (approval and approval.covers(before)):
                trust(project, after, settings)


def set_value(document: tomlkit.TOMLDocument, key: tuple[str, ...], text: str, source: str) -> None:
    """Sets `key` to `text`, read as TOML if that gives a valid value, and otherwise as a plain string."""
    readings: list[Any] = [text.replace(",", " ").split() if key == ("allow",) else text]
    with suppress(TOMLKitError):
        readings.insert(0, tomlkit.value(text).unwrap())
    errors = []
    for value in readings:
        trial = document.unwrap()
        put(trial, key, value)
        try:
            validate(Settings, trial, source)
        except SettingsError as error:
            errors.append(error)
        else:
            return put(document, key, value)
    raise SettingsError(f"Cannot set {key_name(key)} in {source}", errors[0].why, "Nothing was changed.")


def put(table: MutableMapping[str, Any], key: tuple[str, ...], value: Any) -> None:
    for depth, name in enumerate(key[:-1], 1):
        if name not in table:
            for inner in reversed(key[depth:]):
                value = {inner: value}
            table[name] = value
            return
        table = table[name]
        if not isinstance(table, MutableMapping):
            raise UsageError(f"Cannot set {key_name(key)}", f"{key_name(key[:depth])} is not a table")
    table[key[-1]] = value


def unset_value(document: tomlkit.TOMLDocument, key: tuple[str, ...], source: str) -> None:
    table: Any = document
    try:
        for name in key[:-1]:
            table = table[name]
        del table[key[-1]]
    except (KeyError, TypeError):
        raise SettingsError(f"Cannot unset {key_name(key)}", f"{source} does not set it") from None
