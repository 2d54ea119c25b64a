"""The command line's client of the orchestrator, which it starts on demand.

A request is one JSON line. The orchestrator acknowledges it with an empty line, then sends JSON lines: any number of
`notice`s, and one `answer`, `error` or `restart`. Closing the connection cancels the request.

This is the hot path of every command, so it imports little.
"""

import _socket  # `socket` adds enums and selectors that cost as much as the rest of a warm command.
import json
import os
import sys
import time

import toolkit
from toolkit.errors import ToolkitError, UsageError
from toolkit.locations import project_runtime_dir

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

# A command whose values differ from the orchestrator's would get another engine or other settings than it asks for.
DECIDING_VARIABLES = (
    *("TOOLKIT_ISOLATION", "TOOLKIT_CONFIG", "XDG_CONFIG_HOME"),
    *("DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "DOCKER_TLS", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH"),
)
_START_SECONDS = 60


class NotRunning(Exception):
    """No orchestrator serves this project."""


def socket_path(project: str) -> str:
    return os.path.join(project_runtime_dir(project), "orchestrator.sock")


def installation() -> str:
    """Changes with each upgrade or reinstall, even of the same version."""
    return f"{toolkit.__version__} {toolkit.__file__} {os.stat(toolkit.__file__).st_mtime_ns}"


def environment() -> dict[str, str]:
    values = {name: os.environ.get(name, "") for name in DECIDING_VARIABLES}
    return values | {"TOOLKIT_CONFIG": values["TOOLKIT_CONFIG"] and os.path.abspath(values["TOOLKIT_CONFIG"])}


def request(
    project: str, command: str, fields: "dict[str, Any]", notify: "Callable[[str], None]", *, start: bool
) -> "Any":
    """The orchestrator's answer. Without `start`, raises `NotRunning` rather than start one."""
    message = {"command": command, "installation": installation(), "environment": environment(), **fields}
    line = json.dumps(message).encode() + b"\n"
    path = socket_path(project)
    # A request that was not acknowledged has not run, so it is safe to send again: its orchestrator was just exiting.
    for _ in range(5):
        connection = connect(path) or (_start(project, path) if start else None)
        if connection is None:
            raise NotRunning
        acknowledged = False
        try:
            for reply in exchange(connection, line):
                acknowledged = True
                match json.loads(reply) if reply else None:
                    case {"notice": notice}:
                        notify(notice)
                    case {"answer": answer}:
                        return answer
                    case {"error": parts, "usage": usage}:
                        raise (UsageError if usage else ToolkitError)(*parts)
                    case {"restart": _}:
                        acknowledged = False
        finally:
            connection.close()
        if acknowledged:
            raise ToolkitError(
                "The orchestrator stopped before it answered",
                "its Sessions ended with it",
                f"Its log is {_log_path(path)}.",
            )
    raise ToolkitError("The orchestrator keeps closing the connection", next_step=f"Its log is {_log_path(path)}.")


def connect(path: str) -> "_socket.socket | None":
    connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
    try:
        connection.connect(path)
    except (FileNotFoundError, ConnectionError):
        connection.close()
        return None
    return connection


def exchange(connection: "_socket.socket", line: bytes) -> "Iterator[bytes]":
    """Sends one line, and gives the lines that come back until the other side closes."""
    try:
        connection.sendall(line)
        unfinished: list[bytes] = []
        while chunk := connection.recv(256 * 1024):
            *ends, rest = chunk.split(b"\n")
            for end in ends:
                yield b"".join([*unfinished, end])
                unfinished.clear()
            unfinished.append(rest)
    except ConnectionError:
        return


def _log_path(socket: str) -> str:
    return os.path.join(os.path.dirname(socket), "orchestrator.log")


def _start(project: str, path: str) -> "_socket.socket":
    import fcntl
    import subprocess

    # Of many commands at once, the first starts the orchestrator and the others find it running.
    with open(f"{path}.starting", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if connection := connect(path):
            return connection
        with open(_log_path(path), "w+b") as log:
            # -P keeps a project's own `toolkit` or `docker` folder from being imported.
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "toolkit", "serve", "--on-demand", "--project", project],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            deadline = time.monotonic() + _START_SECONDS
            while not (connection := connect(path)):
                if process.poll() is not None or time.monotonic() > deadline:
                    process.kill()
                    log.seek(0)
                    said = log.read().decode(errors="replace").strip().rpartition("toolkit: ")[2]
                    raise ToolkitError(said or "The orchestrator did not start")
                time.sleep(0.005)
            process.returncode = 0  # It outlives us on purpose, so Python need not warn that it still runs.
            return connection
