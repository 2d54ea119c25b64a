"""Keeps the host's git from running anything that a container wrote.

A container cannot change git's settings, but it writes the files that they point at: a relative `core.hooksPath`,
or a filter such as `./scripts/clean` that any `.gitattributes` can select. So those settings are overridden.
"""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from toolkit.streams.git import Git
from toolkit.streams.git_config import Entry, read_file

GUARD_FILE = "codeless.config"
CLOSED_DIR = "closed-use-codeless-run"
"""Both are in the worktree's folder under `.git/worktrees`. See `operator_git`."""
_ALWAYS = {
    "core.hookspath": os.devnull,
    "core.fsmonitor": "false",
    "diff.ignoresubmodules": "dirty",
    "status.submodulesummary": "false",
}
_PROGRAMS = {("gpg", "program"), ("core", "askpass")}
_COMMAND_LINES = {("gpg", "defaultkeycommand"), ("credential", "helper")}
_RELATIVE_PATH = re.compile(r"""(^|[\s!])["']?[\w.][\w.-]*/""")
_STOCK_LFS = re.compile(r"git[- ]lfs (clean|smudge|filter-process)( --skip)?( --)?( %f)?")


def guard_settings(git: Git, entries: Sequence[Entry], primary: Path) -> dict[str, str]:
    """The overrides that make `entries`, the settings of `git`, safe in a worktree that a container writes."""
    entries = [entry for entry in entries if not entry.origin.endswith(f"/{GUARD_FILE}")]
    configured: dict[str, str] = {}
    for _, key, value in entries:
        # Git runs every credential helper, where for other keys the last value wins.
        configured[key] = f"{configured.get(key, '')} {value}" if key.endswith(".helper") else value
    return _overrides(configured | _drivers_of_other_branches(git, entries), primary)


def differs_by_worktree(entries: Sequence[Entry]) -> bool:
    """Whether a worktree of the repository with these settings may have others."""
    return any(
        key == "extensions.worktreeconfig" or (key.startswith("includeif.") and not value.endswith(GUARD_FILE))
        for _, key, value in entries
    )


def _overrides(configured: Mapping[str, str], primary: Path) -> dict[str, str]:
    # Else the worktree's `.lfsconfig` would choose a server. Streams share the objects already fetched.
    url = configured.get("lfs.url", "")
    settings = _ALWAYS | {"lfs.url": url, "lfs.pushurl": configured.get("lfs.pushurl", url)}
    for key, value in configured.items():
        section, name, driver = key.partition(".")[0], key.rpartition(".")[2], key.rpartition(".")[0]
        if section == "filter" and name in ("clean", "smudge", "process") and not _STOCK_LFS.fullmatch(value):
            # Required, so that git stops at such a file: skipping a filter could commit a secret unencrypted.
            settings |= {key: "", f"{driver}.required": "true"}
        elif (section, name) in (("merge", "driver"), ("diff", "command"), ("diff", "external")):
            settings[key] = "false"
        elif (section, name) == ("diff", "textconv"):
            settings[key] = "cat"
        elif (section, name) == ("hook", "command"):
            settings[f"{driver}.enabled"] = "false"
        elif (section, name) in _PROGRAMS and re.match(r"[^/~\s]+/", value):
            settings[key] = str(primary / value)
        elif key == "core.sshcommand":  # Git LFS and a partial clone fetch in the middle of a checkout.
            settings[key] = f"cd {shlex.quote(str(primary))} && {value}"
        elif (section, name) in _COMMAND_LINES and _RELATIVE_PATH.search(value):
            settings[key] = ""
    return settings


def _drivers_of_other_branches(git: Git, entries: Sequence[Entry]) -> dict[str, str]:
    """The filters, drivers and hooks behind `includeIf "onbranch:…"`, since a rebase leaves the branch and returns."""
    drivers = {}
    for origin, key, path in entries:
        if key.startswith("includeif.onbranch:") and key.endswith(".path"):
            including = git.folder / origin.removeprefix("file:")
            for name, value in read_file(git, including.parent / os.path.expanduser(path)).items():
                if name.startswith(("filter.", "merge.", "diff.", "hook.")) and not _STOCK_LFS.fullmatch(value):
                    drivers[name] = value
    return drivers
