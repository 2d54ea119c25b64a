"""The screen of `toolkit watch`."""

import contextlib
import os
import sys
import threading
import time
from typing import Any

from toolkit.cli import drawing
from toolkit.errors import ToolkitError
from toolkit.presentation import observer, streams
from toolkit.presentation.lines import Line, dotted, span
from toolkit.server.beacons import ask_engines

_REFRESH_SECONDS = 0.5
_LEAST_STREAM_PAUSE = 2.0
_FRAME_ROWS = 9


class _Streams:
    """The latest status. Git can be slow, and must not hold up the Sessions' clocks."""

    def __init__(self, project: str) -> None:
        self.status: dict[str, Any] | None = None
        self.problem = ""
        self._project = project

    def read(self) -> None:
        if not os.path.isdir(os.path.join(self._project, ".codeless")):
            return
        from toolkit.streams.project import Project
        from toolkit.streams.status import project_status

        try:
            self.status, self.problem = project_status(Project.discover(self._project)), ""
        except (ToolkitError, OSError) as error:
            self.status, self.problem = None, str(error)

    def keep_reading(self) -> None:
        while True:
            began = time.monotonic()
            self.read()
            time.sleep(max(_LEAST_STREAM_PAUSE, 4 * (time.monotonic() - began)))

    def lines(self, most: int) -> list[Line]:
        if not (self.status or self.problem):
            return []
        rows = streams.rows(self.status, most) if self.status else [[span(self.problem, "error")]]
        return [[], [span("Streams", "title")], *(rows or [[span("None. `codeless create` starts one.", "muted")]])]


def watch(project: str) -> None:
    reader = _Streams(project)
    if not (sys.stdout.isatty() and (console := drawing.console_on(sys.stdout)).is_interactive):
        reader.read()
        drawing.draw(_frame(project, reader, sys.maxsize), sys.stdout, wrap=False)
        return
    from rich.live import Live

    threading.Thread(target=reader.keep_reading, daemon=True).start()
    with contextlib.suppress(KeyboardInterrupt), Live(console=console, screen=True, auto_refresh=False) as live:
        while True:
            heading = dotted(span(os.path.basename(project), "title"), span("Ctrl-C leaves", "muted"))
            live.update(drawing.block([heading, [], *_frame(project, reader, console.height)]), refresh=True)
            time.sleep(_REFRESH_SECONDS)


def _frame(project: str, reader: _Streams, height: int) -> list[Line]:
    sessions = [session for answer in ask_engines(project, "activity") for session in answer]
    room = max(2, height - _FRAME_ROWS)
    below = reader.lines(max(room // 2, room - len(sessions)))
    rows = observer.rows(sessions, time.time(), max(1, room + 3 - len(below)))
    title = [span("Sessions", "title")]
    if footer := observer.footer(sessions):
        title += [span("  "), *footer]
    return [title, *(rows or [[span("None. `toolkit exec` starts one.", "muted")]]), *below]
