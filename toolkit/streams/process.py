"""The one place where streams start a program on the host."""

import contextlib
import os
import shutil
import signal
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import sh

from toolkit.errors import ToolkitError
from toolkit.sandbox.workspace_watchdog import watched
from toolkit.streams import locks

Report = Callable[[str], None]
"""Takes one line of progress or of a command's live output."""

# Git sets these for hooks and aliases. Inherited, they would point every child at the wrong repository.
_REPOSITORY_VARIABLES = {
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_WORK_TREE",
}
WATCH_SECONDS = 1.0
_ANY_EXIT = range(-signal.NSIG, 256)


@dataclass(frozen=True)
class Finished:
    code: int
    stdout: bytes
    stderr: bytes


def host_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}


def capture(
    argv: Sequence[str],
    folder: Path,
    env: Mapping[str, str],
    stdin: bytes = b"",
    shield: bool = False,
    stuck: Callable[[bytes], bool] | None = None,
) -> Finished:
    """Runs a short command to its end. With `shield`, a signal to our process group does not reach it.

    It inherits our locks, so that if we are killed no other command starts on top of its unfinished work.
    `stuck` is shown its stderr so far every `WATCH_SECONDS`. Whenever it says so, the command gets SIGTERM.
    """
    options = {"_out_bufsize": 1 << 16, "_new_session": shield, "_pass_fds": locks.held()}
    if stuck:
        done = _start(argv, folder, env, stdin, _bg=True, _bg_exc=False, **options)
        _wait_watching(done, stuck)
    else:
        done = _start(argv, folder, env, stdin, **options)
    return Finished(done.exit_code, done.stdout, done.stderr)


def run_live(argv: Sequence[str], folder: Path, report: Report) -> int:
    """Runs a project's command, reporting each line as it comes. If we end first, its process group does too."""
    env = host_environment()
    _find(argv[0], folder, env)

    def show(line: str) -> None:
        report(line.rstrip("\r\n"))

    theirs, ours = os.pipe()
    with open(theirs, "rb") as lifeline, open(ours, "wb", buffering=0) as held:
        held.write(b"\n")
        options = {"_out": show, "_err_to_out": True, "_decode_errors": "replace", "_new_session": True}
        return int(_start(watched(argv), folder, env, lifeline, **options).exit_code)


def replace_process(argv: Sequence[str], folder: Path) -> int:
    """Becomes `argv`, which so gets the terminal, the signals and the exit code."""
    env = host_environment()
    program = _find(argv[0], folder, env)
    os.chdir(folder)
    os.execve(program, list(argv), env | {"PWD": str(folder)})


def _start(argv: Sequence[str], folder: Path, env: Mapping[str, str], stdin: bytes | BinaryIO, **options: Any) -> Any:
    command = sh.Command(_find(argv[0], folder, env))
    options |= {"_cwd": str(folder), "_env": dict(env), "_tty_out": False, "_return_cmd": True, "_ok_code": _ANY_EXIT}
    try:
        with open(os.devnull, "rb") as nothing:
            return command(*argv[1:], _in=stdin or nothing, **options)
    except sh.ForkException as error:
        raise ToolkitError(f"Cannot run {argv[0]!r} in {folder}", str(error).strip().splitlines()[-1].strip()) from None


def _wait_watching(running: Any, stuck: Callable[[bytes], bool]) -> None:
    ended = threading.Event()

    def watch() -> None:
        while not ended.wait(WATCH_SECONDS):
            if stuck(running.process.stderr) and not ended.is_set():
                with contextlib.suppress(ProcessLookupError):
                    running.terminate()

    threading.Thread(target=watch, daemon=True).start()
    try:
        running.wait()
    finally:
        ended.set()


def _find(program: str, folder: Path, env: Mapping[str, str]) -> str:
    found = shutil.which(os.path.join(folder, program) if "/" in program else program, path=env.get("PATH"))
    if found is None:
        raise ToolkitError(
            f"Cannot run {program!r}", "no such executable was found", "Install it, or correct the command."
        )
    return found
