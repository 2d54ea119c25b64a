"""Reading what people and containers wrote, and writing so that a kill leaves the old file or the new one."""

import contextlib
import os
import stat
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path, PurePosixPath

from toolkit import staging
from toolkit.errors import ToolkitError

LARGEST_DOCUMENT = 16 << 20


def decode(content: bytes, name: object) -> str:
    """The text without a BOM and with LF line ends."""
    try:
        return content.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError:
        raise ToolkitError(f"Cannot read {name}", "it is not UTF-8 text", "Save it as UTF-8.") from None


def read_text(path: Path) -> str:
    return decode(_read(os.open(path, os.O_RDONLY | os.O_NONBLOCK), path), path)


def read_inside(root: Path, relative: str) -> str:
    """A file's text, provided that no symlink leads out of `root`, even one that is swapped in meanwhile."""
    path = root / relative
    resolved = Path(os.path.realpath(path))
    if not resolved.is_relative_to(root):
        raise ToolkitError(f"Cannot read {path}", "a symlink leads out of the checkout", "Put the file itself there.")
    with parent_inside(root, str(resolved.relative_to(root))) as parent:
        descriptor = os.open(resolved.name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
    return decode(_read(descriptor, path), path)


@contextlib.contextmanager
def parent_inside(root: Path, relative: str, create: bool = False) -> Iterator[int]:
    """A descriptor of the folder that holds `relative`, reached without following any symlink."""
    with contextlib.ExitStack() as opened:
        folder = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
        opened.callback(os.close, folder)
        for part in PurePosixPath(relative).parent.parts:
            if create:
                with contextlib.suppress(FileExistsError):
                    os.mkdir(part, dir_fd=folder)
            folder = os.open(part, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
            opened.callback(os.close, folder)
        yield folder


def pointer_target(dot_git: Path) -> Path:
    """The git folder that a `.git` file names."""
    content = _read(os.open(dot_git, os.O_RDONLY | os.O_NONBLOCK), dot_git)
    return dot_git.parent / os.fsdecode(content).removeprefix("gitdir: ").rstrip("\r\n")


def pointer_text(git_dir: Path | str) -> bytes:
    return os.fsencode(f"gitdir: {git_dir}\n")


def replace(path: Path, content: str | bytes) -> None:
    with _staged(path, content) as staged:
        os.replace(staged, path)


def create(path: Path, content: str | bytes) -> bool:
    """Writes a whole new file. If one is already there, leaves it and returns false."""
    with _staged(path, content) as staged:
        try:
            os.link(staged, path)
        except FileExistsError:
            return False
    return True


def _staged(path: Path, content: str | bytes) -> AbstractContextManager[Path]:
    return staging.staged(path, content.encode() if isinstance(content, str) else content)


def _read(descriptor: int, path: Path) -> bytes:
    try:
        found = os.fstat(descriptor)
        if not stat.S_ISREG(found.st_mode):
            raise ToolkitError(f"Cannot read {path}", "it is not a regular file")
        if found.st_size > LARGEST_DOCUMENT:
            raise ToolkitError(f"Cannot read {path}", f"it is larger than {LARGEST_DOCUMENT >> 20} MiB", "Shorten it.")
        with open(descriptor, "rb", closefd=False) as file:
            return file.read(LARGEST_DOCUMENT)
    finally:
        os.close(descriptor)
