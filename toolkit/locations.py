"""Where the project is, and where the toolkit keeps settings, stored data and sockets.

Every command imports this module, so it uses `os.path` and strings: `pathlib` alone costs a quarter of a warm
`toolkit exec`.
"""

import os
import stat

from toolkit.errors import ToolkitError, UsageError

_PACKAGE = os.path.dirname(os.path.abspath(__file__))
# A Unix socket's path holds about 100 bytes, and socket names need the rest.
_LONGEST_RUNTIME_BASE = 55


def find_project(explicit: str | None = None) -> str:
    """`explicit`, else the git top level, else the current folder; with symlinks resolved."""
    if explicit is not None:
        if not os.path.isdir(explicit):
            raise UsageError(f"Cannot use {explicit!r} as the project", "it is not a folder", "Check --project.")
        return os.path.realpath(explicit)
    folder = start = os.getcwd()
    while not os.path.lexists(os.path.join(folder, ".git")):
        if folder == os.path.dirname(folder):
            return start
        folder = os.path.dirname(folder)
    return folder


def config_dir() -> str:
    """The folder of the global settings file. It may not exist."""
    return os.path.join(_xdg("XDG_CONFIG_HOME", "~/.config"), "toolkit")


def state_dir(*parts: str) -> str:
    """A private folder for data that outlives a reboot, created on demand."""
    base = _xdg("XDG_STATE_HOME", "~/.local/state")
    os.makedirs(base, exist_ok=True)
    return _private_dir(base, "toolkit", *parts)


def runtime_dir(*parts: str) -> str:
    """A private folder for sockets, locks and channels, created on demand."""
    base = os.environ.get("XDG_RUNTIME_DIR", "")
    if os.path.isabs(base) and len(os.fsencode(base)) <= _LONGEST_RUNTIME_BASE and os.access(base, os.W_OK):
        return _private_dir(base, "toolkit", *parts)
    return _private_dir("/tmp", f"toolkit-{os.getuid()}", *parts)


def project_runtime_dir(project: str) -> str:
    """The runtime folder that belongs to one project."""
    from _blake2 import blake2b  # `hashlib` would load OpenSSL for the same function.

    return runtime_dir(blake2b(os.fsencode(project), digest_size=8).hexdigest())


def images_dir() -> str:
    """The Dockerfiles: inside the package once installed, beside it in a checkout."""
    installed = os.path.join(_PACKAGE, "images")
    return installed if os.path.isdir(installed) else os.path.join(os.path.dirname(_PACKAGE), "images")


def _xdg(variable: str, default: str) -> str:
    value = os.environ.get(variable, "")
    return value if os.path.isabs(value) else os.path.expanduser(default)


def _private_dir(folder: str, *parts: str) -> str:
    for part in parts:
        folder = os.path.join(folder, part)
        try:
            os.mkdir(folder, 0o700)
        except FileExistsError:
            # Under /tmp another user could have made the folder first, to read what we put there.
            found = os.lstat(folder)
            if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid():
                raise ToolkitError(
                    f"Cannot use {folder}", "it is not a folder that you own", "Remove it, then try again."
                ) from None
            if found.st_mode & 0o077:
                os.chmod(folder, 0o700)
    return folder
