"""The messages between Pi's extension and its bridge: one line of JSON each.

One with `textBytes` is followed by that much UTF-8, its `text`. A file's content is thus neither escaped nor parsed.
"""

import asyncio
import contextlib
import os
from collections.abc import Callable
from typing import Any

from toolkit.codemode.wire import dump_json, load_json

Message = dict[str, Any]
Send = Callable[[Message], None]

_READ_BYTES = 256 * 1024


class MessageReader:
    def __init__(self) -> None:
        self._buffer = bytearray()
        self._searched = 0
        self._awaits_text: Message | None = None

    def feed(self, data: bytes | memoryview) -> list[Message]:
        buffer, messages = self._buffer, []
        buffer += data
        while buffer:
            if message := self._awaits_text:
                end = message["textBytes"]
                if len(buffer) < end:
                    break
                message["text"], self._awaits_text = buffer[:end].decode(), None
            elif end := buffer.find(b"\n", self._searched) + 1:
                message, self._searched = load_json(bytes(buffer[:end])), 0
                self._awaits_text = message if message.get("textBytes") else None
            else:
                self._searched = len(buffer)
                break
            del buffer[:end]
            if not self._awaits_text:
                messages.append(message)
        return messages


async def sender(descriptor: int) -> Send:
    sink, _ = await asyncio.get_running_loop().connect_write_pipe(asyncio.Protocol, os.fdopen(descriptor, "wb"))

    def send(message: Message) -> None:
        if not sink.is_closing():
            sink.write(dump_json(message) + b"\n")

    return send


async def listen(descriptor: int, receive: Send) -> None:
    """Until the input ends, or `receive` raises. A `StreamReader` would cost each nested call a turn of the loop."""
    loop = asyncio.get_running_loop()
    ended, reader, inbox = loop.create_future(), MessageReader(), memoryview(bytearray(_READ_BYTES))

    def read() -> None:
        if ended.done():
            return
        try:
            if not (count := os.readv(descriptor, (inbox,))):
                ended.set_result(None)
            for message in reader.feed(inbox[:count]):
                receive(message)
        except BlockingIOError:
            pass
        except Exception as error:
            ended.set_exception(error)

    os.set_blocking(descriptor, False)
    loop.add_reader(descriptor, read)
    try:
        with contextlib.suppress(ConnectionError):
            await ended
    finally:
        loop.remove_reader(descriptor)
