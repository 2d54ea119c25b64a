"""The stdin, stdout and stderr of a container or an exec, on the event loop."""

import asyncio
import contextlib
import socket
import ssl
import threading
from collections.abc import Callable
from typing import Any

_HEADER_BYTES = 8
_STDERR = 2
_CHUNK_BYTES = 256 * 1024
_NOT_READY = (BlockingIOError, InterruptedError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class AttachedStream:
    """Owns what docker-py's `attach_socket` or `exec_start(socket=True)` returned. Use it on the loop only.

    Output is handed on as it arrives, in pieces of any size. `on_close` is called exactly once, whichever side
    ends the stream, and never from inside `write` or `close`.
    """

    def __init__(
        self,
        raw_socket: Any,
        on_stdout: Callable[[bytes], None],
        on_stderr: Callable[[bytes], None],
        on_close: Callable[[], None],
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._raw = raw_socket
        self._socket = _selectable(raw_socket)
        self._socket.setblocking(False)
        self._fd = self._socket.fileno()
        self._on_stdout, self._on_stderr, self._on_close = on_stdout, on_stderr, on_close
        self._deliver = on_stdout
        self._partial_header = b""
        self._left_in_frame = 0
        self._received = memoryview(bytearray(_CHUNK_BYTES))
        self._unsent = bytearray()
        self._closed = False
        self._reading = False
        self.resume_reading()

    def write(self, data: bytes) -> None:
        """Sends to stdin without blocking. What the socket does not take now is kept, and dropped on closing."""
        if self._closed:
            return
        if self._unsent:
            self._unsent += data
        elif (sent := self._send(data)) < len(data):
            self._unsent += memoryview(data)[sent:]
            self._loop.add_writer(self._fd, self._flush)

    def write_buffer_size(self) -> int:
        return len(self._unsent)

    def pause_reading(self) -> None:
        """What has already been received, at most 256 KiB, is still delivered."""
        if self._reading:
            self._reading = False
            self._loop.remove_reader(self._fd)

    def resume_reading(self) -> None:
        if not self._reading and not self._closed:
            self._reading = True
            self._loop.add_reader(self._fd, self._read)

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        self.pause_reading()
        self._loop.remove_writer(self._fd)
        self._unsent.clear()
        self._received = memoryview(b"")  # The stream is in a cycle, which Python may not collect for a long time.
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        # The HTTP response and its file object each hold the descriptor open.
        for owner in (getattr(self._raw, "_response", None), self._raw, self._socket):
            if owner is not None:
                with contextlib.suppress(OSError, ValueError, EOFError):
                    owner.close()
        if not self._loop.is_closed():
            self._loop.call_soon(self._on_close)

    def _send(self, data: bytes | bytearray) -> int:
        try:
            return self._socket.send(data)
        except _NOT_READY:
            return 0
        except OSError:
            return len(data)  # The peer is gone. Reading finds that out, after its last output.

    def _flush(self) -> None:
        del self._unsent[: self._send(self._unsent)]
        if not self._unsent:
            self._loop.remove_writer(self._fd)

    def _read(self) -> None:
        # The buffer is larger than a TLS record, so no decrypted bytes stay where the selector cannot see them.
        try:
            end = self._socket.recv_into(self._received)
        except _NOT_READY:
            return
        except OSError:
            end = 0
        if not end:
            self.close()
        data, at = self._received, 0
        while at < end and not self._closed:
            if not self._left_in_frame:
                stop = min(end, at + _HEADER_BYTES - len(self._partial_header))
                header, at = self._partial_header + data[at:stop], stop
                if len(header) < _HEADER_BYTES:
                    self._partial_header = header
                    return
                self._partial_header = b""
                self._deliver = self._on_stderr if header[0] >= _STDERR else self._on_stdout
                self._left_in_frame = int.from_bytes(header[4:])
            if size := min(self._left_in_frame, end - at):
                self._left_in_frame -= size
                self._deliver(data[at : at + size].tobytes())
                at += size


def _selectable(raw: Any) -> socket.socket:
    """Unix and TCP give a file around a socket, TLS the socket itself, and ssh a channel that only blocks."""
    inner = raw._sock if isinstance(raw, socket.SocketIO) else raw  # type: ignore[attr-defined]
    if isinstance(inner, socket.socket) and not hasattr(inner, "proc"):
        return inner
    inner.settimeout(None)  # It still has the timeout of an HTTP request.
    near, far = socket.socketpair()
    receive = inner.proc.stdout.read1 if hasattr(inner, "proc") else inner.recv

    def receive_all() -> None:
        with far:
            _copy(receive, far.sendall)
            with contextlib.suppress(OSError):
                far.shutdown(socket.SHUT_RDWR)

    threading.Thread(target=receive_all, daemon=True).start()
    threading.Thread(target=_copy, args=(far.recv, inner.sendall), daemon=True).start()
    return near


def _copy(receive: Callable[[int], bytes], send: Callable[[bytes], object]) -> None:
    with contextlib.suppress(OSError, ValueError, EOFError):
        while data := receive(_CHUNK_BYTES):
            send(data)
