"""Runs one command in a stream's container. The engine would let it outlive its caller, so we see to that."""

import contextlib
import os
import signal
import socket
import sys
import termios
import threading
import time
import tty
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import docker
import docker.errors
from docker.utils.socket import frames_iter

from toolkit.sandbox.engine import engine_errors
from toolkit.sandbox.workspace_watchdog import watched

Sink = Callable[[int, bytes], None]
"""Takes output, and whether it is from stdout (1) or stderr (2)."""

# Like a watched command, it first waits for a line from us, because output that arrives with the HTTP upgrade is lost.
# Its stdin is the user's, so it is stopped through a second exec. It clears away the pid files of ended ones.
_ATTACHED = """[ -t 0 ] || read _
(for old in "${1%-*}"-*; do read pid <"$old" && ! kill -0 "$pid" && rm "$old"; done; echo $$ >"$1") 2>/dev/null
shift; exec "$@"
"""
_STOP = 'read pid <"$0" && kill -KILL "-$pid"; rm -f "$0"'


def execute(api: docker.APIClient, container: str, argv: Sequence[str], sink: Sink) -> int:
    """Runs `argv` without input, and returns its exit code."""
    with _started(api, container, watched(argv)) as (exec_id, channel):
        for kind, data in frames_iter(channel, tty=False):  # type: ignore[no-untyped-call]
            sink(kind, data)
        return _exit_code(api, exec_id)


def attach(api: docker.APIClient, container: str, argv: Sequence[str]) -> int:
    """Runs `argv` on this process's stdin, stdout and stderr; on a terminal of its own if ours is one."""
    terminal = os.isatty(0) and os.isatty(1)
    pid_file = f"/dev/shm/codeless-{os.urandom(6).hex()}"
    with contextlib.ExitStack() as stack:
        exec_id, channel = stack.enter_context(
            _started(api, container, ["sh", "-c", _ATTACHED, "sh", pid_file, *argv], terminal)
        )
        for number in (signal.SIGTERM, signal.SIGHUP):
            stack.callback(signal.signal, number, signal.signal(number, lambda number, _: sys.exit(128 + number)))
        if terminal:
            stack.enter_context(_raw_terminal(api, exec_id))
        threading.Thread(target=_send_input, args=(channel,), daemon=True).start()
        try:
            for kind, data in frames_iter(channel, tty=terminal):  # type: ignore[no-untyped-call]
                output = sys.stderr.buffer if kind == 2 else sys.stdout.buffer
                output.write(data)
                output.flush()
        except BaseException:
            execute(api, container, ["sh", "-c", _STOP, pid_file], lambda *_: None)
            raise
        return _exit_code(api, exec_id)


@contextlib.contextmanager
def _started(
    api: docker.APIClient, container: str, argv: list[str], terminal: bool = False
) -> Iterator[tuple[str, socket.socket]]:
    with engine_errors(f"Cannot run a command in {container}"):
        env = {"TERM": os.environ.get("TERM", "xterm")} if terminal else None
        exec_id = api.exec_create(container, argv, stdin=True, tty=terminal, environment=env)["Id"]
        raw: Any = api.exec_start(exec_id, socket=True, tty=terminal)
    channel: socket.socket = raw._sock
    try:
        channel.settimeout(None)
        if not terminal:
            with contextlib.suppress(BrokenPipeError):  # It could not start; its output says why.
                channel.sendall(b"\n")
        yield exec_id, channel
    finally:
        with contextlib.suppress(OSError):
            channel.shutdown(socket.SHUT_RDWR)
        raw._response.close()


def _exit_code(api: docker.APIClient, exec_id: str) -> int:
    with engine_errors("Lost a command in the stream's container"):
        while (state := api.exec_inspect(exec_id))["Running"]:
            time.sleep(0.01)
    return 1 if state["ExitCode"] is None else int(state["ExitCode"])


def _send_input(channel: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := os.read(0, 1 << 16):
            channel.sendall(data)
    with contextlib.suppress(OSError):
        channel.shutdown(socket.SHUT_WR)


@contextlib.contextmanager
def _raw_terminal(api: docker.APIClient, exec_id: str) -> Iterator[None]:
    def resize(*_: object) -> None:
        size = os.get_terminal_size(1)
        with contextlib.suppress(docker.errors.APIError):  # The command has already ended.
            api.exec_resize(exec_id, height=size.lines, width=size.columns)

    saved, handler = termios.tcgetattr(0), signal.signal(signal.SIGWINCH, resize)
    try:
        tty.setraw(0, termios.TCSADRAIN)
        resize()
        yield
    finally:
        signal.signal(signal.SIGWINCH, handler)
        with contextlib.suppress(termios.error):  # The terminal has hung up.
            termios.tcsetattr(0, termios.TCSADRAIN, saved)
