"""The tools of Sessions that are bound to a stream."""

import asyncio
from collections.abc import Callable

from toolkit.errors import ToolkitError
from toolkit.tools.project import ProjectTools
from toolkit.tools.registry import Registry
from toolkit.tools.workspace import Workspace


class StreamTools:
    def __init__(self, tools: ProjectTools) -> None:
        self._tools = tools
        self._workspaces: dict[str, Workspace] = {}
        self._turn = asyncio.Lock()

    async def tools_of(self, slug: str, notify: Callable[[str], None]) -> Registry:
        """Looks the stream up afresh, since it may have been removed, or given another container."""
        from toolkit.streams.join import stream_workspace  # Imports git's wrapper and docker, which are slow.

        loop = asyncio.get_running_loop()

        def report(line: str) -> None:
            loop.call_soon_threadsafe(notify, line)

        async with self._turn:
            joined = await asyncio.to_thread(stream_workspace, self._tools.project, slug, report)
            if slug in self._workspaces and self._workspaces[slug].place != joined.workspace.place:
                await self._release(slug)
            workspace = self._workspaces.setdefault(slug, joined.workspace)
            return self._tools.registry_for(workspace, joined.contained)

    async def tools_or_none_of(self, slug: str, notify: Callable[[str], None]) -> Registry:
        """For a Session that outlives its stream: it keeps its bindings, and has no file tools."""
        try:
            return await self.tools_of(slug, notify)
        except ToolkitError as error:
            notify(f"This Session has no file tools. {error}")
            return self._tools.registry_for(None, contained=False)

    async def aclose(self) -> None:
        for slug in list(self._workspaces):
            await self._release(slug)

    async def _release(self, slug: str) -> None:
        workspace = self._workspaces.pop(slug)
        self._tools.release(workspace)
        await workspace.aclose()
