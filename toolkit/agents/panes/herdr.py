"""A Herdr workspace for each stream. Herdr starts an agent by typing, so each pane is first seen to be idle."""

import json
import os
import shlex
import time
from pathlib import Path
from typing import Any

from toolkit.agents.launch import Launch
from toolkit.agents.panes.interface import Place, Running
from toolkit.agents.panes.terminal import Headless
from toolkit.errors import ToolkitError
from toolkit.streams import process

_SHELLS = {"sh", "ash", "bash", "dash", "fish", "ksh", "zsh"}
_LOOK_SECONDS = 1.0
_SETTLE_SECONDS = 3.0


class HerdrError(ToolkitError):
    """Herdr answered with an error."""


def inside_herdr() -> bool:
    return os.environ.get("HERDR_ENV") == "1" and bool(os.environ.get("HERDR_PANE_ID"))


def agent_name(launch: Launch) -> str:
    return launch.session_name.replace("-", "_")


def establish_identity(launch: Launch) -> None:
    """Gives the agent in this pane the role's name, unless somebody gave it another."""
    pane, name = os.environ["HERDR_PANE_ID"], agent_name(launch)
    deadline = time.monotonic() + _SETTLE_SECONDS
    while not (agent := _agent(pane)) and time.monotonic() < deadline:  # Herdr has yet to notice a Pi begun by hand.
        time.sleep(0.1)
    if agent.get("name") in (None, "pi"):
        _herdr("agent", "rename", pane, name)
        agent = _agent(pane)
    if agent.get("name") != name:
        raise ToolkitError(f"Herdr knows this pane's agent as {agent.get('name')}, not as {name}", "", "Rename it.")


class HerdrPanes:
    def focus(self, planner: Place) -> bool:
        if pane := planner.get("HERDR_PANE_ID"):
            _herdr("workspace", "focus", _herdr("pane", "layout", "--pane", pane)["layout"]["workspace_id"])
        return bool(pane)

    def start_planner(self, launch: Launch) -> Running:
        _require_free_name(launch)
        options = ["--path", launch.worktree, "--label", launch.slug, "--no-focus"]
        opened = _herdr("worktree", "open", *options, folder=launch.project)
        pane = min(_layout(opened["root_pane"]["pane_id"]).items(), key=lambda item: (item[1]["x"], item[1]["y"]))[0]
        if pane == os.environ["HERDR_PANE_ID"]:
            next_step = f"Run `codeless planner {launch.slug}` here."
            raise ToolkitError("Cannot start the planner", "this command is running in its pane", next_step)
        _require_idle(launch, pane)
        _right_of(launch, pane)
        running = _InPane(launch, pane)
        _herdr("workspace", "focus", opened["workspace"]["workspace_id"])
        return running

    def start_implementer(self, launch: Launch, planner: Place) -> Running:
        _require_free_name(launch)
        pane = _right_of(launch, planner.get("HERDR_PANE_ID") or os.environ["HERDR_PANE_ID"])
        return Headless(launch) if pane == os.environ["HERDR_PANE_ID"] else _InPane(launch, pane)


class _InPane:
    def __init__(self, launch: Launch, pane: str) -> None:
        self.where = f"in Herdr pane {pane}"
        self._pane, self._looked, self._blocked = pane, time.monotonic(), False
        name, arguments = agent_name(launch), launch.arguments()
        if any(char < " " or char == "\x7f" for char in "".join([launch.cwd, launch.activation, *arguments])):
            why = "a path holds a control character, which Herdr would type as a key"
            raise ToolkitError(f"Cannot start the {launch.role}", why, "Rename that folder.")
        if _require_idle(launch, pane).get("cwd") != launch.cwd:
            _herdr("pane", "run", pane, f"cd {shlex.quote(launch.cwd)}")
            _require_idle(launch, pane, launch.cwd)
        _herdr("agent", "start", name, "--kind", "pi", "--pane", pane, "--timeout", "90000", "--", *arguments)
        _herdr("agent", "prompt", name, launch.activation)

    def ending(self) -> str | None:
        if time.monotonic() < self._looked + _LOOK_SECONDS:
            return None
        agent, self._looked = _agent(self._pane), time.monotonic()
        self._blocked = agent.get("agent_status") == "blocked"
        # Herdr may lose sight of an agent that still works, so only the shell's return counts.
        return f"Pi has left Herdr pane {self._pane}" if not agent and _foreground(self._pane)[1] else None

    def blocked(self) -> bool:
        return self._blocked

    def close(self) -> None:
        pass


def _require_free_name(launch: Launch) -> None:
    name = agent_name(launch)
    if agent := _agent(name):
        why = f"Herdr already has an agent {name}, in pane {agent['pane_id']}, and names are shared between projects"
        raise ToolkitError(f"Cannot start the {launch.role}", why, "Quit or rename that agent.")


def _require_idle(launch: Launch, pane: str, folder: str | None = None) -> dict[str, Any]:
    """Gives the pane's shell. A new one gets a moment to finish its start-up files."""
    deadline = time.monotonic() + _SETTLE_SECONDS
    while True:
        found, idle = _foreground(pane)
        why = f"runs {', '.join(each['name'] for each in found) or 'something unknown'}"
        if idle:
            if folder is None or found[0].get("cwd") in (None, folder):
                return dict(found[0])
            why = f"did not move to {folder}"
        if time.monotonic() > deadline:
            next_step = "Bring that pane back to its shell prompt, then try again."
            raise ToolkitError(f"Cannot start the {launch.role}", f"Herdr pane {pane} {why}", next_step)
        time.sleep(0.1)


def _foreground(pane: str) -> tuple[list[dict[str, Any]], bool]:
    """The pane's foreground processes, and whether that is just its shell."""
    info = _herdr("pane", "process-info", "--pane", pane)["process_info"]
    found = info.get("foreground_processes", [])
    # A script has a shell's name too, but another process id.
    own = len(found) == 1 and info.get("shell_pid") in (None, found[0]["pid"])
    return found, own and found[0]["name"].lstrip("-") in _SHELLS


def _right_of(launch: Launch, pane: str) -> str:
    layout = _layout(pane)
    own = layout[pane]
    beside = [
        (rect["x"], rect["y"], other)
        for other, rect in layout.items()
        if rect["x"] > own["x"] and own["y"] - rect["height"] < rect["y"] < own["y"] + own["height"]
    ]
    if beside:
        return str(min(beside)[2])
    options = ["--direction", "right", "--ratio", "0.5", "--cwd", launch.shell_cwd, "--no-focus"]
    return str(_herdr("pane", "split", "--pane", pane, *options)["pane"]["pane_id"])


def _layout(pane: str) -> dict[str, dict[str, int]]:
    return {each["pane_id"]: each["rect"] for each in _herdr("pane", "layout", "--pane", pane)["layout"]["panes"]}


def _agent(target: str) -> dict[str, Any]:
    """Empty if there is none."""
    try:
        return dict(_herdr("agent", "get", target)["agent"])
    except HerdrError:
        return {}


def _herdr(*arguments: str, folder: str = "/") -> Any:
    done = process.capture(["herdr", *arguments], Path(folder), os.environ)
    what = f"`herdr {' '.join(arguments[:2])}` failed"
    try:
        if done.code:
            raise HerdrError(what, json.loads(done.stderr)["error"]["message"])
        return json.loads(done.stdout)["result"] if done.stdout.strip() else None
    except (ValueError, KeyError, TypeError):
        said = (done.stderr or done.stdout).decode(errors="replace").strip()[:1000]
        raise ToolkitError(what, said, "This was written for Herdr 0.8.2.") from None
