"""The framing of the extension's messages."""

import json

from hypothesis import given
from hypothesis import strategies as st

from toolkit.server.pi_channel import MessageReader


@given(st.lists(st.text("a\n{é😀", max_size=8), max_size=4), st.integers(1, 200))
def test_messages_and_their_texts_survive_any_split(texts, size):
    sent = [{"id": number, "textBytes": len(text.encode())} for number, text in enumerate(texts)]
    data = "".join(f"{json.dumps(message)}\n{text}" for message, text in zip(sent, texts, strict=True)).encode()
    reader = MessageReader()
    got = [message for start in range(0, len(data), size) for message in reader.feed(data[start : start + size])]
    assert [(message["id"], message.get("text", "")) for message in got] == list(enumerate(texts))
