"""The engine that every front end runs."""

import asyncio
import dataclasses
import os
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Self

from toolkit.codemode import arguments, keeper, notebook, records
from toolkit.codemode.beacon import Beacon
from toolkit.codemode.checker import Checker, binding_kinds
from toolkit.codemode.checkpoints import Checkpoint, Checkpoints
from toolkit.codemode.compiler import Compiler, source_bytes
from toolkit.codemode.pool import Pool
from toolkit.codemode.result import CodeModeResult, Failure, shut_down
from toolkit.codemode.session import Services, Session
from toolkit.codemode.sessions import Sessions, idle, unknown
from toolkit.errors import ToolkitError, UsageError
from toolkit.locations import find_project
from toolkit.sandbox.interface import Provider
from toolkit.sandbox.isolation import FALLBACK_NOTICE, provider_for, resolve_isolation
from toolkit.tools.registry import Registry
from toolkit.tools.tool import Tool

WORKER = Path(__file__).with_name("worker")
_TOOL_WIND_DOWN_SECONDS = 2.0


class CodeMode:
    """Runs Cells in Sessions that last until the `async with` block ends.

    `tools` are `Tool`s or annotated functions. `isolation` is "docker", "process" or "auto". A Session that is idle for
    `idle_seconds` ends. A result over `max_result_bytes` is abridged. With `keep_named`, named Sessions are
    checkpointed when the engine or idleness ends them, and restored when their name is next used. `notify` gets
    progress and warnings, which go to stderr by default.
    """

    def __init__(
        self,
        tools: Iterable[Tool | Callable[..., Any]] | Registry = (),
        *,
        isolation: str = "auto",
        max_sessions: int = 8,
        idle_seconds: float = 24 * 3600,
        max_result_bytes: int | None = None,
        keep_named: bool = False,
        project: str | os.PathLike[str] | None = None,
        front: str = "python",
        checkpoint_scope: str = "",
        notify: Callable[[str], None] = lambda line: print(f"toolkit: {line}", file=sys.stderr),
    ) -> None:
        arguments.check_limits(max_sessions, idle_seconds, max_result_bytes)
        self.tools = tools if isinstance(tools, Registry) else arguments.registry_of(tools)
        self.isolation = resolve_isolation(isolation)
        self.fell_back = self.isolation == "process" and "process" not in (isolation, os.getenv("TOOLKIT_ISOLATION"))
        """Whether the subprocess is in use only because no engine was found."""
        self.max_sessions = max_sessions
        self.idle_seconds = idle_seconds
        self.max_result_bytes = max_result_bytes
        self.project = find_project(None if project is None else os.fspath(project))
        self.front = front
        self.beacon = Beacon()
        self.checkpoints = Checkpoints(self.project, checkpoint_scope)
        self._keeper = keeper.Keeper(self.checkpoints, front)
        self._keep_named = keep_named
        self._sessions = Sessions()
        self.live, self.retained = self._sessions.live, self._sessions.retained
        self._notify = notify
        self._open = False

    async def __aenter__(self) -> Self:
        if self.fell_back:
            self._notify(FALLBACK_NOTICE)
        self.beacon.questions["sessions"] = lambda request: self.sessions()
        self.beacon.questions |= records.questions(self.live, self.retained, self.front)
        await self.beacon.open(self.project)
        self.pool = self.new_pool(provider := provider_for(self.isolation, WORKER, self._notify))
        checker = Checker(provider, compiler := Compiler(self.pool))
        self._services = Services(self.pool, compiler, checker, self._sessions.retire, lambda: self.max_result_bytes)
        self._expiry = asyncio.create_task(self._expire_idle_sessions())
        self._open = True
        self.pool.fill()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._open = False
        self._expiry.cancel()
        self.beacon.close()
        # Containers must go even if the caller is being cancelled.
        await asyncio.shield(self._shut_down())

    def new_pool(self, provider: Provider) -> Pool:
        """A front end that knows the pace of its Cells may refill the pool its own way."""
        return Pool(provider)

    async def execute(
        self,
        script: str,
        *,
        session_id: str | None = None,
        name: str | None = None,
        timeout_ms: int | None = None,
        wait: bool = True,
        check: bool = False,
        tools: Registry | None = None,
        stream: str | None = None,
    ) -> CodeModeResult:
        """Runs a Cell: in the Session `session_id`, in the one called `name` (created if need be), or in a new one.

        `tools` binds the Session to other tools than the engine's, such as those of `stream`. Cancelling the call
        cancels the Session. With `check`, a Cell that has type errors fails without running.
        """
        self._check_open()
        arguments.check_cell(script, session_id, name, timeout_ms)
        notices: tuple[str, ...] = ()
        session = None
        try:
            session = self._sessions.find(session_id) if session_id is not None else None
            source = source_bytes(script)
            if session_id is None:
                session, notices = await self._session_for(name, wait, tools, stream)
            session = idle(session, stream)
        except Failure as failure:
            return self._refuse(failure, session.id if session else session_id)
        session.tools = tools or session.tools
        session.continued = session.continued or bool(session.cells)
        result = await _outcome(session, session.start_cell(script, source, timeout_ms, wait, check), wait)
        return dataclasses.replace(result, notices=notices) if notices else result

    async def check(
        self, script: str, *, session_id: str | None = None, name: str | None = None, tools: Registry | None = None
    ) -> CodeModeResult:
        """Type-checks a Cell as `execute` would, but runs nothing, and starts or changes no Session."""
        self._check_open()
        arguments.check_cell(script, session_id, name, None)
        session = self._sessions.live_named(name) if name else self._sessions.find(session_id or "")
        session_id = session.id if session else session_id
        saved = await self._keeper.read_named(name) if name and self._keep_named and not session else None
        kinds = dict.fromkeys(saved[0].kept if saved else (), "let")
        try:
            kinds = kinds if session_id is None else await idle(session).ask(binding_kinds)
            tools, cells = (tools or session.tools, list(session.cells)) if session else (tools or self.tools, [])
            await self._services.checker.check(source_bytes(script), tools, kinds, cells)
        except Failure as failure:
            return CodeModeResult.failed(session_id or "", failure)
        return CodeModeResult("success", session_id or "")

    async def result(self, session_id: str) -> CodeModeResult:
        """`pending` while a Cell runs, else the latest result. Reading does not consume it."""
        session = self._sessions.find(session_id)
        return session.latest_result() if session else CodeModeResult.failed(session_id, unknown())

    async def cancel(self, session_id: str) -> CodeModeResult:
        """Ends the Session and cancels its running tools. `result` then gives the `cancellation` failure."""
        session = self._sessions.find(session_id)
        if session is None:
            return CodeModeResult.failed(session_id, unknown())
        session.end(Failure("cancellation", "The Session was cancelled"))
        return CodeModeResult("success", session.id)

    async def bindings(self, session_id: str) -> CodeModeResult:
        """Its `data` lists each binding's `name`, `kind`, `shape` and rough size in `bytes`. No guest code runs."""
        try:
            found = await idle(self._sessions.find(session_id)).ask(notebook.list_bindings)
        except Failure as failure:
            return CodeModeResult.failed(session_id, failure)
        return CodeModeResult("success", session_id, found, True)

    async def keep_result(self, session_id: str) -> str | None:
        """For a front end that cannot pass the latest result on: puts it in a binding, and gives the binding's name."""
        try:
            return await idle(self._sessions.find(session_id)).ask(notebook.keep_last_value)
        except Failure:
            return None

    async def checkpoint(self, session_id: str) -> CodeModeResult:
        """Stores the bindings that are plain data. Its `data` names those `kept`, and those `skipped` with why."""
        try:
            checkpoint = await self._keeper.save(idle(self._sessions.find(session_id)))
        except Failure as failure:
            return CodeModeResult.failed(session_id, failure)
        return _about(session_id, "Saved", checkpoint)

    async def restore(self, reference: str, *, tools: Registry | None = None, exact: bool = False) -> CodeModeResult:
        """Starts a Session from the checkpoint of a Session ID or, unless `exact`, of a prefix or a name.

        No Cell is replayed. The Session takes the checkpoint's name, unless a live one has it.
        """
        self._check_open()
        checkpoint, snapshot = await self._keeper.read(self.checkpoints.find(reference, exact=exact))
        try:
            await self._make_room(wait=True)
        except Failure as failure:
            return self._refuse(failure, None)
        name = None if checkpoint.name and self._sessions.live_named(checkpoint.name) else checkpoint.name
        session = self._admit(name, tools, checkpoint.stream)
        self._keeper.prime(session, checkpoint, snapshot)
        result = await _outcome(session, session.start_cell("// restored from a checkpoint", b"", None, True), True)
        return result if result.error else _about(session.id, "Restored", checkpoint)

    async def save_named(self) -> list[str]:
        """Interrupts the Cells of named Sessions, and checkpoints them. Gives lines that say what was kept."""
        return await self._keeper.save_before_the_end([each for each in self.live.values() if each.name])

    def declarations(self) -> str:
        """The TypeScript declarations of the tools that Cells can call."""
        from toolkit.tools.declarations import declarations

        return declarations(self.tools.in_cells.values())

    def sessions(self) -> list[dict[str, Any]]:
        """A summary of each live Session and retained record."""
        everything = [*self.retained.values(), *self.live.values()]
        return [{**session.summary(), "front": self.front, "pid": os.getpid()} for session in everything]

    async def _session_for(
        self, name: str | None, wait: bool, tools: Registry | None, stream: str | None
    ) -> tuple[Session, tuple[str, ...]]:
        if name and (session := self._sessions.live_named(name)):
            return session, ()
        saved = await self._keeper.read_named(name) if name and self._keep_named else None
        await self._make_room(wait)
        if name and (session := self._sessions.live_named(name)):  # Another caller created it while we waited.
            return session, ()
        former = self._sessions.named(name) if name else None
        session = self._admit(name, tools, stream)
        if saved:
            self._keeper.prime(session, *saved)
            return session, keeper.report("Restored", saved[0])
        if former and former.ended:
            return session, (f"Started {name!r} afresh, without its bindings. {former.ended.message}.",)
        return session, ()

    async def _make_room(self, wait: bool) -> None:
        await self._sessions.make_room(self.max_sessions, wait=wait)
        if not self._open:
            raise shut_down()

    def _admit(self, name: str | None, tools: Registry | None, stream: str | None) -> Session:
        session = Session(self._services, tools or self.tools, name, stream)
        self.live[session.id] = session
        return session

    def _refuse(self, failure: Failure, session_id: str | None) -> CodeModeResult:
        """A refusal that concerns no Session gets a record of its own, which can be polled like any other."""
        if session_id is not None:
            return CodeModeResult.failed(session_id, failure)
        record = Session(self._services, self.tools)
        record.end(failure)
        return record.latest_result()

    def _check_open(self) -> None:
        if not self._open:
            raise UsageError("CodeMode is not running", next_step="Use it inside `async with CodeMode(...)`.")

    async def _expire_idle_sessions(self) -> None:
        def is_overdue(session: Session) -> bool:
            return not session.running and time.time() - session.last_used > self.idle_seconds

        while True:
            await asyncio.sleep(min(self.idle_seconds / 4, 5))
            for session in filter(is_overdue, list(self.live.values())):
                try:
                    if self._keep_named and session.name and not session.ended and self._keeper.is_due(session):
                        await self._keeper.save(session)
                except (ToolkitError, Failure, OSError) as error:
                    session.last_used = time.time()
                    self._notify(f"Kept the idle Session {session.name!r}, as it could not be checkpointed: {error}")
                if is_overdue(session):
                    session.end(Failure("timeout", f"The Session expired after {self.idle_seconds:g} s without use"))

    async def _shut_down(self) -> None:
        try:
            for line in await self.save_named() if self._keep_named else ():
                self._notify(line)
        finally:
            for session in list(self.live.values()):
                session.end(shut_down())
            self._services.compiler.close()
            await self._services.checker.aclose()
            await self.pool.aclose()
            if self._sessions.abandoned_calls:
                await asyncio.wait(self._sessions.abandoned_calls, timeout=_TOOL_WIND_DOWN_SECONDS)


async def _outcome(session: Session, done: asyncio.Future[CodeModeResult], wait: bool) -> CodeModeResult:
    try:
        return await done if wait else CodeModeResult("pending", session.id)
    except asyncio.CancelledError:
        if done.cancelled():
            session.end(Failure("cancellation", "The Cell was cancelled, so its Session was destroyed"))
        raise


def _about(session_id: str, verb: str, checkpoint: Checkpoint) -> CodeModeResult:
    data = {"kept": checkpoint.kept, "skipped": checkpoint.skipped, "bytes": checkpoint.size}
    return CodeModeResult("success", session_id, data, True, notices=keeper.report(verb, checkpoint))
