"""Globs and ignore files, compiled to tests that are cheap enough for every file of a large tree."""

import itertools
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

import bracex
from wcmatch import fnmatch, glob

from toolkit.errors import ToolError

_FLAGS = glob.CASE | glob.FORCEUNIX | glob.DOTGLOB
_MAGIC = re.compile(r"[*?\[\\{]")
_TRAILING_SPACES = re.compile(r"(?<![\\ ]) +$|(?<=\\ ) +$")
_LONGEST_GLOB = 4096


class Globs:
    """Any of some globs. One without a slash matches a name at any depth; one with a slash, the whole path."""

    def __init__(self, patterns: Iterable[str]) -> None:
        names, suffixes, name_globs, path_globs = set(), [], [], []
        for pattern in patterns:
            if pattern.startswith("**/") and pattern.count("/") == 1:
                pattern = pattern[3:]
            if "/" in pattern:
                path_globs.append(pattern.removeprefix("/"))
            elif not _MAGIC.search(pattern):
                names.add(pattern)
            elif pattern[0] == "*" and not _MAGIC.search(pattern, 1):
                suffixes.append(pattern[1:])
            else:
                name_globs.append(pattern)
        self._names, self._suffixes = names, tuple(suffixes)
        self._name_test = _any_of(fnmatch.translate(name_globs, flags=_FLAGS, limit=0)[0])
        self._path_test = _any_of(glob.translate(path_globs, flags=_FLAGS | glob.GLOBSTAR, limit=0)[0])

    def select(self, prefix: str, names: list[str]) -> set[str]:
        """Those of a folder's `names` that match. `prefix` is the folder's path, with its closing slash."""
        found = self._names.intersection(names)
        if suffixes := self._suffixes:
            found.update([name for name in names if name.endswith(suffixes)])
        if self._name_test:
            found.update(filter(self._name_test, names))
        if test := self._path_test:
            found.update([name for name in names if test(prefix + name)])
        return found


class IgnoreFile:
    """The rules of one file in .gitignore's syntax."""

    def __init__(self, data: bytes) -> None:
        rules = []
        for line in data.decode("utf-8-sig", "surrogateescape").split("\n"):
            line = _TRAILING_SPACES.sub("", line.removesuffix("\r"))
            pattern = line.removeprefix("!").removesuffix("/")
            if pattern and not line.startswith("#"):
                rules.append((line.startswith("!"), line.endswith("/"), pattern))
        # The last rule that matches decides, so neighbours with the same verdict can be tested as one.
        self.runs: list[tuple[bool, Globs, Globs]] = []
        """Last first: whether it keeps what it matches, its rules for files, its rules for folders."""
        for keeps, neighbours in itertools.groupby(reversed(rules), key=lambda rule: rule[0]):
            run = list(neighbours)
            for_files = Globs(pattern for _, folders_only, pattern in run if not folders_only)
            self.runs.append((keeps, for_files, Globs(pattern for _, _, pattern in run)))


ignore_file = lru_cache(maxsize=1024)(IgnoreFile)


@lru_cache(maxsize=64)
def user_glob(pattern: str) -> Globs:
    """The glob of `find` or `grep`, which may also hold `{a,b}`."""
    what = f"Invalid glob {pattern[:100]!r}"
    if len(pattern) > _LONGEST_GLOB:
        raise ToolError(what, f"it is longer than {_LONGEST_GLOB} characters")
    if pattern.startswith(("/", "../", "!")) or pattern.endswith("/"):
        why = "it must match files, relative to `path`, and cannot be negated"
        raise ToolError(what, why, 'Write it like "*.py" or "src/**".')
    try:
        alternatives = bracex.expand(pattern, keep_escapes=True, limit=1000)
        return Globs(each[1:] if each.startswith("./") else each for each in alternatives if each)
    except (bracex.ExpansionLimitException, RecursionError, re.error):
        raise ToolError(what, "it is malformed, or has too many alternatives") from None


def _any_of(expressions: list[str]) -> Callable[[str], Any] | None:
    return re.compile("|".join(expressions)).fullmatch if expressions else None
