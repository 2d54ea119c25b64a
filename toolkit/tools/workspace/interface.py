"""A folder with files and a shell, wherever it is."""

import asyncio
import errno
import os
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from toolkit.errors import ToolError
from toolkit.tools.workspace.paths import Kind, Listing, SymlinkOnPath, confine, printable, refusal
from toolkit.tools.workspace.search_pool import Collect, SearchPool

_T = TypeVar("_T")
Output = Callable[[bytes], None]

_LONGEST_COMMAND_BYTES = 120_000  # Linux allows one argument 128 KiB.


class Workspace(ABC):
    """Paths are relative to `root`, or absolute inside it. `secrets` opens `.git` and `.env*`.

    Every failure is a `ToolError`, and every call can be cancelled. A back end supplies the underscored methods:
    they get confined paths, follow no symlink, and raise `OSError`.
    """

    def __init__(self, root: str, collect: Collect | None = None) -> None:
        self.root = root
        self.place = root
        """Equal for two workspaces that act in the same place."""
        self.changing = asyncio.Lock()
        """Held from reading a file to writing it back, so that edits made at once all count."""
        self._roots: tuple[str, ...] = (root,)
        self._searches = SearchPool(root, collect)

    async def read(self, path: str, *, secrets: bool = False, first: int = 0) -> bytes:
        """The whole file, or only its `first` bytes."""
        return await self._at("read", path, secrets, lambda relative: self._read(relative, first))

    async def write(self, path: str, data: bytes, *, secrets: bool = False) -> None:
        """Replaces the file in one step, keeping its mode, or makes it and its folders."""
        draft = f".toolkit-{os.urandom(8).hex()}"
        writing = asyncio.create_task(self._at("write", path, secrets, lambda place: self._write(place, data, draft)))
        try:
            await asyncio.shield(writing)
        except asyncio.CancelledError:
            await asyncio.wait([writing])  # A cancelled write must not land on top of a later one.
            raise

    async def entries(self, path: str = ".", *, secrets: bool = False) -> list[tuple[str, Kind]]:
        """Everything in a folder, sorted by name."""
        found = await self._at("list", path, secrets, self._entries)
        return sorted((printable(name), kind) for kind, names in found.items() for name in names)

    async def find(self, pattern: str, path: str = ".", *, secrets: bool = False) -> dict[str, Any]:
        """`{paths, skipped?}`: the files that match a glob and are not ignored."""
        return await self._search("find", path, secrets, {"glob": pattern})

    async def grep(
        self,
        pattern: str,
        path: str = ".",
        *,
        glob: str = "",
        ignore_case: bool = False,
        literal: bool = False,
        context: int = 0,
        secrets: bool = False,
    ) -> dict[str, Any]:
        """`{matches: [{path, line, text, before?, after?}], skipped?}`, from text files that are not ignored."""
        query = {"pattern": pattern, "glob": glob, "ignore_case": ignore_case, "literal": literal, "context": context}
        return await self._search("grep", path, secrets, query)

    async def run(self, command: str, on_stdout: Output, on_stderr: Output, *, timeout: float | None = None) -> int:
        """Runs a command in the root with bash (else sh) and no stdin, and gives its exit code.

        Its processes are killed on cancellation, when a callback raises, and after `timeout` seconds, which raises
        `TimeoutError`. What it leaves in the background runs until the workspace closes.
        """
        try:
            encoded = command.encode()
        except UnicodeError:
            raise ToolError("Cannot run the command", "it is not valid Unicode") from None
        if b"\0" in encoded or len(encoded) > _LONGEST_COMMAND_BYTES:
            why = f"it holds a NUL character or is longer than {_LONGEST_COMMAND_BYTES} bytes"
            raise ToolError("Cannot run the command", why, "Write its data to a file first.")
        async with asyncio.timeout(timeout):
            return await self._run(command, on_stdout, on_stderr)

    async def aclose(self) -> None:
        """Ends every process that the workspace started."""
        self._searches.close()

    async def _search(self, job: str, path: str, secrets: bool, query: dict[str, Any]) -> dict[str, Any]:
        async def search(start: str) -> dict[str, Any]:
            kind = await self._kind(start)
            if kind == "other":
                raise OSError(errno.ENXIO, "it is neither a folder nor a regular file")
            return await self._searches.ask(job, start=start, is_file=kind == "file", secrets=secrets, **query)

        return await self._at("search", path, secrets, search)

    async def _at(self, verb: str, path: str, secrets: bool, act: Callable[[str], Awaitable[_T]]) -> _T:
        try:
            relative = confine(path, self._roots, secrets)
            try:
                return await act(relative)
            except SymlinkOnPath:
                real_root, real_path = await self._resolve(relative)
            return await act(confine(real_path, (real_root,), secrets))
        except (OSError, UnicodeError) as error:
            raise refusal(verb, path, error) from None

    @abstractmethod
    async def _resolve(self, relative: str) -> tuple[str, str]:
        """The root and the path, both absolute and free of symlinks. The path need not exist."""

    @abstractmethod
    async def _read(self, relative: str, first: int) -> bytes: ...

    @abstractmethod
    async def _write(self, relative: str, data: bytes, draft: str) -> None:
        """Writes a file named `draft` beside it, and renames that. No draft outlasts a failure or a killed engine."""

    @abstractmethod
    async def _kind(self, relative: str) -> Kind: ...

    @abstractmethod
    async def _entries(self, relative: str) -> Listing: ...

    @abstractmethod
    async def _run(self, command: str, on_stdout: Output, on_stderr: Output) -> int: ...
