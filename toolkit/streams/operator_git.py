"""Extends the guard to the git commands that the operator, or their editor, runs in a container's worktree."""

import os
from pathlib import Path

from toolkit.streams import files
from toolkit.streams.git import Git
from toolkit.streams.git_config import config_text, read_entries, read_file
from toolkit.streams.git_guard import CLOSED_DIR, GUARD_FILE, guard_settings
from toolkit.streams.project import Project

_SEEN_FILE = "codeless.seen"
_CLOSED_NOTICE = """Git is switched off in this worktree: a filter in your global git settings could run its files.
Use `codeless run SLUG -- git`. To switch it on, give Compose TOOLKIT_GIT_SETTINGS, then run `codeless open SLUG`.
"""


def protect(project: Project, worktree: Path, admin: Path) -> None:
    git = Git(worktree, admin)
    entries = read_entries(git)
    settings = guard_settings(git, entries, project.primary)
    # Under Compose, the operator's global settings are known only from a partial copy, if they have given one.
    copy, file = os.environ.get("TOOLKIT_GIT_SETTINGS_COPY"), admin / GUARD_FILE
    unseen = bool(copy and not os.path.exists(copy))
    if copy:  # Keep what a command on the host has switched off.
        settings = read_file(git, file) | settings
    if unseen and not (admin / _SEEN_FILE).exists():
        _close(worktree, admin)
    text = os.fsencode(config_text(settings))
    if not file.exists() or file.read_bytes() != text:
        files.replace(file, text)
    winners = {key: origin for origin, key, _ in entries if origin.startswith("file:")}
    if not all(winners.get(key, "").endswith(f"/{GUARD_FILE}") for key in settings):
        _include_last(project, admin, project.common_dir / "config")
        if (admin / "config.worktree").exists():
            _include_last(project, admin, admin / "config.worktree")
    if not unseen and not (admin / _SEEN_FILE).exists():
        if (admin / CLOSED_DIR).exists():
            _point(worktree, admin)
        (admin / _SEEN_FILE).touch()


def is_closed(worktree: Path, admin: Path) -> bool:
    return files.pointer_target(worktree / ".git") == admin / CLOSED_DIR


def forget(project: Project, admin: Path) -> None:
    """The caller holds `project.worktrees_locked()`."""
    project.git.attempt("config", "--local", "--remove-section", _section(admin))


def _include_last(project: Project, admin: Path, config: Path) -> None:
    with project.worktrees_locked():
        project.git.attempt("config", "--file", str(config), "--remove-section", _section(admin))
        path = os.path.relpath(admin / GUARD_FILE, config.parent)
        project.git("config", "--file", str(config), f"{_section(admin)}.path", path)


def _section(admin: Path) -> str:
    return f"includeIf.gitdir:**/worktrees/{admin.name}"


def _close(worktree: Path, admin: Path) -> None:
    """Makes every git that goes by the worktree's `.git` fail. Ours names its git folder, and so is not affected.

    Git has no switch for all filters of one worktree: `info/attributes` is shared by the whole repository.
    """
    closed = admin / CLOSED_DIR
    # It must pass for a repository, or `git clean -fdx` in the primary checkout would delete the worktree.
    for name in ("objects", "refs"):
        (closed / name).mkdir(parents=True, exist_ok=True)
    files.create(closed / "HEAD", "ref: refs/heads/closed\n")
    files.create(closed / "config", _CLOSED_NOTICE)  # Git stops at a config that it cannot parse.
    _point(worktree, closed)


def _point(worktree: Path, git_dir: Path) -> None:
    # In place: replacing the file would undo the mount that keeps a running container from writing it.
    if files.pointer_target(worktree / ".git") != git_dir:
        (worktree / ".git").write_bytes(files.pointer_text(git_dir))
