"""A channel of two FIFOs, which costs a fraction of the engine's attach stream for each round trip."""

import asyncio
import contextlib
import fcntl
import os
import shutil
import tempfile
import time
from collections import deque

from toolkit.sandbox.interface import OnData

# Four times the default. Larger pipes would soon reach the per-user total, beyond which Linux shrinks all new ones.
_PIPE_BYTES = 256 * 1024
_POLL_SECONDS = 100e-6
_MOST_POLLS_SKIPPED = 64


class FifoChannel:
    def __init__(self, parent: str, on_data: OnData) -> None:
        self._loop = asyncio.get_running_loop()
        self._on_data = on_data
        self._unsent: deque[memoryview] = deque()
        self._unsent_bytes = 0
        self._closed = False
        self._polls_to_skip = self._poll_penalty = 0
        self._inbox = memoryview(bytearray(_PIPE_BYTES))
        # Open to the container's user. The private parent keeps this machine's other users out.
        self.folder = tempfile.mkdtemp(dir=parent)
        os.chmod(self.folder, 0o755)
        self._to_worker = self._open("in")
        self._from_worker = self._open("out")
        self._loop.add_reader(self._from_worker, self._read)

    def write(self, data: bytes) -> None:
        if self._closed:
            return
        sent = 0
        if not self._unsent:
            try:
                sent = os.write(self._to_worker, data)
            except BlockingIOError:
                sent = 0
            if sent == len(data):
                return
            self._loop.add_writer(self._to_worker, self._write_more)
        self._unsent.append(memoryview(data)[sent:])
        self._unsent_bytes += len(data) - sent

    def write_buffer_size(self) -> int:
        return self._unsent_bytes

    def poll(self) -> None:
        """Spins briefly for the worker's next frame. Each miss, as on a busy machine, doubles the polls skipped."""
        if self._polls_to_skip or self._unsent or self._closed:
            self._polls_to_skip = max(0, self._polls_to_skip - 1)
            return
        deadline = time.perf_counter() + _POLL_SECONDS
        while not self._read():
            if time.perf_counter() > deadline:
                self._polls_to_skip = self._poll_penalty
                self._poll_penalty = min(self._poll_penalty * 2 + 1, _MOST_POLLS_SKIPPED)
                return
        self._poll_penalty = 0

    def unlink(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        self._loop.remove_reader(self._from_worker)
        self._loop.remove_writer(self._to_worker)
        os.close(self._from_worker)
        os.close(self._to_worker)
        self._unsent.clear()
        self._unsent_bytes = 0
        self._inbox = memoryview(b"")  # The channel is in a cycle, which Python may not collect for a long time.
        self.unlink()

    def _open(self, name: str) -> int:
        path = os.path.join(self.folder, name)
        os.mkfifo(path)
        os.chmod(path, 0o666)
        # Read-write, so that opening never waits. The worker's exit is learnt from its sandbox, not from here.
        descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK)
        with contextlib.suppress(AttributeError, OSError):  # Only Linux can resize a pipe.
            fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        return descriptor

    def _read(self) -> bool:
        try:
            count = os.readv(self._from_worker, (self._inbox,))
        except BlockingIOError:
            return False
        self._on_data(bytes(self._inbox[:count]))
        return True

    def _write_more(self) -> None:
        with contextlib.suppress(BlockingIOError):
            while self._unsent:
                sent = os.write(self._to_worker, self._unsent[0])
                self._unsent_bytes -= sent
                if rest := self._unsent.popleft()[sent:]:
                    self._unsent.appendleft(rest)
            self._loop.remove_writer(self._to_worker)
