"""Merges the global file, the project's file and the environment."""

import os
from dataclasses import dataclass

from toolkit.errors import SettingsError
from toolkit.settings.files import global_file, named_file, parse_settings, project_file, read_file
from toolkit.settings.model import Settings, validate
from toolkit.settings.trust import approval_file, find_approval


@dataclass(frozen=True)
class Loaded:
    settings: Settings
    files: list[str]
    """The files that count, the weakest first."""
    notices: list[str]


def load_settings(project: str) -> Settings:
    """The settings in force for `project`. Raises `SettingsError` if a file that counts is invalid."""
    return load(project).settings


def load(project: str) -> Loaded:
    settings, files, notices = Settings(), [], []
    if (content := read_file(path := global_file())) is not None:
        settings = parse_settings(content, path)
        files.append(path)

    path = project_file(project)
    if named_file() or os.path.lexists(path):
        content = _project_content(path)
        approval = None if named_file() else find_approval(project)
        if content is not None and (named_file() or (approval and approval.covers(content))):
            settings = _merge(settings, parse_settings(content, path))
            files.append(path)
        else:
            why = "has changed since you trusted it" if approval else "is not trusted"
            notices.append(f"{path} {why}, so it is ignored. Read it, then run `toolkit trust`.")
            if approval:
                settings = _restrict(settings, validate(Settings, approval.limits, approval_file(project)))

    if isolation := os.environ.get("TOOLKIT_ISOLATION"):
        settings = _merge(settings, validate(Settings, {"isolation": isolation}, "TOOLKIT_ISOLATION"))
    return Loaded(settings, files, notices)


def watched_files(project: str) -> list[str]:
    """Every file whose change can change the settings."""
    return [global_file(), project_file(project), approval_file(project)]


def _project_content(path: str) -> bytes | None:
    if not named_file():
        try:
            return read_file(path)
        except SettingsError:
            return None  # What nobody has trusted must not be able to stop the toolkit either.
    if (content := read_file(path)) is None:
        raise SettingsError(f"Cannot read {path}", "there is no such file", "Check TOOLKIT_CONFIG.")
    return content


def _merge(base: Settings, over: Settings) -> Settings:
    """Each key that `over` sets replaces the one in `base`, arrays too. Servers are replaced one by one."""
    update = {key: getattr(over, key) for key in over.model_fields_set}
    return base.model_copy(update=update | {"servers": base.servers | over.servers})


def _restrict(base: Settings, limits: Settings) -> Settings:
    """Keeps what a trusted file withheld. Otherwise a Cell could win it back by editing that file."""
    merged = _merge(base, limits)
    return merged.model_copy(update={"allow": [each for each in base.allow if each in merged.allow]})
