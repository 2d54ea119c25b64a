"""Where a contained role's file and shell tools act: in the container, and on the stream's few documents."""

import asyncio
import posixpath
import tempfile
from pathlib import Path
from typing import Any

from toolkit.agents.launch import Launch
from toolkit.agents.listings import listing
from toolkit.errors import ToolError, ToolkitError
from toolkit.streams import files
from toolkit.streams.container import ContainerRunner
from toolkit.streams.journal import Journal
from toolkit.tools.workspace import ContainerWorkspace, HostWorkspace, Workspace, workspace_tools

_INSTRUCTIONS = ("AGENTS.override.md", "AGENTS.md", "CLAUDE.md")


class Router:
    def __init__(self, launch: Launch) -> None:
        self._launch, self._stream = launch, launch.stream()
        self._documents = HostWorkspace(str(self._stream.documents))
        self._container: ContainerWorkspace | None = None
        self._container_id = ""
        self._checked = False
        self._connecting = asyncio.Lock()

    async def container(self) -> Workspace:
        async with self._connecting:
            if not self._checked:
                found = await asyncio.to_thread(ContainerRunner(self._launch.stream(), lambda _: None).start)
                if found != self._container_id:
                    if self._container:
                        await self._container.aclose()
                    self._container, self._container_id = ContainerWorkspace(found, self._launch.worktree), found
                self._checked = True
        assert self._container
        return self._container

    def recheck(self) -> None:
        """Has the next call start the container, or find the one that replaced it."""
        self._checked = False

    async def read(self, path: str) -> bytes:
        # A container holds no secret but those that `workspace.copy` put there for it.
        return await (await self._for(path)).read(path, secrets=True)

    async def write(self, path: str, data: bytes) -> None:
        workspace = await self._for(path)
        if workspace is self._documents:
            self._require_writable(Path(posixpath.normpath(path)), data)
        await workspace.write(path, data, secrets=True)

    async def search(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """The result of Pi's `grep`, `find` or `ls`."""
        limit = arguments.pop("limit", None)
        path = arguments["path"] = posixpath.join(
            self._launch.worktree, (arguments.get("path") or ".").removeprefix("@")
        )
        tools = {each.name: each for each in workspace_tools(await self._for(path), ["secrets"])}
        found = (await tools[tool].invoke(arguments)).structured_content
        return {"content": [{"type": "text", "text": listing(found, limit)}], "structuredContent": found}

    async def context(self) -> dict[str, Any]:
        """What the system prompt needs, since Pi itself may not look into the worktree."""
        self.recheck()
        workspace, instructions = await self.container(), []
        for name in _INSTRUCTIONS:
            try:
                text = files.decode(await workspace.read(name), name)
            except ToolkitError:
                continue
            instructions = [{"path": f"{self._launch.worktree}/{name}", "content": text}]
            break
        changeable = "; write and edit can change planner.md and change.md" if self._launch.role == "planner" else ""
        note = (
            f"Your tools act in this stream's container. Its documents, in {self._stream.documents}, are outside: "
            f"bash does not see them, but read, ls, find and grep do{changeable}. Outside the working directory, "
            "only bash reaches the container's files."
        )
        return {"instructions": instructions, "note": note}

    async def aclose(self) -> None:
        await self._documents.aclose()
        if self._container:
            await self._container.aclose()

    async def _for(self, path: str) -> Workspace:
        if Path(posixpath.normpath(path)).is_relative_to(self._stream.documents):
            return self._documents
        return await self.container()

    def _require_writable(self, path: Path, data: bytes) -> None:
        what, stream = f"Cannot write {path}", self._stream
        if self._launch.role != "planner":
            raise ToolError(what, "the stream's documents are read-only for the implementer")
        if path not in (stream.journal_path, stream.proposal_path):
            raise ToolError(what, "approved changes are read-only", "Of the documents, write planner.md or change.md.")
        files.decode(data, path)
        if len(data) > files.LARGEST_DOCUMENT:
            raise ToolError(what, f"it would be larger than {files.LARGEST_DOCUMENT >> 20} MiB")
        if path == stream.journal_path and _verdicts(Journal(path)) != _verdicts(_draft(data)):
            why = "that would add, change or drop the record of an approval, a landing or an abandonment"
            raise ToolError(what, why, "Keep those lines as they are, and add your notes in your own words.")


def _draft(data: bytes) -> Journal:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "planner.md")
        path.write_bytes(data)
        return Journal(path)


def _verdicts(journal: Journal) -> object:
    return journal.approvals, journal.endings, journal.landed_commits
