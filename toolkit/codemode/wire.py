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
TOOLS, STRIP, RUN, REPLY_TEXT, REPLY_JSON, REPLY_ERROR, QUERY, REPLY_TEXT_AS_DATA = range(1, 9)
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
        self._pieces: list[bytes] = []
        self._missing = 0

    def feed(self, data: bytes) -> list[tuple[int, bytes]]:
        if self._pieces:
            self._pieces.append(data)
            self._missing -= len(data)
            if self._missing > 0:
                return []
            data = b"".join(self._pieces)
            self._pieces.clear()
        frames = []
        start, size = 0, len(data)
        while start < size:
            end = start + _HEADER_BYTES
            if end <= size:
                length, kind, _ = _HEADER.unpack_from(data, start)
                if length > MAX_FRAME_BYTES:
                    raise ProtocolError(f"a frame of {length} bytes")
                end += length
            if end > size:
                self._pieces.append(data[start:])
                self._missing = end - size
                break
            frames.append((kind, data[start + _HEADER_BYTES : end]))
            start = end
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
