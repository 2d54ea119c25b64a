import asyncio
import base64
import json
import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import eventually
from tests.workspace.conftest import Tools, make
from toolkit.errors import ToolError
from toolkit.tools.project import ProjectTools
from toolkit.tools.registry import Registry
from toolkit.tools.sleep import sleep_tool
from toolkit.tools.workspace import HostWorkspace, text, workspace_tools


async def refused(call, reason):
    with pytest.raises(ToolError, match=reason):
        await call


async def test_only_reading_is_there_by_default(root):
    make(root, {".env": "secret"})
    async with ProjectTools(str(root)) as project:
        assert list(project.registry.in_cells) == ["read", "ls", "find", "grep", "sleep"]
        await refused(project.registry.call("read", {"path": ".env"}), "closed")
    tools = workspace_tools(HostWorkspace(root))
    assert [(tool.name, tool.annotations) for tool in tools] == [
        (name, {"readOnlyHint": True}) for name in ["read", "ls", "find", "grep"]
    ]
    assert [tool.name for tool in workspace_tools(HostWorkspace(root), ["edit", "secrets"])][4:] == ["edit"]


async def test_read_gives_files_whole_or_says_why_not(tools, root):
    document = json.dumps(list(range(12_000)), indent=1)
    png = b"\x89PNG\r\n\x1a\n\0\0"
    make(root, {"big.json": document, "bom": "\ufeffa\r\nb\r\nc", "empty": "", "i": png, "bin": b"a\0"})
    make(root, {"latin": b"a\n\xe9", "utf16": "a".encode("utf-16"), "huge": ("x" * 99 + "\n") * 90_000})
    assert await tools.read(path="big.json", offset=None) == document
    assert await tools.read(path=str(root / "bom")) == "a\r\nb\r\nc"
    assert await tools.read(path="./bom", offset=2, limit=1) == "b\r\n"
    assert await tools.read(path="empty") == ""
    assert await tools.read(path="i") == {
        "type": "image",
        "data": base64.b64encode(png).decode(),
        "mimeType": "image/png",
    }
    assert await tools.read(path="huge", offset=90_000) == "x" * 99 + "\n"
    for path, reason in {
        "huge": "exceeds 8 MiB.*offset",
        "bin": "binary",
        "latin": "line 2 is not UTF-8",
        "utf16": "UTF-16",
        "missing/file": "no such file",
        "bom/file": "not a directory",
        ".": "is a directory",
        "a\0b": "not a valid path",
        "\ud83d": "not a valid path",
    }.items():
        await refused(tools.read(path=path), reason)


async def test_bad_input_is_named(tools):
    await refused(tools.find(qurey="a"), "find.*qurey")
    await refused(tools.raed(), "Did you mean 'read'")
    await refused(tools.read(path=1), "`path` should be a string")
    await refused(tools.read(path=None), "'path' is missing")
    await refused(tools.read(path="a", offset=0), "`offset` should be an integer from 1")
    await refused(tools.bash(command="a\0"), "NUL")


async def test_any_name_is_only_a_name(tools, root):
    names = sorted(["-rf", "a b", "$(touch x)", "it's", "new\nline", "*", "検索", "back\\slash", "%s", "!", "end\n"])
    for name in names:
        await tools.write(path=f"{name}/{name}", content=f"needle {name}")
        assert await tools.read(path=f"{name}/{name}") == f"needle {name}"
    paths = sorted(f"{name}/{name}" for name in names)
    assert (await tools.ls())["entries"] == [{"name": name, "type": "directory"} for name in names]
    assert await tools.find(pattern="*") == {"paths": paths}
    assert [match["path"] for match in (await tools.grep(pattern="needle"))["matches"]] == paths


