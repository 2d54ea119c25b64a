"""Frames and JSON between the host and a worker, as docs/protocol.md describes them."""

import json
import struct
from typing import Any

import orjson

PROTOCOL_VERSION = 1
MAX_MESSAGE_BYTES = 8 * 1024 * 1024
# A call wraps its input in an id and a tool name.
MAX_FRAME_BYTES = MAX_MESSAGE_BYTES + 8 * 1024

# To the worker.
TOOLS, STRIP, RUN, REPLY_TEXT, REPLY_JSON, REPLY_ERROR, QUERY, REPLY_TEXT_AS_DATA, ABANDON = range(1, 10)
# From the worker.
READY, ANSWER, CALLS, CONSOLE, VALUE, FAILURE = range(1, 7)

_HEADER = struct.Struct("<IBI")
_HEADER_BYTES = _HEADER.size


class ProtocolError(Exception):
    """The worker sent what an honest one never does."""


def header(kind: int, number: int, payload: bytes) -> bytes:
    return _HEADER.pack(len(payload), kind, number)


def frame(kind: int, number: int, payload: bytes) -> bytes:
    return header(kind, number, payload) + payload


class FrameReader:
    """Splits a byte stream into (kind, payload), refusing an oversized frame at its header."""

    def __init__(self) -> None:
        self._partial_header = b""
        self._kind = self._missing = 0
        self._pieces: list[bytes] = []

    def feed(self, data: bytes) -> list[tuple[int, bytes]]:
        data, self._partial_header = self._partial_header + data, b""
        frames = []
        at, size = 0, len(data)
        while at < size:
            if not self._missing:
                if size - at < _HEADER_BYTES:
                    self._partial_header = data[at:]
                    break
                self._missing, self._kind, _ = _HEADER.unpack_from(data, at)
                if self._missing > MAX_FRAME_BYTES:
                    raise ProtocolError(f"a frame of {self._missing} bytes")
                at += _HEADER_BYTES
            # Only the payload's own bytes are gathered, so that a large one is copied once.
            self._pieces.append(piece := data[at : at + self._missing])
            at += len(piece)
            self._missing -= len(piece)
            if not self._missing:
                frames.append((self._kind, b"".join(self._pieces)))
                self._pieces.clear()
        return frames


def load_json(payload: bytes) -> Any:
    try:
        return orjson.loads(payload)
    except orjson.JSONDecodeError:
        # JavaScript strings may hold half a surrogate pair, which only the standard library keeps.
        try:
            return json.loads(payload.decode(), parse_constant=_refuse, parse_float=_finite)
        except (ValueError, RecursionError) as error:
            raise ProtocolError("invalid JSON") from error


def dump_json(value: Any) -> bytes:
    """For values that came from JSON."""
    try:
        return orjson.dumps(value)
    except TypeError:
        return json.dumps(value, separators=(",", ":")).encode()


def _refuse(text: str) -> float:
    raise ValueError(text)


def _finite(text: str) -> float:
    number = float(text)
    return number if number - number == 0 else _refuse(text)
