"""A tmux window for each stream. Roles run in panes of their own, so nothing is ever typed into a pane."""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

from toolkit import locations
from toolkit.agents.launch import Launch, stream_key
from toolkit.agents.panes.interface import Place, Running
from toolkit.errors import ToolkitError
from toolkit.streams import process

_MARK = "@codeless"
_NEW_PANE = ("-d", "-P", "-F", "#{pane_id}")
_LOOK_SECONDS = 0.5


class TmuxPanes:
    def focus(self, planner: Place) -> bool:
        if pane := _pane_here(planner):
            _show(pane)
        return bool(pane)

    def start_planner(self, launch: Launch) -> Running:
        pane = _marked(launch, "planner", dead=True)
        if not pane:
            beside = _marked(launch, "shell") or _marked(launch, "implementer", dead=True) or _new_window(launch)
            pane = _new_pane(launch, "planner", "-h", "-b", "-f", "-t", beside)
        running = _InPane(launch, pane)
        _show(pane)
        return running

    def start_implementer(self, launch: Launch, planner: Place) -> Running:
        pane = _marked(launch, "implementer", dead=True)
        if not pane:
            left, shell = _pane_here(planner) or os.environ["TMUX_PANE"], _marked(launch, "shell")
            if shell and _ask(shell, "#{window_id}") == _ask(left, "#{window_id}"):
                pane = _new_pane(launch, "implementer", "-v", "-b", "-l", "75%", "-t", shell)
            else:
                pane = _new_pane(launch, "implementer", "-h", "-t", left)
        return _InPane(launch, pane)


class _InPane:
    def __init__(self, launch: Launch, pane: str) -> None:
        self.where = f"in tmux pane {pane}"
        self._pane, self._looked = pane, 0.0
        # A pane gets the server's environment, not the one that passed the preflight. Keys must stay out of any argv.
        argv = [launch.program(), *launch.arguments(), launch.activation]
        with tempfile.NamedTemporaryFile("w", dir=locations.runtime_dir(), prefix="start-", delete=False) as file:
            json.dump({"argv": argv, "cwd": launch.cwd, "env": launch.environment()}, file)
        self._file = Path(file.name)
        try:
            # Without -k, tmux itself refuses a pane in which anything runs.
            starter = str(Path(__file__).with_name("tmux_start.py"))
            _tmux("respawn-pane", "-t", pane, "-c", "/", sys.executable, "-I", "-S", starter, file.name)
        except BaseException:
            self.close()
            raise

    def ending(self) -> str | None:
        if time.monotonic() < self._looked + _LOOK_SECONDS:
            return None
        self._looked = time.monotonic()
        rows = _tmux("list-panes", "-a", "-F", "#{pane_id} #{pane_dead}").splitlines()
        if f"{self._pane} 0" in rows:
            return None
        if f"{self._pane} 1" not in rows:
            return "its pane was closed"
        _tmux("run-shell", "true")  # tmux 3.3 can miss an exit status until another of its children ends.
        rows = _tmux("list-panes", "-a", "-F", "#{pane_id} #{pane_dead_status}").splitlines()
        status = dict(row.split(" ") for row in rows).get(self._pane)
        how = f"exited with status {status}" if status else "was ended by a signal"
        return f"Pi {how}; see tmux pane {self._pane}"

    def blocked(self) -> bool:
        return False

    def close(self) -> None:
        self._file.unlink(missing_ok=True)


def _new_window(launch: Launch) -> str:
    folder = launch.shell_cwd.replace("#", "##")
    session = _ask(os.environ["TMUX_PANE"], "#{session_id}")
    pane = _tmux("new-window", *_NEW_PANE, "-t", f"{session}:", "-n", launch.slug, "-c", folder)
    _tmux("set-option", "-p", "-t", pane, _MARK, _mark(launch, "shell"))
    return pane


def _new_pane(launch: Launch, kind: str, *where: str) -> str:
    """An empty pane, which will keep its last screen: the implementer's report, or why a planner failed."""
    pane = _tmux("split-window", *_NEW_PANE, *where, "")
    _tmux("set-option", "-p", "-t", pane, _MARK, _mark(launch, kind))
    _tmux("set-option", "-p", "-t", pane, "remain-on-exit", "failed" if kind == "planner" else "on")
    _tmux("set-option", "-q", "-p", "-t", pane, "remain-on-exit-format", f"The {kind} of {launch.slug} has ended.")
    return pane


def _marked(launch: Launch, kind: str, dead: bool = False) -> str | None:
    wanted = f"{_mark(launch, kind)} {int(dead)}"
    rows = _tmux("list-panes", "-a", "-F", f"#{{pane_id}} #{{{_MARK}}} #{{pane_dead}}").splitlines()
    return next((pane for pane, _, rest in (row.partition(" ") for row in rows) if rest == wanted), None)


def _mark(launch: Launch, kind: str) -> str:
    return f"{stream_key(launch.worktree)}-{kind}"


def _pane_here(place: Place) -> str | None:
    """The variable holds the server's socket and process, then a session."""
    same_server = place.get("TMUX", "").rpartition(",")[0] == os.environ["TMUX"].rpartition(",")[0]
    return place.get("TMUX_PANE") if same_server else None


def _show(pane: str) -> None:
    _tmux("select-window", "-t", pane)
    _tmux("select-pane", "-t", pane)
    here = _ask(os.environ["TMUX_PANE"], "#{session_id}")
    if _ask(pane, "#{session_id}") != here and _tmux("list-clients", "-t", here):
        _tmux("switch-client", "-t", pane)


def _ask(pane: str, form: str) -> str:
    return _tmux("display-message", "-p", "-t", pane, form)


def _tmux(*arguments: str) -> str:
    # To tmux, a final semicolon ends the command.
    words = [word[:-1] + "\\;" if word.endswith(";") else word for word in arguments]
    done = process.capture(["tmux", *words], Path("/"), os.environ)
    if done.code:
        why = done.stderr.decode(errors="replace").strip()
        raise ToolkitError(f"`tmux {arguments[0]}` failed", why, "This needs tmux 3.2 or later, and room for a pane.")
    return os.fsdecode(done.stdout).removesuffix("\n")