async def test_nothing_outside_is_reached(tools, root):
    outside = root.parent / "outside.txt"
    for name, target in {"file": outside, "up": "..", "dangling": "../new.txt", "loop": "loop"}.items():
        (root / name).symlink_to(target)
    for path in ["../outside.txt", str(outside), "file", "up/outside.txt", "dangling", "up/a/b", f"{root}-twin/a"]:
        await refused(tools.read(path=path), "outside the workspace")
        await refused(tools.write(path=path, content="x"), "outside the workspace")
        await refused(tools.edit(path=path, oldText="outside", newText="x"), "outside the workspace")
    for call in [tools.ls(path="up"), tools.find(pattern="*", path="up"), tools.grep(pattern="needle", path="file")]:
        await refused(call, "outside the workspace")
    await refused(tools.read(path="loop"), "loop")
    assert await tools.grep(pattern="needle") == {"matches": []}
    assert await tools.find(pattern="*") == {"paths": ["dangling", "file", "loop", "up"]}
    assert outside.read_text() == "outside needle"
    assert sorted(os.listdir(root.parent)) == [root.name, "outside.txt"]


async def test_symlinks_inside_are_followed_and_kept(tools, root):
    make(root, {"real/a": "one"})
    for name, target in {"folder": root / "real", "file": "real/a", "dangling": "real/b"}.items():
        (root / name).symlink_to(target)
    await tools.edit(path="file", oldText="one", newText="two")
    await tools.write(path="dangling", content="b")
    await tools.write(path="folder/new/c", content="c")
    assert [await tools.read(path=f"folder/{name}") for name in ["a", "b", "new/c"]] == ["two", "b", "c"]
    assert [each["type"] for each in (await tools.ls())["entries"]] == ["symlink"] * 3 + ["directory"]


async def test_a_symlink_swapped_in_after_the_check_leads_nowhere(root):
    class Swapping(HostWorkspace):
        async def _resolve(self, relative):
            resolved = await super()._resolve(relative)
            (root / "real").rename(root / "moved")
            (root / "real").symlink_to("..")
            return resolved

    make(root, {"real/outside.txt": "inside"})
    (root / "link").symlink_to("real")
    await refused(Swapping(root).read("link/outside.txt"), "keep changing")


async def test_secrets_are_closed_by_every_route(workspace, tools, root):
    secrets = [".env", ".env.local", ".envrc", "app/.ENV", ".git/config", "app/.Git/config", ".g\u200cit/config"]
    make(root, dict.fromkeys([*secrets, ".env.example", ".github/ci"], "needle"))
    (root / "link").symlink_to(".env")
    (root / "folder").symlink_to(".git")
    for path in [*secrets, "link", "folder/config", "app/../.env", ".git/.env.example"]:
        await refused(tools.read(path=path), "closed")
        await refused(tools.write(path=path, content="x"), "closed")
        await refused(tools.grep(pattern="needle", path=path), "closed")
    await refused(tools.ls(path="folder"), "closed")
    assert await tools.find(pattern="*") == {"paths": [".env.example", ".github/ci", "folder", "link"]}
    assert [each["path"] for each in (await tools.grep(pattern="needle"))["matches"]] == [".env.example", ".github/ci"]
    opened = Tools(workspace, ["secrets"])
    assert [await opened.read(path=path) for path in ["link", ".git/config"]] == ["needle"] * 2
    assert await opened.find(pattern=".env") == {"paths": [".env"]}


async def test_a_fifo_never_hangs(tools, root):
    for name in ["fifo", ".gitignore", ".git"]:
        os.mkfifo(root / name)
    for call in [tools.read(path="fifo"), tools.write(path="fifo", content="x"), tools.grep(pattern="x", path="fifo")]:
        await refused(call, "regular file")
    await refused(tools.ls(path="fifo"), "not a directory")
    assert await tools.grep(pattern="x") == {"matches": []}
    assert {"name": "fifo", "type": "other"} in (await tools.ls())["entries"]


async def test_line_endings_are_judged_by_the_whole_of_a_large_file(tools, root):
    make(root, {"long line": "x" * 70_000 + "\r\n", "mixed": "x\r\n" * 30_000 + "x\n"})
    for path, expected in {"long line": b"new\r\n", "mixed": b"new\n"}.items():
        await tools.write(path=path, content="new\n")
        assert (root / path).read_bytes() == expected


