"""Runs searches in processes of their own.

A regular expression, a glob or an ignore rule can take for ever to match, and Python holds its global lock
meanwhile. Only another process can be stopped, and leaves the event loop free.
"""

import asyncio
import contextlib
import marshal
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from toolkit.errors import ToolError

Collect = Callable[[str, bytes], Awaitable[bytes]]
"""Runs a shell script in a container's root, with the given stdin, and gives its stdout."""

TIME_LIMIT_SECONDS = 60.0
HEADER_BYTES = 8
_MOST_AT_ONCE = 4
# It takes this very package, even where another version is installed.
_START = """
import sys
sys.path.insert(0, sys.argv[2]); import toolkit; del sys.path[0]
sys.path += sys.argv[3:]
from toolkit.tools.workspace.search_process import serve; serve()
"""


def frame(message: Any) -> bytes:
    body = marshal.dumps(message)
    return len(body).to_bytes(HEADER_BYTES) + body


class SearchPool:
    def __init__(self, root: str, collect: Collect | None) -> None:
        self._root, self._collect = root, collect
        self._turns = asyncio.Semaphore(_MOST_AT_ONCE)
        self._all: set[_Searcher] = set()
        self._idle: list[_Searcher] = []

    async def ask(self, job: str, **query: Any) -> dict[str, Any]:
        async with self._turns:
            searcher = self._take()
            try:
                async with asyncio.timeout(TIME_LIMIT_SECONDS):
                    kind, value = await searcher.exchange((None if self._collect else self._root, job, query))
                    while kind == "collect" and self._collect:
                        kind, value = await searcher.exchange(await _collect_all(self._collect, *value))
            except BaseException as error:
                self._discard(searcher)
                if isinstance(error, TimeoutError):
                    why = f"it took more than {TIME_LIMIT_SECONDS:g} s"
                    raise ToolError(f"Stopped {job}", why, "Simplify the pattern, or narrow `path`.") from None
                raise
            self._idle.append(searcher)
        if kind == "error":
            raise ToolError(*value)
        return dict(value)

    def close(self) -> None:
        for searcher in self._all:
            searcher.kill()
        while self._idle:
            self._discard(self._idle.pop())

    def _take(self) -> "_Searcher":
        while self._idle:
            if (searcher := self._idle.pop()).process.poll() is None:
                return searcher
            self._discard(searcher)
        self._all.add(searcher := _Searcher())
        return searcher

    def _discard(self, searcher: "_Searcher") -> None:
        self._all.discard(searcher)
        searcher.kill()
        searcher.channel.close()


async def _collect_all(collect: Collect, script: str, stdins: list[bytes]) -> bytes:
    runs = [asyncio.ensure_future(collect(script, stdin)) for stdin in stdins]
    try:
        return b"".join(await asyncio.gather(*runs))
    finally:
        for run in runs:
            run.cancel()


class _Searcher:
    def __init__(self) -> None:
        self.channel, theirs = socket.socketpair()
        self.channel.setblocking(False)
        # Isolated, and away from the project, so that none of the project's files can be imported.
        libraries = [str(Path(__file__).parents[3]), *filter(None, sys.path[1:])]
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-I", "-X", "utf8", "-c", _START, str(os.getpid()), *libraries],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                cwd="/",
                start_new_session=True,
            )

    async def exchange(self, message: Any) -> Any:
        await asyncio.get_running_loop().sock_sendall(self.channel, frame(message))
        return marshal.loads(await self._receive(int.from_bytes(await self._receive(HEADER_BYTES))))

    def kill(self) -> None:
        if self.process.returncode is None:
            with contextlib.suppress(OSError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    async def _receive(self, size: int) -> bytearray:
        data = bytearray(size)
        rest = memoryview(data)
        while rest:
            if not (count := await asyncio.get_running_loop().sock_recv_into(self.channel, rest)):
                raise ToolError("The search failed", "its process ended", "Try again.")
            rest = rest[count:]
        return data
