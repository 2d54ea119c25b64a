"""Lets the user's other processes see an engine's Sessions. It answers questions and changes nothing.

Each engine listens on `engine-*.sock` in the project's private runtime folder. A request is one JSON line with `ask`,
and the answer one JSON line. toolkit/server/beacons.py is the client.
"""

import asyncio
import contextlib
import json
import os
import secrets
from collections.abc import Callable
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
        self._path = os.path.join(project_runtime_dir(project), f"engine-{secrets.token_hex(4)}.sock")
        self._server = await asyncio.start_unix_server(self._answer, self._path)

    def close(self) -> None:
        if self._server:
            self._server.close()
            with contextlib.suppress(FileNotFoundError):
                os.unlink(self._path)

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            request = json.loads(await reader.readline())
            writer.write(dump_json(self.questions[request["ask"]](request)) + b"\n")
            await writer.drain()
