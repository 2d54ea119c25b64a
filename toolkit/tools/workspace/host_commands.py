"""Shell commands on this machine, each in a process session of its own."""

import asyncio
import contextlib
import os
import shutil
import subprocess
import threading
from collections.abc import Callable
from typing import IO

from toolkit.errors import ToolError
from toolkit.tools.workspace.janitor import Janitor, kill_session

_MOST_AT_ONCE = 32
_PIPE_BYTES = 2**20  # The most that Linux lets a pipe hold, so one read empties it.
_POLL_SECONDS = 1.0


class HostCommands:
    def __init__(self, root: str, janitor: Janitor) -> None:
        self._root = root
        self._turns = asyncio.Semaphore(_MOST_AT_ONCE)
        self._janitor = janitor

    async def run(self, command: str, on_stdout: Callable[[bytes], None], on_stderr: Callable[[bytes], None]) -> int:
        async with self._turns:
            process = self._start(command)
            assert process.stdout and process.stderr
            loop = asyncio.get_running_loop()
            ended: asyncio.Future[None] = loop.create_future()
            pipes = [_Pipe(process.stdout, on_stdout, ended), _Pipe(process.stderr, on_stderr, ended)]

            def finish() -> None:
                # A background job may hold the pipes open for hours, so their end is not waited for.
                for pipe in pipes:
                    pipe.read()
                if not ended.done():
                    ended.set_result(None)
                self._forget_when_gone(process.pid)

            def wait() -> None:
                process.wait()
                with contextlib.suppress(RuntimeError):  # The loop has closed.
                    loop.call_soon_threadsafe(finish)

            threading.Thread(target=wait, daemon=True).start()
            try:
                await ended
            except BaseException:
                kill_session(process.pid)
                raise
            return process.returncode if process.returncode >= 0 else 128 - process.returncode

    def _start(self, command: str) -> "subprocess.Popen[bytes]":
        try:
            self._janitor.start()
            process = subprocess.Popen(
                [shutil.which("bash") or "/bin/sh", "-c", "--", command],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=self._root,
                start_new_session=True,
            )
        except OSError as error:
            raise ToolError("Cannot run the command", str(error)) from None
        self._janitor.leaders.add(process.pid)
        self._janitor.tell()
        return process

    def _forget_when_gone(self, leader: int) -> None:
        """Once its group is empty, the number may be given to a process that is not ours."""
        if leader not in self._janitor.leaders:
            return
        try:
            os.killpg(leader, 0)
        except OSError:
            self._janitor.leaders.remove(leader)
            self._janitor.tell()
        else:
            asyncio.get_running_loop().call_later(_POLL_SECONDS, self._forget_when_gone, leader)


class _Pipe:
    """Hands on a command's output until `ended`, and from then on discards it, so that background jobs never block."""

    def __init__(self, file: IO[bytes], deliver: Callable[[bytes], None], ended: asyncio.Future[None]) -> None:
        self._file, self._deliver, self._ended = file, deliver, ended
        os.set_blocking(file.fileno(), False)
        ended.get_loop().add_reader(file, self.read)

    def read(self) -> None:
        if self._file.closed:
            return
        try:
            data = os.read(self._file.fileno(), _PIPE_BYTES)
        except BlockingIOError:
            return
        if not data:
            self._ended.get_loop().remove_reader(self._file)
            self._file.close()
        elif not self._ended.done():
            try:
                self._deliver(data)
            except Exception as error:
                self._ended.set_exception(error)
