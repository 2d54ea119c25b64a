"""What each workspace tool does. The keyword parameters are the tools' own, so they are spelt as in TypeScript."""

import base64
import contextlib
from collections.abc import Callable
from typing import Any

from toolkit.errors import ToolError
from toolkit.tools.images import image_type
from toolkit.tools.tool import ToolResult
from toolkit.tools.workspace import text
from toolkit.tools.workspace.interface import Workspace
from toolkit.tools.workspace.limits import LARGEST_RESULT_BYTES, require_fit, too_large
from toolkit.tools.workspace.paths import LARGEST_FILE_BYTES

_ALWAYS_FITS_BYTES = LARGEST_RESULT_BYTES // 8  # JSON spells a byte with at most six.
_TAIL_BYTES = 2000
_STYLE_SAMPLE_BYTES = 64 * 1024  # One bare LF in these settles that a replaced file is not CRLF throughout.


class Handlers:
    def __init__(self, workspace: Workspace, secrets: bool) -> None:
        self._workspace, self._secrets = workspace, secrets

    async def read(self, path: str, offset: int = 1, limit: int | None = None) -> ToolResult:
        data = await self._workspace.read(path, secrets=self._secrets)
        if mime_type := image_type(data):
            block = {"type": "image", "data": base64.b64encode(data).decode(), "mimeType": mime_type}
        else:
            block = {"type": "text", "text": text.line_range(text.decode(data, "read", path), offset, limit)}
        if len(data) > _ALWAYS_FITS_BYTES:
            require_fit("read", block)
        return ToolResult([block])

    async def ls(self, path: str = ".") -> ToolResult:
        entries = await self._workspace.entries(path, secrets=self._secrets)
        return _whole("ls", {"entries": [{"name": name, "type": kind} for name, kind in entries]})

    async def find(self, pattern: str, path: str = ".") -> ToolResult:
        return _whole("find", await self._workspace.find(pattern, path, secrets=self._secrets))

    async def grep(self, pattern: str, ignoreCase: bool = False, **options: Any) -> ToolResult:
        found = await self._workspace.grep(pattern, ignore_case=ignoreCase, secrets=self._secrets, **options)
        return _whole("grep", found)

    async def write(self, path: str, content: str) -> ToolResult:
        async with self._workspace.changing:
            old = b""
            with contextlib.suppress(ToolError):  # Writing gives its own reason, if the path is at fault.
                old = await self._workspace.read(path, secrets=self._secrets, first=_STYLE_SAMPLE_BYTES)
                if len(old) >= _STYLE_SAMPLE_BYTES and old.count(b"\n") == old.count(b"\r\n"):
                    old = await self._workspace.read(path, secrets=self._secrets)
            data = text.encode_like(old, content, path)
            await self._workspace.write(path, data, secrets=self._secrets)
        return ToolResult([], {"bytes": len(data)})

    async def edit(self, path: str, oldText: str, newText: str, replaceAll: bool = False) -> ToolResult:
        async with self._workspace.changing:
            old = await self._workspace.read(path, secrets=self._secrets)
            before = text.decode(old, "edit", path)
            most_replaced = before.count(oldText.replace("\r\n", "\n").partition("\n")[0] or "\n") if replaceAll else 1
            if len(old) + most_replaced * (len(newText) - len(oldText)) > LARGEST_FILE_BYTES:
                raise ToolError(f"Cannot edit {path!r}", f"it could grow beyond {LARGEST_FILE_BYTES >> 20} MiB")
            after, count = text.replace(before, oldText, newText, replaceAll, path)
            await self._workspace.write(path, text.encode_like(old, after, path), secrets=self._secrets)
        return ToolResult([], {"replacements": count})

    async def bash(self, command: str, timeoutMs: int | None = None) -> ToolResult:
        stdout, stderr = bytearray(), bytearray()

        def into(output: bytearray) -> Callable[[bytes], None]:
            def keep(data: bytes) -> None:
                output.extend(data)
                if len(stdout) + len(stderr) > LARGEST_RESULT_BYTES:
                    raise too_large("bash")

            return keep

        try:
            timeout = timeoutMs / 1000 if timeoutMs else None
            code = await self._workspace.run(command, into(stdout), into(stderr), timeout=timeout)
        except TimeoutError:
            out, err = (each[-_TAIL_BYTES:].decode(errors="replace") for each in (stdout, stderr))
            why = f"it ran for more than {timeoutMs} ms. Its stdout ended with {out!r}, its stderr with {err!r}"
            raise ToolError("Killed the command", why, "Raise `timeoutMs`, or run it in the background.") from None
        out, err = stdout.decode(errors="replace"), stderr.decode(errors="replace")
        return _whole("bash", {"exitCode": code, "stdout": out, "stderr": err})


def _whole(tool: str, value: dict[str, Any]) -> ToolResult:
    require_fit(tool, value)
    return ToolResult([], value)
