"""One line on stderr that follows a running Cell, and is gone when the Cell ends.

A quick Cell must not pay for it, so nothing more is imported until a moment has passed.
"""

import _thread
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from rich.live import Live

    from toolkit.presentation.lines import Line

_PATIENCE_SECONDS = 0.3
_REFRESH_SECONDS = 0.2


class LiveLine:
    def __init__(self, project: str, script: str) -> None:
        self._project = project
        self._script = script
        self._began = time.time()
        self._live: Live | None = None
        self._waiting = _thread.allocate_lock()
        self._screen = _thread.allocate_lock()
        self._over = False

    def __enter__(self) -> "LiveLine":
        self._waiting.acquire()
        _thread.start_new_thread(self._follow, ())
        return self

    def __exit__(self, *error: object) -> None:
        with self._screen:
            self._over = True
            self._erase()
        self._waiting.release()

    def around(self, notify: "Callable[[str], None]") -> "Callable[[str], None]":
        """`notify`, made to print above the line."""

        def above(notice: str) -> None:
            with self._screen:
                self._erase()
                notify(notice)

        return above

    def _follow(self) -> None:
        pause = _PATIENCE_SECONDS
        while not self._waiting.acquire(timeout=pause):
            pause = _REFRESH_SECONDS
            line = self._describe()
            with self._screen:
                if not self._over and _in_foreground():
                    self._draw(line)

    def _describe(self) -> "Line":
        import zlib

        from toolkit.presentation import transcript
        from toolkit.presentation.lines import SHORTEST_PREFIX, dotted, duration, span, state
        from toolkit.server.beacons import ask_engines

        # A new Session's ID comes only with the result, so the Cell is recognised by its source and its start.
        source_sum = zlib.crc32(self._script.encode(errors="replace"))
        sessions = [session for answer in ask_engines(self._project, "activity") for session in answer]
        ours = [each for each in sessions if each["sourceSum"] == source_sum and each["cell"]["started"] >= self._began]
        if not ours:
            return dotted(state("running"), span("starting"), span(duration(time.time() - self._began), "muted"))
        session = min(ours, key=lambda each: each["cell"]["started"])
        return transcript.summary("running", session["sessionId"][:SHORTEST_PREFIX], session["cell"], {})

    def _draw(self, line: "Line") -> None:
        from rich.live import Live

        from toolkit.cli import drawing

        if not self._live:
            console = drawing.console_on(sys.stderr)
            if not console.is_interactive:
                return
            self._live = Live(
                console=console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
            )
            self._live.start()
            console.show_cursor()  # It would stay hidden if this process were killed.
        self._live.update(drawing.block([line]), refresh=True)

    def _erase(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None


def _in_foreground() -> bool:
    """A job that was started with `&` must not draw over the shell's prompt."""
    import os

    try:
        return os.tcgetpgrp(sys.stderr.fileno()) == os.getpgrp()
    except OSError:
        return False
