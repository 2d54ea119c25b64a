"""Files on this machine, opened one folder at a time, so that a symlink swapped in after a check leads nowhere."""

import contextlib
import errno
import os
import stat
import subprocess
from collections.abc import Iterator

from toolkit.tools.workspace.paths import LARGEST_FILE_BYTES, Kind, SymlinkOnPath, os_error
from toolkit.tools.workspace.prefilter import Prefilter
from toolkit.tools.workspace.walk import LIST_TRACKED

_FOLDER = os.O_RDONLY | os.O_DIRECTORY
_FILE = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
_KINDS: dict[int, Kind] = {stat.S_IFREG: "file", stat.S_IFDIR: "directory"}
_FIRST_READ_BYTES = 64 * 1024


def open_folder(root: str, relative: str, *, create: bool = False) -> int:
    folder = os.open(root, _FOLDER)
    for name in relative.split("/") if relative else ():
        parent = folder
        try:
            if create:
                with contextlib.suppress(FileExistsError):
                    os.mkdir(name, dir_fd=parent)
            folder = os.open(name, _FOLDER | os.O_NOFOLLOW, dir_fd=parent)
        except OSError:
            _status(parent, name)  # Systems differ in the error that O_NOFOLLOW gives.
            raise
        finally:
            os.close(parent)
    return folder


def kind(root: str, relative: str) -> Kind:
    parent, _, name = relative.rpartition("/")
    folder = open_folder(root, parent)
    try:
        return _KINDS.get(stat.S_IFMT(_status(folder, name).st_mode), "other")
    finally:
        os.close(folder)


def read(root: str, relative: str, most: int = LARGEST_FILE_BYTES, first: int = 0) -> bytes:
    parent, _, name = relative.rpartition("/")
    folder = open_folder(root, parent)
    try:
        _require_regular(_status(folder, name))  # Merely opening a device or a FIFO has effects.
        file = os.open(name, _FILE, dir_fd=folder)
    finally:
        os.close(folder)
    try:
        return os.read(file, first) if first else _read_all(file, most)
    finally:
        os.close(file)


def write(root: str, relative: str, data: bytes, draft: str) -> None:
    parent, _, name = relative.rpartition("/")
    folder = open_folder(root, parent, create=True)
    try:
        try:
            old = _status(folder, name)
        except FileNotFoundError:
            old = None
        if old:
            _require_regular(old)
            if not os.access(name, os.W_OK, dir_fd=folder):  # A rename would not ask.
                raise os_error(errno.EACCES)
        with open(
            os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if old else 0o666, dir_fd=folder), "wb"
        ) as file:
            file.write(data)
            if old:
                with contextlib.suppress(PermissionError):
                    os.fchown(file.fileno(), old.st_uid, old.st_gid)
                os.fchmod(file.fileno(), old.st_mode & 0o777)
        os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(draft, dir_fd=folder)
        raise
    finally:
        os.close(folder)


def entries(root: str, relative: str) -> dict[Kind, list[str]]:
    found: dict[Kind, list[str]] = {"file": [], "directory": [], "symlink": [], "other": []}
    files = found["file"]
    folder = open_folder(root, relative)
    try:
        with os.scandir(folder) as scan:
            for entry in scan:
                if entry.is_symlink():
                    found["symlink"].append(entry.name)
                elif entry.is_file():
                    files.append(entry.name)
                else:
                    found["directory" if entry.is_dir() else "other"].append(entry.name)
    finally:
        os.close(folder)
    return found


class HostTree:
    """The `Tree` of a folder on this machine."""

    parallel = True

    def __init__(self, root: str) -> None:
        self._root = root

    def scan(self, folders: list[str], skipped: list[str]) -> dict[str, dict[Kind, list[str]]]:
        listings = {}
        for folder in folders:
            try:
                listings[folder] = entries(self._root, folder)
            except FileNotFoundError:
                pass
            except OSError:
                skipped.append(folder)
        return listings

    def texts(self, paths: list[str], skipped: list[str], wanted: Prefilter) -> Iterator[tuple[str, bytes]]:
        current, folder = "", open_folder(self._root, "")
        try:
            for path in paths:
                parent, _, name = path.rpartition("/")
                try:
                    if parent != current:
                        previous, folder, current = folder, open_folder(self._root, parent), parent
                        os.close(previous)
                    file = os.open(name, _FILE, dir_fd=folder)
                    try:
                        data = os.read(file, _FIRST_READ_BYTES)
                        if len(data) == _FIRST_READ_BYTES and 0 not in data:
                            data += _read_all(file, LARGEST_FILE_BYTES)
                    finally:
                        os.close(file)
                except FileNotFoundError:
                    continue
                except OSError:
                    skipped.append(path)
                    continue
                haystack = data.lower() if wanted.fold else data
                for needle in wanted.needles:
                    if needle in haystack:
                        yield path, data
                        break
        finally:
            os.close(folder)

    def git_file(self, path: str) -> bytes:
        try:
            return read("/", os.path.realpath(os.path.join(self._root, path))[1:])
        except (OSError, ValueError):
            return b""

    def tracked(self) -> bytes:
        # Only an absolute PATH entry is sure not to find the project's own files, and GIT_DIR would mislead.
        env = {"PATH": os.pathsep.join(filter(os.path.isabs, os.get_exec_path())), "HOME": os.path.expanduser("~")}
        script = ["/bin/sh", "-c", LIST_TRACKED]
        return subprocess.run(script, cwd=self._root, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE).stdout


def _status(folder: int, name: str) -> os.stat_result:
    found = os.stat(name or ".", dir_fd=folder, follow_symlinks=False)
    if stat.S_ISLNK(found.st_mode):
        raise SymlinkOnPath
    return found


def _require_regular(found: os.stat_result) -> None:
    if not stat.S_ISREG(found.st_mode):
        raise os_error(errno.EISDIR if stat.S_ISDIR(found.st_mode) else errno.ENXIO)


def _read_all(file: int, most: int) -> bytes:
    found = os.fstat(file)
    _require_regular(found)
    pieces: list[bytes] = []
    size = 0
    while max(size, found.st_size) <= most:
        if not (piece := os.read(file, max(found.st_size - size, 4096))):
            return b"".join(pieces)
        pieces.append(piece)
        size += len(piece)
    raise os_error(errno.EFBIG)
