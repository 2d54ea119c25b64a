"""Files on this machine, opened one folder at a time, so that a symlink swapped in after a check leads nowhere."""

import contextlib
import errno
import os
import stat

from toolkit.tools.workspace.paths import LARGEST_FILE_BYTES, Kind, Listing, SymlinkOnPath, os_error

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


def entries(root: str, relative: str) -> Listing:
    folder = open_folder(root, relative)
    try:
        return entries_at(folder, "")
    finally:
        os.close(folder)


def entries_at(parent: int, name: str) -> Listing:
    found: Listing = {"file": [], "directory": [], "symlink": [], "other": []}
    files = found["file"]
    folder = os.open(name or ".", _FOLDER | os.O_NOFOLLOW, dir_fd=parent)
    try:
        with os.scandir(folder) as scan:
            for entry in scan:
                if entry.is_file(follow_symlinks=False):
                    files.append(entry.name)
                elif entry.is_symlink():
                    found["symlink"].append(entry.name)
                else:
                    found["directory" if entry.is_dir() else "other"].append(entry.name)
    finally:
        os.close(folder)
    return found


def text_at(folder: int, name: str) -> bytes:
    """A file that a listing gave as regular. Of a large binary one, only the start."""
    file = os.open(name, _FILE, dir_fd=folder)
    try:
        data = os.read(file, _FIRST_READ_BYTES)
        return data + _read_all(file, LARGEST_FILE_BYTES) if len(data) == _FIRST_READ_BYTES and 0 not in data else data
    finally:
        os.close(file)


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
