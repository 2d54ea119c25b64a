"""What the orchestrator does for each command that works on Sessions."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from toolkit.codemode.engine import CodeMode
from toolkit.errors import ToolkitError
from toolkit.sandbox.engine import engine_address
from toolkit.sandbox.isolation import FALLBACK_NOTICE, resolve_isolation
from toolkit.server import client
from toolkit.server.beacons import session_id_for
from toolkit.server.configured import apply_settings
from toolkit.tools.project import ProjectTools
from toolkit.tools.registry import Registry
from toolkit.tools.workspace import Workspace

Request = dict[str, Any]
Notify = Callable[[str], None]
STOP_FIRST = "Run `toolkit stop`, which ends its Sessions, then try again."


class Commands:
    def __init__(self, engine: CodeMode, tools: ProjectTools) -> None:
        self._engine = engine
        self._tools = tools
        self._environment = client.environment()
        self._address = engine_address() if engine.isolation == "docker" else ""
        self._streams: dict[str, tuple[Workspace, Registry]] = {}
        self._joining = asyncio.Lock()
        self.by_name: dict[str, Callable[[Request, Notify], Awaitable[Any]]] = {
            "exec": self._exec,
            "result": self._result,
            "cancel": self._cancel,
        }

    async def aclose(self) -> None:
        for workspace, _ in self._streams.values():
            await workspace.aclose()

    async def _exec(self, request: Request, notify: Notify) -> Any:
        await self._prepare(request, notify, request["script"])
        reference = request.get("session")
        result = await self._engine.execute(
            request["script"],
            session_id=None if reference is None else self._session_id(reference),
            name=request.get("name"),
            timeout_ms=request.get("timeoutMs"),
            wait=request.get("wait", True),
            tools=await self._stream_tools(request["stream"]) if request.get("stream") else None,
        )
        for notice in result.notices:
            notify(notice)
        return result.to_dict()

    async def _result(self, request: Request, notify: Notify) -> Any:
        return (await self._engine.result(self._session_id(request["session"]))).to_dict()

    async def _cancel(self, request: Request, notify: Notify) -> Any:
        return (await self._engine.cancel(self._session_id(request["session"]))).to_dict()

    def _session_id(self, reference: str) -> str:
        return reference if reference in self._engine.live else session_id_for(reference, self._engine.sessions())

    async def _prepare(self, request: Request, notify: Notify, script: str) -> None:
        """Before anything that may start a Session: refuses to run it elsewhere than the command asks."""
        for name, theirs in request["environment"].items():
            if name != "TOOLKIT_ISOLATION" and theirs != self._environment.get(name):
                raise ToolkitError(f"The orchestrator was started with another {name}", next_step=STOP_FIRST)
        await self._tools.refresh(script)
        asked = request["environment"]["TOOLKIT_ISOLATION"]
        if not asked and self._environment["TOOLKIT_ISOLATION"]:
            raise ToolkitError("The orchestrator was started with TOOLKIT_ISOLATION set", next_step=STOP_FIRST)
        wanted = resolve_isolation(asked or self._tools.settings.isolation, from_environment=False)
        if wanted != self._engine.isolation:
            why = f"the orchestrator runs with {self._engine.isolation!r}"
            raise ToolkitError(f"Cannot use the isolation {wanted!r}", why, STOP_FIRST)
        if self._address and self._address != engine_address():
            raise ToolkitError("The orchestrator was started with another Docker context", next_step=STOP_FIRST)
        apply_settings(self._engine, self._tools.settings)
        for notice in [FALLBACK_NOTICE] * self._engine.fell_back + self._tools.notices:
            notify(notice)

    async def _stream_tools(self, slug: str) -> Registry:
        from toolkit.streams.join import stream_workspace

        async with self._joining:
            if slug not in self._streams:
                joined = await asyncio.to_thread(stream_workspace, self._tools.project, slug)
                self._streams[slug] = joined.workspace, self._tools.registry_for(joined.workspace, joined.contained)
            return self._streams[slug][1]
