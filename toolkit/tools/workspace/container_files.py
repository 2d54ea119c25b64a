"""Shell scripts that list and read many of a container's files at once, and the parsing of what they print.

A container may print anything. Names that were not asked about are dropped, and none is used on the host.
"""

import os
import shlex
from collections.abc import Callable, Iterable, Iterator

from toolkit.tools.workspace.paths import LARGEST_FILE_BYTES, Kind, Listing
from toolkit.tools.workspace.prefilter import Prefilter
from toolkit.tools.workspace.walk import LIST_TRACKED

_KINDS: dict[str, Kind] = {"f": "file", "d": "directory", "l": "symlink", "o": "other"}
_UNREADABLE = "x"
_LONGEST_NEEDLES_BYTES = 32_000
_FETCHED_AT_ONCE = 500
_FEWEST_PATHS_FOR_A_SHELL = 500
_MOST_SHELLS = min(os.cpu_count() or 1, 3)

LIST_FOLDERS = r"""
for folder; do [ -r "$folder" ] && [ -x "$folder" ] || [ ! -e "$folder" ] || printf 'x%s\0' "$folder"; done
find "$@" -mindepth 1 -maxdepth 1 \( -type f -exec printf 'f%s\0' {} + -o -type d -exec printf 'd%s\0' {} + \
  -o -type l -exec printf 'l%s\0' {} + -o -exec printf 'o%s\0' {} + \)
"""
_LIST_UNREADABLE = r"""for file; do [ -r "$file" ] || printf '%s\n' "$file"; done"""
_LIST_SKIPPED = rf"""
for file; do [ -r "$file" ] || [ ! -e "$file" ] || printf '%s\0' "$file"; done
find "$@" -prune \( ! -type f -o -size +{LARGEST_FILE_BYTES}c \) -print0
"""


def parse_listings(output: bytes, folders: list[str], skipped: list[str]) -> dict[str, Listing]:
    listings: dict[str, Listing] = {each: {kind: [] for kind in _KINDS.values()} for each in folders}
    for record in output.decode(errors="surrogateescape").split("\0"):
        code, path = record[:1], record[3:]
        folder, _, name = path.rpartition("/")
        if code == _UNREADABLE and path in listings:
            skipped.append(path)
        elif code in _KINDS and folder in listings and name not in ("", ".", ".."):
            listings[folder][_KINDS[code]].append(name)
    return listings


class ContainerTree:
    """The `Tree` of a folder in a container."""

    parallel = False

    def __init__(self, collect: Callable[[str, list[bytes]], bytes]) -> None:
        """`collect` runs a script once for each stdin, all at once, and joins what they print."""
        self._collect = collect

    def scan(self, folders: list[str], skipped: list[str]) -> dict[str, Listing]:
        return parse_listings(self._for_all(folders, LIST_FOLDERS), folders, skipped)

    def texts(self, paths: list[str], skipped: list[str], wanted: Prefilter) -> Iterator[tuple[str, bytes]]:
        # The container's grep only picks the files worth fetching, so its dialect does not matter.
        options = "-F" + "i" * wanted.fold + "".join(f" -e {shlex.quote(os.fsdecode(each))}" for each in wanted.needles)
        options = f"-E -e {shlex.quote(wanted.shape)}" if wanted.shape else options
        options = options if len(options) < _LONGEST_NEEDLES_BYTES else "-e ''"
        pick = f'LC_ALL=C grep -lI {options} "$@"; case $? in 0|1) ;; 2) {_LIST_UNREADABLE};; *) exit 255; esac'
        picked = set(os.fsdecode(self._for_all(paths, pick)).split("\n"))
        paths = [path for path in paths if f"./{path}" in picked or "\n" in path]
        unfit = set(os.fsdecode(self._for_all(paths, _LIST_SKIPPED)).split("\0"))
        skipped += [path for path in paths if f"./{path}" in unfit]
        paths = [path for path in paths if f"./{path}" not in unfit]
        for at in range(0, len(paths), _FETCHED_AT_ONCE):
            yield from self._fetch(paths[at : at + _FETCHED_AT_ONCE])

    def git_file(self, path: str) -> bytes:
        quoted = shlex.quote(path.replace("\0", ""))
        return self._collect(f"if [ -f {quoted} ]; then head -c 1048576 <{quoted}; fi; exit 0", [b""])

    def tracked(self) -> bytes:
        return self._collect(f"{LIST_TRACKED}; exit 0", [b""])

    def _fetch(self, paths: list[str]) -> Iterator[tuple[str, bytes]]:
        """One `cat` prints them all, with a file that holds a random word after each."""
        word = os.urandom(16).hex()
        divider = f"/dev/shm/toolkit-{word}"
        script = f"printf {word} >{divider} || exit; xargs -0 cat; rm -f {divider}"
        output = self._collect(script, [_arguments(each for path in paths for each in (f"./{path}", divider))])
        contents = output.split(word.encode())[:-1]
        if len(contents) != len(paths):
            raise OSError("the container did not send every file")
        return zip(paths, contents, strict=True)

    def _for_all(self, paths: list[str], script: str) -> bytes:
        """Runs `script` with the paths as its arguments. A file that vanishes is no failure; a missing utility is."""
        tolerant = f"{script.strip()}\n[ $? -le 1 ]"
        size = max(-(-len(paths) // _MOST_SHELLS), _FEWEST_PATHS_FOR_A_SHELL)
        shares = [_arguments(f"./{path}" for path in paths[at : at + size]) for at in range(0, len(paths), size)]
        return self._collect(f"xargs -0 sh -c {shlex.quote(tolerant)} sh", shares) if paths else b""


def _arguments(words: Iterable[str]) -> bytes:
    return os.fsencode("\0".join(words) + "\0")
