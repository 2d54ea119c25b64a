"""No multiplexer: the planner takes over the terminal, and the implementer runs headless."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from typing import NoReturn

from toolkit.agents.launch import Launch
from toolkit.agents.panes.interface import Place, Running


def has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


class TerminalPanes:
    def focus(self, planner: Place) -> bool:
        return False

    def start_planner(self, launch: Launch) -> NoReturn:
        program, env = launch.program(), launch.environment()
        os.chdir(launch.cwd)
        os.execve(program, [program, *launch.arguments(), launch.activation], env)

    def start_implementer(self, launch: Launch, planner: Place) -> Running:
        return Headless(launch)


class Headless:
    where = "headless"

    def __init__(self, launch: Launch) -> None:
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 - `close` ends its life.
        # Without Herdr's variables, since the pane that they name shows something else.
        env = {name: value for name, value in launch.environment().items() if not name.startswith("HERDR_")}
        # Over RPC, because Pi's print mode drops a prompt that an extension sends.
        self._pi = subprocess.Popen(
            [launch.program(), "--mode", "rpc", *launch.arguments()],
            cwd=launch.cwd,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=self._errors,
            start_new_session=True,
        )
        assert self._pi.stdin
        prompt = json.dumps({"type": "prompt", "message": launch.activation})
        with contextlib.suppress(BrokenPipeError):
            os.write(self._pi.stdin.fileno(), f"{prompt}\n".encode())

    def ending(self) -> str | None:
        code = self._pi.poll()
        if code is None:
            return None
        self._errors.seek(max(0, self._errors.seek(0, os.SEEK_END) - 2000))
        said = self._errors.read().decode(errors="replace").strip()
        how = f"Pi was ended by signal {-code}" if code < 0 else f"Pi exited with status {code}"
        return f"{how} ({said})" if said else how

    def blocked(self) -> bool:
        return False

    def close(self) -> None:
        with self._errors, self._pi:
            self._pi.kill()
