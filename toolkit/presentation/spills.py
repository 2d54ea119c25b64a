"""Result Spills: private files with the whole of a value that is too large to display."""

import contextlib
import hashlib
import os
import shutil

from toolkit.errors import ToolkitError
from toolkit.locations import state_dir


class Spills:
    """The files last until `close`. Those of a process that was killed go when the next one spills."""

    def __init__(self) -> None:
        self._folder = ""

    def save(self, text: str) -> str | None:
        """The file's path, or `None` if it cannot be written: a full disk must not cost the model its result."""
        content = text.encode(errors="backslashreplace")
        try:
            if not self._folder:
                _remove_orphans()
            self._folder = state_dir("spills", str(os.getpid()))
            # Named by content, so that polling one result makes one file.
            path = os.path.join(self._folder, f"{hashlib.sha256(content).hexdigest()[:16]}.txt")
            with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(content)
        except (OSError, ToolkitError):
            return None
        return path

    def close(self) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)


def _remove_orphans() -> None:
    for entry in os.scandir(state_dir("spills")):
        with contextlib.suppress(ValueError, PermissionError):
            try:
                os.kill(int(entry.name), 0)
            except ProcessLookupError:
                shutil.rmtree(entry.path, ignore_errors=True)
