"""What the orchestrator does for each command that works on Sessions."""

from collections.abc import Awaitable, Callable
from typing import Any

from toolkit.codemode.engine import CodeMode
from toolkit.codemode.result import CodeModeResult
from toolkit.errors import ToolkitError
from toolkit.sandbox.engine import engine_address
from toolkit.sandbox.isolation import FALLBACK_NOTICE, resolve_isolation
from toolkit.server import client
from toolkit.server.beacons import session_id_for
from toolkit.server.configured import apply_settings
from toolkit.server.stream_tools import StreamTools
from toolkit.settings.variables import NOT_SET
from toolkit.tools.project import ProjectTools

Request = dict[str, Any]
Notify = Callable[[str], None]
Command = Callable[[Request, Notify], Awaitable[Any]]
STOP_FIRST = "Run `toolkit stop`, which ends its Sessions, then try again."
_OWN_ENVIRONMENT = "The orchestrator keeps the environment that it started with: set it, then run `toolkit stop`."


class Commands:
    def __init__(self, engine: CodeMode, tools: ProjectTools) -> None:
        self._engine = engine
        self._tools = tools
        self._environment = client.environment()
        self._address = engine_address() if engine.isolation == "docker" else ""
        self._streams = StreamTools(tools)
        self.by_name: dict[str, Command] = {
            "exec": self._exec,
            "check": self._check,
            "restore": self._restore,
            "tool_names": self._tool_names,
            "result": self._on_session(engine.result),
            "cancel": self._on_session(engine.cancel),
            "bindings": self._on_session(engine.bindings),
            "checkpoint": self._on_session(engine.checkpoint),
        }

    async def aclose(self) -> None:
        await self._streams.aclose()

    async def _place(self, request: Request, notify: Notify) -> tuple[dict[str, Any], str | None]:
        """The Session and tools that a request's Cell is for, as arguments to the engine, and its stream."""
        await self._prepare(request, notify, request["script"])
        reference, name, stream = request.get("session"), request.get("name"), request.get("stream")
        session_id = None if reference is None else self._session_id(reference)
        tools = None
        if stream:
            tools = await self._streams.tools_of(stream, notify)
        elif stream := self._stream_of(session_id, name):
            tools = await self._streams.tools_or_none_of(stream, notify)
        return {"session_id": session_id, "name": name, "tools": tools}, stream

    async def _check(self, request: Request, notify: Notify) -> Any:
        place, _ = await self._place(request, notify)
        return _answer(await self._engine.check(request["script"], **place), notify)

    async def _exec(self, request: Request, notify: Notify) -> Any:
        place, stream = await self._place(request, notify)
        result = await self._engine.execute(
            request["script"],
            timeout_ms=request.get("timeoutMs"),
            wait=request.get("wait", True),
            check=request.get("check", False),
            stream=stream,
            **place,
        )
        return _answer(result, notify)

    async def _restore(self, request: Request, notify: Notify) -> Any:
        await self._prepare(request, notify, "")
        checkpoints, reference = self._engine.checkpoints, request["session"]
        stream = checkpoints.describe(checkpoints.find(reference)).stream
        tools = await self._streams.tools_or_none_of(stream, notify) if stream else None
        return _answer(await self._engine.restore(reference, tools=tools), notify)

    async def _tool_names(self, request: Request, notify: Notify) -> Any:
        """Each tool that the Session's next Cell can call, with its parameters."""
        await self._prepare(request, notify, "")
        session = self._engine.live.get(request.get("session") or "")
        tools = (session.tools if session else self._engine.tools).in_cells
        return {name: list(tool.input_schema.get("properties") or ()) for name, tool in tools.items()}

    def _on_session(self, action: Callable[[str], Awaitable[CodeModeResult]]) -> Command:
        async def command(request: Request, notify: Notify) -> Any:
            return _answer(await action(self._session_id(request["session"])), notify)

        return command

    def _stream_of(self, session_id: str | None, name: str | None) -> str | None:
        """The stream that a Session, or the checkpoint that its name will restore, is already bound to."""
        for session in self._engine.live.values():
            if session.id == session_id or (name and session.name == name):
                return session.stream
        saved = self._engine.checkpoints.path_of(None, name) if name else None
        return self._engine.checkpoints.describe(saved).stream if saved and saved.exists() else None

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
            notify(f"{notice}. {_OWN_ENVIRONMENT}" if notice.endswith(NOT_SET) else notice)


def _answer(result: CodeModeResult, notify: Notify) -> dict[str, Any]:
    for notice in result.notices:
        notify(notice)
    return result.to_dict()
