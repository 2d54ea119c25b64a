"""Reads the `mcpServers` JSON in which MCP clients list their servers."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import tomlkit

from toolkit.errors import SettingsError
from toolkit.settings.editing import put
from toolkit.settings.files import read_file
from toolkit.settings.model import Server, validate

# Claude Code keeps its history in the same file as its servers.
_LARGEST = 64 * 1024 * 1024
_URL_KEYS = ("url", "serverUrl", "httpUrl")
_KEPT_KEYS = ("command", "args", "env", "cwd", "headers")
_UNDERSTOOD_KEYS = {*_KEPT_KEYS, *_URL_KEYS, "type", "transport", "disabled", "enabled"}
_RUNS_TOOLKIT = re.compile(r"(?:^|[\s/])toolkit(?:[@=]\S+)? mcp(?:\s|$)")


def read_servers(path: str, project: str) -> dict[str, Any]:
    content = read_file(path, _LARGEST)
    if content is None:
        raise SettingsError(f"Cannot read {path}", "there is no such file")
    try:
        values = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise SettingsError(
            f"Invalid JSON in {path}", str(error), "JSON takes no comments or trailing commas."
        ) from None
    servers = values.get("mcpServers", values.get("servers")) if isinstance(values, dict) else None
    # By default Claude Code files a server under the project that it was added in.
    with suppress(LookupError, TypeError):
        servers = (servers or {}) | values["projects"][project]["mcpServers"]
    if not isinstance(servers, dict):
        raise SettingsError(f"Cannot import {path}", "it has no `mcpServers` object")
    return servers


def add_servers(document: tomlkit.TOMLDocument, servers: dict[str, Any]) -> Iterator[str]:
    """Adds each server that is new and usable, and yields a line on what became of each."""
    if not isinstance(document.get("servers", {}), dict):
        raise SettingsError("Cannot import", "`servers` in the settings is not a table", "Correct it and try again.")
    for original, entry in servers.items():
        name = re.sub(r"[^A-Za-z0-9_-]+", "_", original).strip("_") or "server"
        try:
            table = _convert(name, entry)
        except SettingsError as error:
            yield f"Skipped {original}: {error.why or error.what}."
            continue
        if name in document.get("servers", {}):
            yield f"Skipped {original}: there is already a server named {name}."
            continue
        put(document, ("servers", name), table)
        ignored = ", ".join(sorted(key for key in entry.keys() - _UNDERSTOOD_KEYS if entry[key]))
        yield f"Imported {original}{f' as {name}' * (name != original)}{f', without its {ignored}' * bool(ignored)}."


def _convert(name: str, entry: Any) -> dict[str, Any]:
    if not isinstance(entry, dict):
        raise SettingsError("it is not an object")
    if "sse" in (entry.get("type"), entry.get("transport")):
        raise SettingsError("it uses the older SSE transport. Add its streamable HTTP address instead")
    table = {key: _translate(entry[key]) for key in _KEPT_KEYS if entry.get(key)}
    if url := next(filter(None, map(entry.get, _URL_KEYS)), None):
        table["url"] = _translate(url)
    if entry.get("disabled") is True or entry.get("enabled") is False:
        table["enabled"] = False
    server = validate(Server, table, name)
    runs_toolkit = _RUNS_TOOLKIT.search(" ".join([os.path.basename(server.command), *server.args]))
    if runs_toolkit or (server.url and (name == "toolkit" or "TOOLKIT_TOKEN" in str(server.headers))):
        raise SettingsError("it is the toolkit itself")
    return table


def _translate(value: Any, nested: bool = False) -> Any:
    """Puts our spelling for the variables of Cursor and VS Code, and strings for numbers."""
    if isinstance(value, list) and not nested:
        return [_translate(each, True) for each in value]
    if isinstance(value, dict) and not nested:
        return {key: _translate(each, True) for key, each in value.items()}
    if isinstance(value, int | float):
        return json.dumps(value)
    if not isinstance(value, str):
        return value
    if "${input:" in value:
        raise SettingsError("it asks the editor for a value. Replace ${input:...} with ${VARIABLE}")
    # Servers start in the project's folder.
    return value.replace("${env:", "${").replace("${userHome}", "${HOME}").replace("${workspaceFolder}", ".")
