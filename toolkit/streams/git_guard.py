"""Keeps the host's git from running anything that a container wrote.

A container cannot change git's settings, but it writes the files that they point at: a relative `core.hooksPath`,
or a filter such as `./scripts/clean` that any `.gitattributes` can select. So those settings are overridden.
"""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from toolkit.streams import files
from toolkit.streams.git import Git

GUARD_FILE = "codeless.config"
_ALWAYS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "diff.ignoreSubmodules": "dirty",
    "status.submoduleSummary": "false",
}
_PROGRAMS = {("gpg", "program"), ("core", "askpass")}
_COMMAND_LINES = {("gpg", "defaultkeycommand"), ("credential", "helper")}
_RELATIVE_PATH = re.compile(r"""(^|[\s!])["']?[\w.][\w.-]*/""")
_STOCK_LFS = re.compile(r"git[- ]lfs (clean|smudge|filter-process)( --skip)?( --)?( %f)?")


def guard_settings(configured: Mapping[str, str], primary: Path) -> dict[str, str]:
    """The overrides that make the `configured` settings safe in a worktree that a container writes."""
    settings = dict(_ALWAYS)
    if any(key.startswith("filter.lfs.") for key in configured):
        # Else the worktree's `.lfsconfig` would choose a server. Streams share the objects already fetched.
        url = configured.get("lfs.url", "")
        settings |= {"lfs.url": url, "lfs.pushurl": configured.get("lfs.pushurl", url)}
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


def drivers_of_other_branches(repository: Git) -> dict[str, str]:
    """The filters, drivers and hooks behind `includeIf "onbranch:…"`, which a stream's branch may switch on."""
    found = repository.fields("config", "--show-origin", "-z", "--get-regexp", r"^includeif\.onbranch:.*\.path$")
    drivers = {}
    for origin, entry in zip(found[::2], found[1::2], strict=True):
        including = repository.folder / origin.removeprefix("file:")
        file = including.parent / os.path.expanduser(entry.partition("\n")[2])
        for line in repository.fields("config", "--file", str(file), "--includes", "-lz") if file.is_file() else ():
            key, _, value = line.partition("\n")
            if key.startswith(("filter.", "merge.", "diff.", "hook.")) and not _STOCK_LFS.fullmatch(value):
                drivers[key] = value
    return drivers


def is_installed(admin: Path, settings: Mapping[str, str]) -> bool:
    file = admin / GUARD_FILE
    return file.exists() and file.read_bytes() == os.fsencode(config_text(settings))


def install(repository: Git, admin: Path, settings: Mapping[str, str]) -> None:
    """Applies `settings` to the operator's own git commands too, in that one worktree."""
    uninstall(repository, admin)  # To win, it has to come after any setting that was added since.
    repository("config", "--local", f"{_section(admin)}.path", f"worktrees/{admin.name}/{GUARD_FILE}")
    files.replace(admin / GUARD_FILE, os.fsencode(config_text(settings)))


def uninstall(repository: Git, admin: Path) -> None:
    repository.attempt("config", "--local", "--remove-section", _section(admin))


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


def _section(admin: Path) -> str:
    return f"includeIf.gitdir:**/worktrees/{admin.name}"
