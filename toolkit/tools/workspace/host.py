"""The workspace on this machine."""

import asyncio
import errno
import os

from toolkit.tools.workspace import host_files
from toolkit.tools.workspace.host_commands import HostCommands
from toolkit.tools.workspace.interface import Output, Workspace
from toolkit.tools.workspace.janitor import Janitor
from toolkit.tools.workspace.paths import Kind, Listing

# Handing work to a thread costs more than moving this much through the page cache.
_ON_THE_LOOP_BYTES = 2 * 2**20


class HostWorkspace(Workspace):
    def __init__(self, root: str | os.PathLike[str]) -> None:
        super().__init__(os.path.realpath(root))
        self._roots = (self.root, os.path.abspath(root))
        self._janitor = Janitor()
        self._commands = HostCommands(self.root, self._janitor)

    async def aclose(self) -> None:
        await super().aclose()
        self._janitor.close()

    async def _resolve(self, relative: str) -> tuple[str, str]:
        return self.root, os.path.realpath(os.path.join(self.root, relative))

    async def _read(self, relative: str, first: int) -> bytes:
        try:
            return host_files.read(self.root, relative, _ON_THE_LOOP_BYTES, first)
        except OSError as error:
            if error.errno != errno.EFBIG:
                raise
        return await asyncio.to_thread(host_files.read, self.root, relative)

    async def _write(self, relative: str, data: bytes, draft: str) -> None:
        draft_path = os.path.join(self.root, os.path.dirname(relative), draft)
        self._janitor.start()
        self._janitor.drafts.add(draft_path)
        try:
            self._janitor.tell()
            if len(data) <= _ON_THE_LOOP_BYTES:
                host_files.write(self.root, relative, data, draft)
            else:
                await asyncio.to_thread(host_files.write, self.root, relative, data, draft)
        finally:
            self._janitor.drafts.remove(draft_path)

    async def _kind(self, relative: str) -> Kind:
        return host_files.kind(self.root, relative)

    async def _entries(self, relative: str) -> Listing:
        return await asyncio.to_thread(host_files.entries, self.root, relative)

    async def _run(self, command: str, on_stdout: Output, on_stderr: Output) -> int:
        return await self._commands.run(command, on_stdout, on_stderr)
