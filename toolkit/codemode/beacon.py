"""Lets the user's other processes see an engine's Sessions. It answers questions and changes nothing.

Each engine listens on `engine-*.sock` in the project's private runtime folder. A request is one JSON line with `ask`,
and the answer one JSON line. toolkit/server/beacons.py is the client.
"""

import asyncio
import contextlib
import errno
import fcntl
import json
import os
import secrets
import socket
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from toolkit.codemode.wire import dump_json
from toolkit.locations import project_runtime_dir

Question = Callable[[dict[str, Any]], Any]


class Beacon:
    def __init__(self) -> None:
        self.questions: dict[str, Question] = {}
        """What can be asked. Layers above the engine add their own."""
        self._server: asyncio.Server | None = None
        self._path = ""

    async def open(self, project: str) -> None:
        folder = project_runtime_dir(project)
        _remove_dead_beacons(folder)
        self._path = os.path.join(folder, f"engine-{secrets.token_hex(4)}.sock")
        listener = socket.socket(socket.AF_UNIX)
        with _locked(folder, fcntl.LOCK_SH):  # Until it listens, it looks dead.
            listener.bind(self._path)
            listener.listen()
        self._server = await asyncio.start_unix_server(self._answer, sock=listener)

    def close(self) -> None:
        if self._server:
            self._server.close()
            with contextlib.suppress(FileNotFoundError):
                os.unlink(self._path)
            _remove_dead_beacons(os.path.dirname(self._path))

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            request = json.loads(await reader.readline())
            writer.write(dump_json(self.questions[request["ask"]](request)) + b"\n")
            await writer.drain()


def _remove_dead_beacons(folder: str) -> None:
    """An engine that is killed leaves its socket. If the folder is busy or gone, the next engine sees to them."""
    with contextlib.suppress(OSError), _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
        for path in Path(folder).glob("engine-*.sock"):
            with socket.socket(socket.AF_UNIX) as probe:
                probe.setblocking(False)
                if probe.connect_ex(str(path)) == errno.ECONNREFUSED:
                    path.unlink(missing_ok=True)


@contextlib.contextmanager
def _locked(folder: str, mode: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, mode)
        yield
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # A child that another thread has just forked shares it.
        os.close(descriptor)
