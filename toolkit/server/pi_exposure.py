"""Reads `codemode` from Pi's settings, and decides who may call each of Pi's tools."""

import difflib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import pydantic

from toolkit.errors import SettingsError
from toolkit.settings.model import Exposure, Rule, Table, validate
from toolkit.tools.exposure import exposure_by_rules

_SOURCE = "Pi's settings.json"


class PiSettings(Table):
    # Pi keeps fields of its own under the same key, and may add more.
    model_config = pydantic.ConfigDict(extra="ignore")

    max_sessions: Annotated[int, pydantic.Field(ge=1, alias="maxSessions")] = 8
    tools: list[Rule] = pydantic.Field(default=[])


class _File(Table):
    codemode: PiSettings = PiSettings()


@dataclass(frozen=True)
class Loadout:
    in_cells: list[str]
    codemode_only: list[str]
    """Hidden from the model, and refused if it calls them all the same."""
    activate: list[str]
    """Inactive tools that a rule exposes. Pi runs no inactive tool, not even for another tool."""


def read_settings(merged: Mapping[str, Any]) -> PiSettings:
    """`merged` is what Pi made of the global file and a trusted project's."""
    settings = validate(_File, merged, _SOURCE).codemode
    for key in merged.get("codemode", {}).keys() - {"maxSessions", "tools"}:
        # A misspelt `tools` would silently protect nothing.
        if near := difflib.get_close_matches(key.lower(), ["maxSessions", "tools"], n=1, cutoff=0.75):
            why = f"codemode.{key}: there is no such key (did you mean {near[0]}?)"
            raise SettingsError(f"Invalid settings in {_SOURCE}", why, "Correct it and try again.")
    return settings


def loadout(tools: Sequence[Mapping[str, Any]], rules: Sequence[Rule], direct_only: Collection[str]) -> Loadout:
    """Each tool has its `name`, whether it is `active`, and Pi's own `exposure`, which no rule can widen."""
    rule_for = exposure_by_rules(rules, None)
    made = Loadout([], [], [])
    for tool in tools:
        name, kind = tool["name"], tool["exposure"]
        if kind == "hidden" or name in direct_only:
            continue
        rule: Exposure | None = rule_for(name)
        callable_while_inactive = kind in ("codemode", "deferred")
        if kind == "model-only":
            # No Cell can reach it, so `codemode-only` would take it from everyone.
            rule = None if rule == "codemode-only" else rule
        elif rule != "direct-only" and (rule or tool["active"] or callable_while_inactive):
            made.in_cells.append(name)
        if rule == "codemode-only":
            made.codemode_only.append(name)
        if rule and not tool["active"] and not (rule == "codemode-only" and callable_while_inactive):
            made.activate.append(name)
    return made
