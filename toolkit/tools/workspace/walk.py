"""Lists the files under a folder that no ignore file excludes. Git is never run, so nothing in its config is."""

import os
import posixpath
from collections.abc import Iterator
from typing import Protocol

from toolkit.errors import ToolError
from toolkit.tools.workspace.globs import IgnoreFile, ignore_file, user_glob
from toolkit.tools.workspace.paths import Kind, is_secret

_IGNORE_FILES = (".gitignore", ".ignore")  # The later one wins.
_MOST_ENTRIES = 5_000_000

Listing = dict[Kind, list[str]]
_Rules = tuple[tuple[int, IgnoreFile], ...]
"""Innermost first, each with the length of the path that leads to its folder."""


class Tree(Protocol):
    """What a search needs of a back end. It asks in batches, since each request to a container is a round trip."""

    parallel: bool
    """Whether forked processes may use it too."""

    def scan(self, folders: list[str], skipped: list[str]) -> dict[str, Listing]:
        """The entries of each folder. Those that cannot be read are added to `skipped`."""

    def texts(
        self, paths: list[str], skipped: list[str], needles: list[bytes], fold: bool
    ) -> Iterator[tuple[str, bytes]]:
        """In order, at least the text files that hold one of `needles`; with `fold`, in any ASCII case."""

    def git_file(self, path: str) -> bytes:
        """One of git's own files, which for a linked worktree lie outside the root. Empty if it cannot be read."""


def walk(
    tree: Tree, start: str, is_file: bool, glob: str, skipped: list[str], *, secrets: bool, symlinks: bool
) -> list[str]:
    """Sorted paths from the root. `start` itself is searched even if it is ignored, since it was asked for by name."""
    wanted = user_glob(glob) if glob else None
    if is_file:
        return [start] if not wanted or wanted.select("", [posixpath.basename(start)]) else []
    rules: _Rules = ((0, ignore_file(_repository_excludes(tree))),)
    parts = start.split("/") if start else []
    for folder, own in _own_rules(
        tree, tree.scan(["/".join(parts[:depth]) for depth in range(len(parts))], [])
    ).items():
        rules = ((len(folder) + bool(folder), own), *rules)
    start_length = len(start) + bool(start)
    found: list[str] = []
    level, entries = {start: rules}, 0
    while level:
        listings = tree.scan(list(level), skipped)
        own_rules = _own_rules(tree, listings)
        deeper = {}
        for folder, listing in listings.items():
            prefix = f"{folder}/" if folder else ""
            rules = ((len(prefix), own_rules[folder]), *level[folder]) if folder in own_rules else level[folder]
            files = listing["file"] + listing["symlink"] if symlinks else listing["file"]
            entries += len(files) + len(listing["directory"])
            if wanted:
                files = list(wanted.select(prefix[start_length:], files))
            found += [prefix + name for name in _visible(prefix, files, rules, secrets, folders=False)]
            for name in _visible(prefix, listing["directory"], rules, secrets, folders=True):
                deeper[prefix + name] = rules
        if entries > _MOST_ENTRIES:
            raise ToolError("Stopped the search", f"there are over {_MOST_ENTRIES} files", "Narrow `path`.")
        level = deeper
    return sorted(found)


def _visible(prefix: str, names: list[str], rules: _Rules, secrets: bool, *, folders: bool) -> list[str]:
    if not names:
        return names
    joined = "/" + "/".join(names)
    if "/." in joined or "~" in joined or not joined.isascii():  # One test clears most folders.
        names = [name for name in names if name != ".git" and (secrets or not is_secret(name + "/" * folders))]
    kept: list[str] = []
    for base, file in rules:
        for keeps, for_files, for_folders in file.runs:
            if matched := (for_folders if folders else for_files).select(prefix[base:], names):
                names = [name for name in names if name not in matched]
                if keeps:
                    kept += matched
    return names + kept


def _own_rules(tree: Tree, listings: dict[str, Listing]) -> dict[str, IgnoreFile]:
    paths = [
        posixpath.join(folder, name)
        for folder, each in listings.items()
        for name in _IGNORE_FILES
        if name in each["file"]
    ]
    texts: dict[str, bytes] = {}
    for path, data in tree.texts(paths, [], [b""], False) if paths else ():
        folder = posixpath.dirname(path)
        texts[folder] = texts.get(folder, b"") + data.removeprefix(b"\xef\xbb\xbf") + b"\n"
    return {folder: ignore_file(text) for folder, text in texts.items()}


def _repository_excludes(tree: Tree) -> bytes:
    git_dir = ".git"
    if (pointer := tree.git_file(".git")).startswith(b"gitdir: "):
        git_dir = os.fsdecode(pointer.removeprefix(b"gitdir: ").strip())
        git_dir = posixpath.join(git_dir, os.fsdecode(tree.git_file(f"{git_dir}/commondir").strip()))
    return tree.git_file(posixpath.join(git_dir, "info/exclude"))
