"""Finds the lines that match a regular expression."""

import multiprocessing
import os
import re
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

from toolkit.errors import ToolError
from toolkit.tools.workspace.limits import LARGEST_RESULT_BYTES, too_large
from toolkit.tools.workspace.paths import printable
from toolkit.tools.workspace.prefilter import Prefilter, prefilter
from toolkit.tools.workspace.walk import Tree

_BATCH_FILES = 2000
_MOST_PROCESSES = 8
_LONGEST_PATTERN = 32_000
_BYTES_AROUND_A_MATCH = 30

_Batch = tuple[list[dict[str, Any]], list[str], int]


def grep(
    tree: Tree, paths: list[str], skipped: list[str], pattern: str, ignore_case: bool, literal: bool, context: int
) -> list[dict[str, Any]]:
    try:
        if len(pattern) > _LONGEST_PATTERN:
            raise re.error(f"it is longer than {_LONGEST_PATTERN} characters")
        regex = re.compile(re.escape(pattern) if literal else pattern, re.IGNORECASE if ignore_case else 0)
    except (re.error, RecursionError, OverflowError, ValueError) as error:
        next_step = "Use Python's syntax, or pass `literal: true`."
        raise ToolError(f"Invalid regular expression {pattern[:100]!r}", str(error), next_step) from None
    search = partial(_search, tree, regex, prefilter(regex), context)
    batches = [paths[at : at + _BATCH_FILES] for at in range(0, len(paths), _BATCH_FILES)]
    processes = min(len(batches) // 2, os.cpu_count() or 1, _MOST_PROCESSES)
    if not tree.parallel or processes < 2:
        return _gather([search(paths)], skipped)
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("fork"))
    try:
        return _gather(pool.map(search, batches), skipped)
    finally:
        pool.shutdown(cancel_futures=True)


def _search(tree: Tree, regex: re.Pattern[str], wanted: Prefilter, context: int, paths: list[str]) -> _Batch:
    matches: list[dict[str, Any]] = []
    skipped: list[str] = []
    size, search = 0, regex.search
    for path, data in tree.texts(paths, skipped, wanted):
        if 0 in data:
            continue
        text = data.decode(errors="replace").removeprefix("\ufeff")
        lines = (text.replace("\r\n", "\n") if "\r" in text else text).split("\n")
        if not lines[-1]:
            lines.pop()
        for at in [at for at, line in enumerate(lines) if search(line)]:
            match: dict[str, Any] = {"path": printable(path), "line": at + 1, "text": lines[at]}
            size += len(path) + len(lines[at]) + _BYTES_AROUND_A_MATCH
            if context:
                match["before"], match["after"] = lines[max(at - context, 0) : at], lines[at + 1 : at + 1 + context]
                size += sum(len(line) + 3 for line in match["before"] + match["after"])
            if size > LARGEST_RESULT_BYTES:
                raise too_large("grep")
            matches.append(match)
    return matches, skipped, size


def _gather(batches: Iterable[_Batch], skipped: list[str]) -> list[dict[str, Any]]:
    matches, total = [], 0
    for found, unread, size in batches:
        matches += found
        skipped += unread
        total += size
        if total > LARGEST_RESULT_BYTES:
            raise too_large("grep")
    return matches
