"""Which paths a workspace may touch, and what stands in the way of one."""

import errno
import os
import posixpath
import re
import unicodedata
from typing import Literal

from toolkit.errors import ToolError

Kind = Literal["file", "directory", "symlink", "other"]
Listing = dict[Kind, list[str]]
"""The names in one folder."""

LARGEST_FILE_BYTES = 64 * 2**20
_LONGEST_PATH = 4096
# Other spellings reach the same file on case-insensitive file systems, and on Windows drives (`.git.`, `GIT~1`).
_SECRET = re.compile(
    r"(?:^|/)(?:(?:\.git[. ]*|git~\d|env~\d[^/]*)(?:/|$)|\.env(?![^/]*\.(?:example|sample|template|dist)\Z))",
    re.IGNORECASE,
)


class SymlinkOnPath(OSError):
    """A back end follows no symlink by itself: the caller resolves it, and checks where it leads."""

    def __init__(self) -> None:
        super().__init__(errno.ELOOP, "its symlinks form a loop, or keep changing")


def os_error(code: int) -> OSError:
    """`EFBIG` and `ENXIO` stand for our own limits, so they get our own words."""
    reasons = {
        errno.EFBIG: f"it is larger than {LARGEST_FILE_BYTES >> 20} MiB",
        errno.ENXIO: "it is not a regular file",
    }
    return OSError(code, reasons.get(code) or os.strerror(code))


def is_secret(path: str) -> bool:
    """Whether the path is in `.git` or is an `.env*` file other than a template."""
    if not path.isascii():  # HFS+ ignores invisible characters in names.
        path = "".join(each for each in path if unicodedata.category(each) != "Cf")
    return _SECRET.search(path) is not None


def confine(path: str, roots: tuple[str, ...], secrets: bool) -> str:
    """The path from the root, without `.` or `..`; the root itself is "". `roots` are spellings of one folder."""
    if len(path) > _LONGEST_PATH or "\0" in path:
        raise OSError(errno.EINVAL, "it is not a valid path")
    absolute = posixpath.normpath(posixpath.join(roots[0], path)) + "/"
    for root in roots:
        prefix = root.rstrip("/") + "/"
        if absolute.startswith(prefix):
            relative = absolute[len(prefix) :].strip("/")
            if not secrets and is_secret(relative):
                raise OSError(errno.EPERM, '.git and .env files are closed unless the `allow` setting has "secrets"')
            return relative
    raise OSError(errno.EPERM, f"it leads outside the workspace, {roots[0]}")


def refusal(verb: str, path: str, error: OSError | UnicodeError) -> ToolError:
    why = (error.strerror or str(error)) if isinstance(error, OSError) else "it is not a valid path"
    next_steps = {errno.ENOENT: "Use find or ls to see what exists.", errno.EISDIR: "Name a file; ls lists them."}
    next_step = next_steps.get(getattr(error, "errno", 0), "")
    return ToolError(f"Cannot {verb} {path[:300]!r}", why[:1].lower() + why[1:], next_step)


def printable(name: str) -> str:
    """A name that JSON can carry, although the file system allows bytes that are not UTF-8."""
    return name if name.isascii() else name.encode(errors="surrogateescape").decode(errors="replace")