async def test_changes_are_atomic_and_keep_mode_bom_and_line_endings(tools, root):
    make(root, {"run": "\ufeffa\r\nb\r\n", "mixed": "a\r\nb\nc\r\n"})
    (root / "run").chmod(0o750)
    with open(root / "run", "rb") as reader:
        assert await tools.edit(path="run", oldText="a\nb", newText="x\n$1\\1") == {"replacements": 1}
        assert reader.read() == "\ufeffa\r\nb\r\n".encode()
    assert (root / "run").read_bytes() == "\ufeffx\r\n$1\\1\r\n".encode()
    assert await tools.write(path="run", content="new\n") == {"bytes": 8}
    assert (root / "run").read_bytes() == "\ufeffnew\r\n".encode()
    assert (root / "run").stat().st_mode & 0o777 == 0o750
    await tools.edit(path="mixed", oldText="b", newText="b\nb")
    await refused(tools.edit(path="mixed", oldText="b", newText=""), "2 times")
    await refused(tools.edit(path="mixed", oldText="z", newText=""), "not in it")
    await refused(tools.write(path="mixed", content="\ud83d"), "surrogate")
    assert await tools.edit(path="mixed", oldText="b", newText="B", replaceAll=True) == {"replacements": 2}
    assert (root / "mixed").read_bytes() == b"a\r\nB\nB\nc\r\n"
    assert sorted(os.listdir(root)) == ["mixed", "run"]


def test_a_write_that_is_killed_leaves_the_old_file_and_no_draft(container_id, root):
    make(root, {"a": "old"})
    program = f"""
import asyncio, os, time
from toolkit.sandbox.attach import AttachedStream
from toolkit.tools.workspace import *
os.replace = lambda *args, **options: time.sleep(600)
send = AttachedStream.write
AttachedStream.write = lambda self, data: send(self, data[:50_000])
workspace = ContainerWorkspace({container_id!r}, {str(root)!r}) if {container_id!r} else HostWorkspace({str(root)!r})
asyncio.run(workspace.write("a", b"new" * 50_000))
"""
    with subprocess.Popen([sys.executable, "-c", program]) as engine:
        try:
            eventually(lambda: len(os.listdir(root)) == 2, 60)
        finally:
            engine.kill()
    eventually(lambda: os.listdir(root) == ["a"])
    assert (root / "a").read_text() == "old"


async def test_edits_at_once_all_count(tools, root):
    make(root, {"a": "".join(f"<{n}>" for n in range(10))})
    await asyncio.gather(*(tools.edit(path="a", oldText=f"<{n}>", newText=str(n)) for n in range(10)))
    assert await tools.read(path="a") == "0123456789"


async def test_bytes_go_in_and_out_unchanged(workspace, root):
    for data in [b"", b"-v %s \\0 '", bytes(range(256)) * 117, bytes(range(256)) * 12_000, b""]:
        await workspace.write("a/b", data)
        assert await workspace.read("a/b") == data == (root / "a/b").read_bytes()
    await refused(workspace.write("a", b"touch ran\n" * 50_000), "is a directory")
    assert await workspace.entries() == [("a", "directory")]


@given(st.text("a\n\r\f"), st.integers(1, 6), st.none() | st.integers(1, 6))
def test_line_ranges(content, offset, limit):
    *whole, last = content.split("\n")
    lines = [f"{line}\n" for line in whole] + [last]
    assert text.line_range(content, offset, limit) == "".join(lines[offset - 1 :][:limit])


@given(st.text("ab\n"), st.text("ab\n", min_size=1, max_size=3), st.text("c\n"), st.text("ab\n"))
def test_a_crlf_file_is_edited_like_the_clean_one(before, old, new, after):
    clean = f"{before}{old}{after}\n"
    edited, _ = text.replace(clean.replace("\n", "\r\n"), old, new, True, "a")
    assert edited == clean.replace(old, new).replace("\n", "\r\n")


async def test_sleep():
    registry = Registry([sleep_tool])
    long = asyncio.create_task(registry.call("sleep", {"ms": 1e6}))
    assert (await registry.call("sleep", {"ms": 1})).content == []
    assert long.cancel()
    for ms in [-1, "5", True, float("nan")]:
        await refused(registry.call("sleep", {"ms": ms}), "a number from 0")
