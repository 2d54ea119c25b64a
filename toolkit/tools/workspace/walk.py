"""Lists the files under a folder that no ignore file excludes."""

import os
import posixpath
import sys
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Protocol

from toolkit.errors import ToolError
from toolkit.tools.workspace.globs import Globs, IgnoreFile, ignore_file, user_glob
from toolkit.tools.workspace.paths import Listing, is_secret
from toolkit.tools.workspace.prefilter import Prefilter

_IGNORE_FILES = (".gitignore", ".ignore")  # The later one wins.
_MOST_ENTRIES = 5_000_000
# A repository's own settings could otherwise make git run a file monitor, or fetch.
LIST_TRACKED = "GIT_ALLOW_PROTOCOL=none git -c core.fsmonitor= ls-files -z 2>/dev/null"

_Rules = tuple[tuple[int, IgnoreFile], ...]
"""Innermost first, each with the length of the path that leads to its folder."""


class Tree(Protocol):
    """What a search needs of a back end. It asks in batches, since each request to a container is a round trip."""

    parallel: bool
    """Whether forked processes may use it too."""

    def scan(self, folders: list[str], skipped: list[str]) -> dict[str, Listing]:
        """The entries of each folder. Those that cannot be read are added to `skipped`."""

    def texts(self, paths: list[str], skipped: list[str], wanted: Prefilter) -> Iterator[tuple[str, bytes]]:
        """In order, at least the text files that pass `wanted`."""

    def git_file(self, path: str) -> bytes:
        """One of git's own files, which for a linked worktree lie outside the root. Empty if it cannot be read."""

    def tracked(self) -> bytes:
        """What `LIST_TRACKED` prints in the root: nothing where there is no git or no repository."""


def walk(
    tree: Tree, start: str, is_file: bool, glob: str, skipped: list[str], *, secrets: bool, symlinks: bool
) -> list[str]:
    """Sorted paths from the root. `start` itself is searched even if it is ignored, since it was asked for by name."""
    wanted = user_glob(glob) if glob else None
    if is_file:
        return [start] if not wanted or wanted.select("", [posixpath.basename(start)]) else []
    search = _Walk(tree, start, wanted, secrets, symlinks)
    found = search.files(_IGNORE_FILES, ((0, ignore_file(_repository_excludes(tree))),), skipped)
    # As in git, its own rules hide no file that it tracks.
    if tracked := _tracked_among(tree, search.ignored):
        found = list({*found, *search.files((".ignore",), (), [], only=tracked)})
    return sorted(found)


@dataclass
class _Walk:
    tree: Tree
    start: str
    wanted: Globs | None
    secrets: bool
    symlinks: bool
    ignored: list[str] = field(default_factory=list)
    """What the rules have hidden so far. Folders end in a slash."""

    def files(
        self, ignore_files: tuple[str, ...], rules: _Rules, skipped: list[str], only: set[str] | None = None
    ) -> list[str]:
        tree, start = self.tree, self.start
        parts = start.split("/") if start else []
        above = tree.scan(["/".join(parts[:depth]) for depth in range(len(parts))], [])
        for folder, own in _own_rules(tree, above, ignore_files).items():
            rules = ((len(folder) + bool(folder), own), *rules)
        start_length = len(start) + bool(start)
        found: list[str] = []
        level, entries = {start: rules}, 0
        while level:
            listings = tree.scan(list(level), skipped)
            own_rules = _own_rules(tree, listings, ignore_files)
            deeper = {}
            for folder, listing in listings.items():
                prefix = f"{folder}/" if folder else ""
                rules = ((len(prefix), own_rules[folder]), *level[folder]) if folder in own_rules else level[folder]
                files, folders = listing["file"] + listing["symlink"] * self.symlinks, listing["directory"]
                entries += len(files) + len(folders)
                if only:
                    files, folders = ([name for name in names if prefix + name in only] for names in (files, folders))
                if self.wanted:
                    files = list(self.wanted.select(prefix[start_length:], files))
                found += [prefix + name for name in self._visible(prefix, files, rules, folders=False)]
                for name in self._visible(prefix, folders, rules, folders=True):
                    deeper[prefix + name] = rules
            if entries > _MOST_ENTRIES:
                raise ToolError("Stopped the search", f"there are over {_MOST_ENTRIES} files", "Narrow `path`.")
            level = deeper
        return found

    def _visible(self, prefix: str, names: list[str], rules: _Rules, *, folders: bool) -> list[str]:
        if not names:
            return names
        joined, end = "/" + "/".join(names), "/" * folders
        if "/." in joined or "~" in joined or not joined.isascii():  # One test clears most folders.
            names = [name for name in names if name != ".git" and (self.secrets or not is_secret(name + end))]
        kept: list[str] = []
        for base, file in rules:
            for keeps, for_files, for_folders in file.runs:
                if matched := (for_folders if folders else for_files).select(prefix[base:], names):
                    names = [name for name in names if name not in matched]
                    if keeps:
                        kept += matched
                    else:
                        self.ignored += [prefix + name + end for name in matched]
        return names + kept


def _tracked_among(tree: Tree, ignored: list[str]) -> set[str]:
    """The tracked files whose paths begin with one of `ignored`, and the folders that lead to them."""
    tracked = sorted(os.fsdecode(tree.tracked()).split("\0")) if ignored else []
    found: set[str] = set()
    for prefix in ignored:
        for path in tracked[bisect_left(tracked, prefix) : bisect_left(tracked, prefix + chr(sys.maxunicode))]:
            while path and path not in found:
                found.add(path)
                path = path.rpartition("/")[0]
    return found


def _own_rules(tree: Tree, listings: dict[str, Listing], names: tuple[str, ...]) -> dict[str, IgnoreFile]:
    paths = [
        posixpath.join(folder, name) for folder, each in listings.items() for name in names if name in each["file"]
    ]
    texts: dict[str, bytes] = {}
    for path, data in tree.texts(paths, [], Prefilter()) if paths else ():
        folder = posixpath.dirname(path)
        texts[folder] = texts.get(folder, b"") + data.removeprefix(b"\xef\xbb\xbf") + b"\n"
    return {folder: ignore_file(text) for folder, text in texts.items()}


def _repository_excludes(tree: Tree) -> bytes:
    git_dir = ".git"
    if (pointer := tree.git_file(".git")).startswith(b"gitdir: "):
        git_dir = os.fsdecode(pointer.removeprefix(b"gitdir: ").strip())
        git_dir = posixpath.join(git_dir, os.fsdecode(tree.git_file(f"{git_dir}/commondir").strip()))
    return tree.git_file(posixpath.join(git_dir, "info/exclude"))
