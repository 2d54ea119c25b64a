"""Whether a role is running, where, and what it has reported. All of it is in the role's folder."""

import contextlib
import json
import os
import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from toolkit.agents.launch import Launch, Role, role_folder
from toolkit.errors import ToolkitError
from toolkit.streams import files, locks
from toolkit.streams.stream import Stream

Event = dict[str, Any]

START_SECONDS = 90
POLL_SECONDS = 0.03
_PANE_VARIABLES = ("TMUX", "TMUX_PANE", "HERDR_ENV", "HERDR_PANE_ID")


@contextlib.contextmanager
def present(launch: Launch) -> Iterator[None]:
    """Held for as long as the role's Pi runs. It refuses a second one."""
    refusal = ToolkitError(f"The {launch.role} of {launch.slug} is already running", "", "Quit this one.")
    with locks.hold(Path(launch.folder, "running.lock"), refusal):
        place = {name: os.environ[name] for name in _PANE_VARIABLES if name in os.environ}
        files.replace(Path(launch.folder, "place.json"), json.dumps(place))
        yield


def place_of(stream: Stream, role: Role) -> dict[str, str] | None:
    """The multiplexer's variables in the pane of a running role, or `None` if it is not running."""
    folder = role_folder(stream, role)
    if not locks.is_held(folder / "running.lock"):
        return None
    try:
        return dict(json.loads((folder / "place.json").read_bytes()))
    except FileNotFoundError:
        return {}


def is_running(stream: Stream, role: Role) -> bool:
    return place_of(stream, role) is not None


def any_running(stream: Stream) -> bool:
    return is_running(stream, "planner") or is_running(stream, "implementer")


def forget_roles(stream: Stream) -> None:
    """Deletes the folders of a stream's roles, unless one is in use."""
    if not any_running(stream):
        shutil.rmtree(role_folder(stream, "planner").parent, ignore_errors=True)


class Events:
    """Follows the lines that the extension appends. Making one starts the file afresh."""

    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._path = Path(launch.folder, "events.jsonl")
        self._path.write_bytes(b"")
        self._offset = 0
        self.pid: int | None = None
        """Pi's, once it has loaded the extension."""

    def __iter__(self) -> Iterator[Event]:
        """Those that have not been given yet."""
        with self._path.open("rb") as file:
            file.seek(self._offset)
            for line in file:
                if not line.endswith(b"\n"):
                    return
                self._offset += len(line)
                event = json.loads(line)
                self.pid = event.get("pid", self.pid)
                yield event

    def await_activation(self, ending: Callable[[], str | None]) -> None:
        """`ending` says how Pi ended, once it has."""
        what, deadline = f"The {self._launch.role} did not start", time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            ended = ending()
            for event in self:
                if event["type"] == "activated":
                    return
                if event["type"] == "refused":
                    raise ToolkitError(what, event["error"])
            if ended:
                raise ToolkitError(what, ended)
            time.sleep(POLL_SECONDS)
        why = f"Pi had not taken up its first prompt after {START_SECONDS} s"
        raise ToolkitError(what, why, "Look at its pane, and at what your Pi extensions do with a prompt.")
