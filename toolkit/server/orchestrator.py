"""The process that holds the command line's Sessions: one for each user and project. client.py gives its protocol."""

import asyncio
import contextlib
import json
import os
import signal
import time
import traceback
from collections.abc import AsyncIterator
from typing import Any

import filelock

from toolkit.codemode.engine import CodeMode
from toolkit.codemode.session import Session
from toolkit.codemode.wire import dump_json
from toolkit.errors import ToolkitError, UsageError
from toolkit.sandbox.isolation import FALLBACK_NOTICE
from toolkit.server import client
from toolkit.server.commands import STOP_FIRST, Commands, Notify, Request
from toolkit.server.configured import engine_for
from toolkit.tools.project import ProjectTools

# A Cell of 1 MiB, with every character escaped.
_LONGEST_REQUEST = 16 * 1024 * 1024
_PREDECESSOR_SECONDS = 45


async def serve(project: str, log: Notify, *, on_demand: bool, http: str | None = None) -> None:
    """Runs until `toolkit stop` or a signal. Started `on_demand`, it also exits after a while without Sessions."""
    path = client.socket_path(project)
    lock = filelock.FileLock(f"{path}.lock")
    try:
        # On demand, nobody answered on the socket, so whoever holds the lock is on the way out.
        lock.acquire(timeout=_PREDECESSOR_SECONDS if on_demand else 0)
    except filelock.Timeout:
        raise ToolkitError("An orchestrator already runs for this project", next_step=STOP_FIRST) from None
    orchestrator = _Orchestrator(path, log)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, orchestrator.stopping.set)
    try:
        async with ProjectTools(project, notify=log) as tools, orchestrator.serving(tools):
            jobs = [asyncio.create_task(orchestrator.until_done(tools if on_demand else None))]
            if http:
                from toolkit.server.http import serve_http

                jobs.append(asyncio.create_task(serve_http(http, project, tools, log)))
            else:
                log(f"Serving {project}")
            finished, others = await asyncio.wait(jobs, return_when=asyncio.FIRST_COMPLETED)
            for job in others:
                job.cancel()
            await asyncio.gather(*others, return_exceptions=True)
            finished.pop().result()
    finally:
        lock.release()
        await orchestrator.say_goodbye()


class _Orchestrator:
    _engine: CodeMode
    _commands: Commands

    def __init__(self, path: str, log: Notify) -> None:
        self.stopping = asyncio.Event()
        self._stopped = asyncio.Event()
        self._path = path
        self._log = log
        self._installation = client.installation()
        self._connections: set[asyncio.Task[Any]] = set()
        self._listeners: set[Notify] = set()
        self._last_needed = time.monotonic()

    @contextlib.asynccontextmanager
    async def serving(self, tools: ProjectTools) -> AsyncIterator[None]:
        self._engine = engine_for(tools, tools.registry, front="cli", keep_named=True, notify=self._announce)
        self._commands = Commands(self._engine, tools)
        async with contextlib.aclosing(self._commands), self._engine:
            server = await asyncio.start_unix_server(self._serve, self._path, limit=_LONGEST_REQUEST, backlog=512)
            try:
                yield
            finally:
                self.stopping.set()
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(self._path)
                server.close()

    async def until_done(self, idle_settings: ProjectTools | None) -> None:
        # Without its socket, as after a logout, nobody could reach the Sessions again.
        while os.path.exists(self._path):
            if self._engine.live or self._connections:
                self._last_needed = time.monotonic()
            if (
                idle_settings
                and time.monotonic() - self._last_needed > idle_settings.settings.orchestrator_idle_seconds
            ):
                return
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self.stopping.wait(), 1)
                return

    async def say_goodbye(self) -> None:
        self._stopped.set()
        if self._connections:
            await asyncio.wait(self._connections, timeout=2)

    def _announce(self, line: str) -> None:
        self._log(line)
        for notify in self._listeners if line != FALLBACK_NOTICE else ():
            notify(line)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        def send(message: dict[str, Any]) -> None:
            if not writer.is_closing():
                writer.write(dump_json(message) + b"\n")

        def notify(notice: str) -> None:
            send({"notice": notice})

        task = asyncio.current_task()
        assert task
        self._connections.add(task)
        self._listeners.add(notify)
        try:
            request = json.loads(await reader.readline())
            if self.stopping.is_set() and request["command"] != "stop":
                return  # Unacknowledged, so the client takes it to our successor.
            writer.write(b"\n")
            # The client sends nothing more, so this read returns when it has gone, as on Ctrl-C.
            hang_up = asyncio.ensure_future(reader.read(1))
            answering = asyncio.ensure_future(self._answer(request, notify))
            await asyncio.wait([hang_up, answering], return_when=asyncio.FIRST_COMPLETED)
            if not hang_up.cancel():
                hang_up.exception()
            if not answering.cancel():
                send(answering.result())
                await writer.drain()
        except (ValueError, LookupError, TypeError, ConnectionError):
            pass  # Not one of our clients, or one that has left.
        finally:
            self._listeners.discard(notify)
            self._connections.discard(task)
            self._last_needed = time.monotonic()
            writer.close()

    async def _answer(self, request: Request, notify: Notify) -> dict[str, Any]:
        try:
            if request["command"] == "stop":
                count = len(self._engine.live)
                await self._stop(notify)
                return {"answer": count}
            # Results can be fetched and Cells cancelled across an upgrade, so that no work is stranded.
            if request["installation"] != self._installation and request["command"] not in ("result", "cancel"):
                self._refuse_upgrade_with_work()
                await self._stop(notify)
                return {"restart": True}
            return {"answer": await self._commands.by_name[request["command"]](request, notify)}
        except ToolkitError as error:
            return {"error": [error.what, error.why, error.next_step], "usage": isinstance(error, UsageError)}
        except Exception as error:
            self._log(traceback.format_exc())
            return {
                "error": ["The orchestrator failed", repr(error), f"See the log beside {self._path}."],
                "usage": False,
            }

    def _refuse_upgrade_with_work(self) -> None:
        if any(_restart_would_lose(session) for session in self._engine.live.values()):
            why = "a restart would lose a running Cell, an unread result or an unnamed Session"
            raise ToolkitError("The orchestrator belongs to another version of the toolkit", why, STOP_FIRST)

    async def _stop(self, notify: Notify) -> None:
        # First, so that a checkpoint that cannot be written leaves its Session alive.
        try:
            for line in await self._engine.save_named():
                notify(line)
        except ToolkitError as error:
            advice = "The orchestrator is still running. Fix the cause, or cancel that Session first."
            raise ToolkitError(error.what, error.why, advice) from None
        self._listeners.discard(notify)
        self.stopping.set()
        await self._stopped.wait()


def _restart_would_lose(session: Session) -> bool:
    return bool(session.running or session.unread or (session.continued and not session.name))
