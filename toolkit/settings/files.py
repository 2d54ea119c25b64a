"""Finds, reads and writes settings files."""

import os
import re
import stat
from pathlib import Path

import tomlkit
from tomlkit.exceptions import TOMLKitError

from toolkit.errors import SettingsError
from toolkit.locations import config_dir
from toolkit.settings.model import Settings, validate
from toolkit.staging import staged

_LARGEST = 1024 * 1024


def global_file() -> str:
    return os.path.join(config_dir(), "config.toml")


def named_file() -> str | None:
    """The file that TOOLKIT_CONFIG puts in the place of the project's. Naming it is trusting it."""
    named = os.environ.get("TOOLKIT_CONFIG")
    return os.path.abspath(os.path.expanduser(named)) if named else None


def project_file(project: str) -> str:
    return named_file() or os.path.join(project, "toolkit.toml")


def read_file(path: str, largest: int = _LARGEST) -> bytes | None:
    """The file's bytes, or `None` if there is no such file."""
    try:
        # A cloned repository can make toolkit.toml a link to a pipe or a device, which would never end.
        if not stat.S_ISREG(os.stat(path).st_mode) and path != os.devnull:
            raise SettingsError(f"Cannot read {path}", "it is not a regular file")
        with open(path, "rb") as file:
            content = file.read(largest + 1)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise SettingsError(f"Cannot read {path}", error.strerror or "") from None
    if len(content) > largest:
        raise SettingsError(f"Cannot read {path}", f"it is larger than {largest // 2**20} MiB")
    return content


def parse_document(content: bytes, path: str) -> tomlkit.TOMLDocument:
    try:
        return tomlkit.parse(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise SettingsError(f"Cannot read {path}", "it is not UTF-8 text", "Save it as UTF-8.") from None
    except (TOMLKitError, RecursionError) as error:
        # What tomlkit quotes may be a secret that lacks its quotation marks.
        why = re.sub(r": ['\"].{4,}(?= at line)", "", str(error), flags=re.DOTALL)
        raise SettingsError(f"Invalid TOML in {path}", why, "Correct it and try again.") from None


def parse_settings(content: bytes, path: str) -> Settings:
    return validate(Settings, parse_document(content, path).unwrap(), path)


def write_file(path: str, content: bytes) -> None:
    """Replaces the file in one step, through a symlink, keeping its mode. A new file is private."""
    path = os.path.realpath(path)
    with staged(Path(path), content, private=True) as temporary:
        if os.path.exists(path):
            os.chmod(temporary, stat.S_IMODE(os.stat(path).st_mode))
        os.replace(temporary, path)
