"""Lists and reads many of this machine's files at once, for a search."""

import os
import subprocess
from collections.abc import Callable, Iterator
from typing import TypeVar

from toolkit.tools.workspace import host_files
from toolkit.tools.workspace.paths import Listing
from toolkit.tools.workspace.prefilter import Prefilter
from toolkit.tools.workspace.walk import LIST_TRACKED

_T = TypeVar("_T")


class HostTree:
    """The `Tree` of a folder on this machine."""

    parallel = True

    def __init__(self, root: str) -> None:
        self._root = root

    def scan(self, folders: list[str], skipped: list[str]) -> dict[str, Listing]:
        return dict(self._each(folders, skipped, host_files.entries_at))

    def texts(self, paths: list[str], skipped: list[str], wanted: Prefilter) -> Iterator[tuple[str, bytes]]:
        return (found for found in self._each(paths, skipped, host_files.text_at) if wanted.passes(found[1]))

    def git_file(self, path: str) -> bytes:
        try:
            return host_files.read("/", os.path.realpath(os.path.join(self._root, path))[1:])
        except (OSError, ValueError):
            return b""

    def tracked(self) -> bytes:
        # Only an absolute PATH entry is sure not to find the project's own files, and GIT_DIR would mislead.
        env = {"PATH": os.pathsep.join(filter(os.path.isabs, os.get_exec_path())), "HOME": os.path.expanduser("~")}
        script = ["/bin/sh", "-c", LIST_TRACKED]
        return subprocess.run(script, cwd=self._root, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE).stdout

    def _each(self, paths: list[str], skipped: list[str], load: Callable[[int, str], _T]) -> Iterator[tuple[str, _T]]:
        """Neighbours share one descriptor of their folder. A path that has vanished is no failure."""
        current, folder = "", host_files.open_folder(self._root, "")
        try:
            for path in paths:
                parent, _, name = path.rpartition("/")
                try:
                    if parent != current:
                        previous, folder, current = folder, host_files.open_folder(self._root, parent), parent
                        os.close(previous)
                    yield path, load(folder, name)
                except FileNotFoundError:
                    pass
                except OSError:
                    skipped.append(path)
        finally:
            os.close(folder)
