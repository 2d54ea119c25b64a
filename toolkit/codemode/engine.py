"""The engine that every front end runs: Sessions, their admission and their retained records."""

import asyncio
import dataclasses
import os
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from toolkit.codemode.beacon import Beacon
from toolkit.codemode.compiler import Compiler, source_bytes
from toolkit.codemode.pool import Pool
from toolkit.codemode.result import CodeModeResult, Failure
from toolkit.codemode.session import Session
from toolkit.errors import UsageError
from toolkit.locations import find_project
from toolkit.sandbox.isolation import FALLBACK_NOTICE, provider_for, resolve_isolation
from toolkit.tools.registry import Registry
from toolkit.tools.sleep import sleep_tool
from toolkit.tools.tool import Tool

WORKER = Path(__file__).with_name("worker")
RETAINED_RECORDS = 64
# A caller at the limit waits this long for a one-off Cell that is about to free its place.
_ONE_OFF_GRACE_SECONDS = 2.0
_TOOL_WIND_DOWN_SECONDS = 2.0
_START_ANOTHER = "Run the Cell without a Session ID to start a new one"


class CodeMode:
    """Runs Cells in Sessions that last until the `async with` block ends.

    `tools` are `Tool`s or annotated functions. `isolation` is "docker", "process" or "auto". A Session that is idle for
    `idle_seconds` ends. `notify` gets progress and warnings, which go to stderr by default.
    """

    def __init__(
        self,
        tools: Iterable[Tool | Callable[..., Any]] | Registry = (),
        *,
        isolation: str = "auto",
        max_sessions: int = 8,
        idle_seconds: float = 24 * 3600,
        project: str | os.PathLike[str] | None = None,
        front: str = "python",
        notify: Callable[[str], None] = lambda line: print(f"toolkit: {line}", file=sys.stderr),
    ) -> None:
        if type(max_sessions) is not int or max_sessions < 1:
            raise UsageError(f"Invalid max_sessions {max_sessions!r}", next_step="Give a whole number from 1.")
        self.tools = tools if isinstance(tools, Registry) else _registry_of(tools)
        self.isolation = resolve_isolation(isolation)
        self.max_sessions = max_sessions
        self.idle_seconds = idle_seconds
        self.project = find_project(None if project is None else os.fspath(project))
        self.front = front
        self.beacon = Beacon()
        self.live: dict[str, Session] = {}
        self.retained: dict[str, Session] = {}
        self.fell_back = self.isolation == "process" and "process" not in (isolation, os.getenv("TOOLKIT_ISOLATION"))
        """Whether the subprocess is in use only because no engine was found."""
        self._notify = notify
        self._open = False
        self._winding_down: set[asyncio.Task[None]] = set()

    async def __aenter__(self) -> Self:
        if self.fell_back:
            self._notify(FALLBACK_NOTICE)
        self.beacon.questions["sessions"] = lambda request: self.sessions()
        await self.beacon.open(self.project)
        self.pool = Pool(provider_for(self.isolation, WORKER, self._notify))
        self._compiler = Compiler(self.pool)
        self._expiry = asyncio.create_task(self._expire_idle_sessions())
        self._open = True
        self.pool.fill()
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._open = False
        self._expiry.cancel()
        self.beacon.close()
        for session in list(self.live.values()):
            session.end(Failure("cancellation", "CodeMode was shut down"))
        self._compiler.close()
        # Containers must go even if the caller is being cancelled.
        await asyncio.shield(self._clear_up())

    async def execute(
        self,
        script: str,
        *,
        session_id: str | None = None,
        name: str | None = None,
        timeout_ms: int | None = None,
        wait: bool = True,
        tools: Registry | None = None,
    ) -> CodeModeResult:
        """Runs a Cell: in the Session `session_id`, in the one called `name` (created if need be), or in a new one.

        `tools` binds a new Session to other tools than the engine's. Cancelling the call cancels the Session.
        """
        self._check_call(script, session_id, name, timeout_ms)
        session = self._find(session_id) if session_id is not None else self.named(name) if name else None
        notices: tuple[str, ...] = ()
        if name and session and session.ended:
            notices = (f"Started {name!r} afresh, without its bindings. {session.ended.message}.",)
            session = None
        if session_id is not None and session is None:
            return _unknown(session_id)
        if session and (refusal := _refusal(session, tools)):
            return CodeModeResult.failed(session.id, refusal)
        try:
            source = source_bytes(script)
        except Failure as failure:
            return CodeModeResult.failed(session.id, failure) if session else self._refuse_admission(failure)
        if session:
            session.continued = True
        else:
            while not self._make_room():
                if not (wait and await self._one_off_may_finish()):
                    return self._refuse_admission(self._at_capacity())
            if name and (rival := self.named(name)) and not rival.ended:  # It was created while we waited.
                return await self.execute(script, name=name, timeout_ms=timeout_ms, wait=wait, tools=tools)
            session = self._new_session(name, tools)
            self.live[session.id] = session
        done = session.start_cell(script, source, timeout_ms, wait)
        try:
            result = await done if wait else CodeModeResult("pending", session.id)
        except asyncio.CancelledError:
            if done.cancelled():
                session.end(Failure("cancellation", "The Cell was cancelled, so its Session was destroyed"))
            raise
        return dataclasses.replace(result, notices=notices) if notices else result

    async def result(self, session_id: str) -> CodeModeResult:
        """`pending` while a Cell runs, else the latest result. Reading does not consume it."""
        session = self._find(session_id)
        return session.latest_result() if session else _unknown(session_id)

    async def cancel(self, session_id: str) -> CodeModeResult:
        """Ends the Session and cancels its running tools. `result` then gives the `cancellation` failure."""
        session = self._find(session_id)
        if session is None:
            return _unknown(session_id)
        session.end(Failure("cancellation", "The Session was cancelled"))
        return CodeModeResult("success", session.id)

    def declarations(self) -> str:
        """The TypeScript declarations of the tools that Cells can call."""
        from toolkit.tools.declarations import declarations

        return declarations(self.tools.in_cells.values())

    def sessions(self) -> list[dict[str, Any]]:
        """A summary of each live Session and retained record."""
        everything = [*self.retained.values(), *self.live.values()]
        return [{**session.summary(), "front": self.front, "pid": os.getpid()} for session in everything]

    def named(self, name: str) -> Session | None:
        """The live Session of that name, else the last one that had it."""
        for sessions in (self.live, self.retained):
            for session in reversed(sessions.values()):
                if session.name == name:
                    return session
        return None

    def _find(self, session_id: str) -> Session | None:
        return self.live.get(session_id) or self.retained.get(session_id)

    def _check_call(self, script: object, session_id: object, name: object, timeout_ms: object) -> None:
        if not self._open:
            raise UsageError("CodeMode is not running", next_step="Use it inside `async with CodeMode(...)`.")
        if not isinstance(script, str):
            raise UsageError("The Cell must be a string", f"it is {type(script).__name__}")
        if session_id is not None and name is not None:
            raise UsageError("A Cell takes a Session ID or a name, not both")
        if name is not None and not (isinstance(name, str) and 0 < len(name) <= 100 and name.isprintable()):
            raise UsageError("Invalid Session name", next_step="Use 1 to 100 printable characters.")
        if timeout_ms is not None and not (type(timeout_ms) in (int, float) and 0 < timeout_ms < 2**53):  # type: ignore[operator]
            raise UsageError(f"Invalid timeout {timeout_ms!r}", next_step="Give a positive number of milliseconds.")

    def _new_session(self, name: str | None, tools: Registry | None) -> Session:
        return Session(name, tools or self.tools, self.pool, self._compiler, self._retire)

    def _one_offs(self) -> list[Session]:
        return [session for session in self.live.values() if not session.name and not session.continued]

    def _make_room(self) -> bool:
        while len(self.live) >= self.max_sessions:
            idle = [session for session in self._one_offs() if not session.running]
            if not idle:
                return False
            message = "The Session was reclaimed for a new one, since it was idle, unnamed and never continued"
            min(idle, key=lambda session: session.last_used).end(Failure("capacity", message))
        return self._open

    async def _one_off_may_finish(self) -> bool:
        now = time.time()
        soon = [
            session.task
            for session in self._one_offs()
            if session.task and (cell := session.running) and cell.wait
            if not session.worker or now - session.last_used < _ONE_OFF_GRACE_SECONDS
        ]
        if soon:
            await asyncio.wait(soon, timeout=_ONE_OFF_GRACE_SECONDS / 4, return_when=asyncio.FIRST_COMPLETED)
        return bool(soon)

    def _at_capacity(self) -> Failure:
        message = f"All {self.max_sessions} Sessions are in use. Continue or cancel one, or raise max_sessions"
        return Failure("capacity", message)

    def _refuse_admission(self, failure: Failure) -> CodeModeResult:
        record = self._new_session(None, None)
        record.end(failure)
        return record.latest_result()

    def _retire(self, session: Session) -> None:
        self.live.pop(session.id, None)
        self.retained[session.id] = session
        if len(self.retained) > RETAINED_RECORDS:
            del self.retained[next(iter(self.retained))]
        for task in session.worker.abandoned_calls if session.worker else ():
            self._winding_down.add(task)
            task.add_done_callback(self._winding_down.discard)
        session.worker = None

    async def _expire_idle_sessions(self) -> None:
        while True:
            await asyncio.sleep(min(self.idle_seconds / 4, 5))
            for session in list(self.live.values()):
                if not session.running and time.time() - session.last_used > self.idle_seconds:
                    session.end(Failure("timeout", f"The Session expired after {self.idle_seconds:g} s without use"))

    async def _clear_up(self) -> None:
        await self.pool.aclose()
        if self._winding_down:
            await asyncio.wait(self._winding_down, timeout=_TOOL_WIND_DOWN_SECONDS)


def _registry_of(tools: Iterable[Tool | Callable[..., Any]]) -> Registry:
    made = []
    for tool in tools:
        if not isinstance(tool, Tool):
            from toolkit.tools.function import tool_from_function  # Imports pydantic, which is slow.

            tool = tool_from_function(tool)
        made.append(tool)
    return Registry(made if any(tool.name == sleep_tool.name for tool in made) else [*made, sleep_tool])


def _refusal(session: Session, tools: Registry | None) -> Failure | None:
    if session.ended:
        gone = f"That Session is gone, with its bindings. {session.ended.message}. {_START_ANOTHER}"
        return Failure(session.ended.code, gone)
    if session.running:
        return Failure("busy", "A Cell is still running in that Session. Wait for its result, or cancel it")
    if tools is not None and tools is not session.tools:
        raise UsageError(
            "That Session was started with other tools", next_step="Leave out --stream, or start a new one."
        )
    return None


def _unknown(session_id: str) -> CodeModeResult:
    return CodeModeResult.failed(session_id, Failure("unknown", f"There is no such Session. {_START_ANOTHER}"))
