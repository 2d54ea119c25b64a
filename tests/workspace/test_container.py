import asyncio
import socket
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.tools.helpers import until
from tests.workspace.conftest import Tools, make, start_container
from toolkit.errors import ToolError
from toolkit.sandbox.attach import AttachedStream
from toolkit.sandbox.container_shell import MarkedOutput
from toolkit.tools.workspace import ContainerWorkspace
from toolkit.tools.workspace.container_files import parse_listings


async def test_another_user_a_restart_and_a_stop(docker_client, base_image, root, monkeypatch):
    make(root, {"open": "needle", "shut": "needle", "private/a": "needle"})
    root.chmod(0o777)
    (root / "shut").chmod(0o600)
    (root / "private").chmod(0o700)
    container = start_container(docker_client, base_image, root, user="65533")
    workspace = ContainerWorkspace(container.id, root)
    tools = Tools(workspace)
    try:
        found = await tools.grep(pattern="needle")
        assert ([each["path"] for each in found["matches"]], found["skipped"]) == (["open"], ["private", "shut"])
        for call in [tools.read(path="shut"), tools.read(path="private/a"), tools.write(path="open", content="x")]:
            with pytest.raises(ToolError, match="permission denied"):
                await call
        container.restart(timeout=0)  # It blocks the loop, so the next call is handed a dead shell.
        assert await tools.read(path="open") == "needle"
        with monkeypatch.context() as patch:
            send = AttachedStream.write
            patch.setattr(AttachedStream, "write", lambda self, data: send(self, data[:50_000]))
            writing = asyncio.create_task(workspace.write("new", b"new" * 50_000))
            await until(lambda: [draft for draft in root.glob(".toolkit-*") if draft.stat().st_size])
        container.restart(timeout=0)
        with pytest.raises(ToolError, match="has stopped"):
            await writing
        assert [each["name"] for each in (await tools.ls())["entries"]] == ["open", "private", "shut"]
        started = asyncio.Event()
        running = asyncio.create_task(workspace.run("echo; sleep 1000", lambda data: started.set(), print))
        await started.wait()
        container.stop(timeout=0)
        with pytest.raises(ToolError, match="has stopped"):
            await running
        with pytest.raises(ToolError, match="not running"):
            await tools.read(path="open")
    finally:
        await workspace.aclose()
        container.remove(force=True)
        (root / "private").chmod(0o755)


def test_a_listing_names_only_what_is_in_the_folders_asked_for():
    skipped = []
    output = b"f./a/ok\0d./a/..\0f./b/other\0f./a/../../etc/passwd\0x./b\0?./a/odd\0d./a/\0\0"
    listings = parse_listings(output, ["a"], skipped)
    assert (listings, skipped) == ({"a": {"file": ["ok"], "directory": [], "symlink": [], "other": []}}, [])


@given(st.text("\x1ema-"), st.integers(1, 9))
def test_the_mark_is_found_however_output_is_split(content, size):
    data, pieces = content.encode() + b"\x1emark0071", []
    output = MarkedOutput(b"\x1emark", pieces.append)
    for at in range(0, len(data), size):
        output.feed(data[at : at + size])
    assert (b"".join(pieces), output.after) == (content.encode(), b"0071")


@pytest.mark.parametrize("blocking_channel", [False, True])
async def test_an_attached_stream_splits_frames_and_buffers_writes(blocking_channel):
    ours, theirs = socket.socketpair()
    theirs.setblocking(False)
    channel = SimpleNamespace(recv=ours.recv, sendall=ours.sendall, settimeout=ours.settimeout, close=ours.close)
    loop, stdout, stderr, closed = asyncio.get_running_loop(), [], [], asyncio.Event()
    stream = AttachedStream(channel if blocking_channel else ours, stdout.append, stderr.append, closed.set)
    sent, received = bytes(range(256)) * 20_000, bytearray()
    stream.write(sent)
    assert stream.write_buffer_size() > 0
    while len(received) < len(sent):
        received += await loop.sock_recv(theirs, 2**20)
    assert (received, stream.write_buffer_size()) == (sent, 0)
    for kind, payload in [(1, b"out"), (1, b""), (2, b"err"), (1, b"put")]:
        for byte in bytes([kind, 0, 0, 0]) + len(payload).to_bytes(4) + payload:
            await loop.sock_sendall(theirs, bytes([byte]))
            await asyncio.sleep(0)
    theirs.close()
    await closed.wait()
    assert (b"".join(stdout), b"".join(stderr)) == (b"output", b"err")
