"""One Session: its worker, the Cell that is running, and how it ended."""

import asyncio
import time
import uuid
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from toolkit.codemode import hints, notebook, wire
from toolkit.codemode.abridge import abridge
from toolkit.codemode.cell import Cell
from toolkit.codemode.checker import Checker, binding_kinds
from toolkit.codemode.compiler import Compiled, Compiler, needs_spare
from toolkit.codemode.connection import Worker, broken_protocol
from toolkit.codemode.pool import Pool
from toolkit.codemode.result import CodeModeResult, Failure
from toolkit.tools.registry import Registry

T = TypeVar("T")

_KEPT_CELLS = 100
_KEPT_BYTES = 2 * 1024 * 1024
_QUESTION_SECONDS = 120
_INTERRUPT_SECONDS = 5
_INTERRUPTED = "The Cell was interrupted, because CodeMode is shutting down"


@dataclass(slots=True)
class Services:
    """What an engine lends to each of its Sessions."""

    pool: Pool
    compiler: Compiler
    checker: Checker
    on_end: Callable[["Session"], None]
    max_result_bytes: Callable[[], int | None]


class Session:
    def __init__(self, services: Services, tools: Registry, name: str | None = None, stream: str | None = None) -> None:
        self.id = str(uuid.uuid4())
        self.name = name
        self.tools = tools
        self.stream = stream
        self.worker: Worker | None = None
        self.cells: deque[Cell] = deque()
        """The latest Cells, bounded in number and size."""
        self.cell_count = 0
        self.kept_bytes = 0
        self.running: Cell | None = None
        self.ended: Failure | None = None
        self.continued = False
        self.unread = False
        """Whether the latest result is one that nobody has fetched."""
        self.last_used = time.time()
        self.task: asyncio.Task[None] | None = None
        self.snapshot = b""
        """Bindings to load before the first Cell."""
        self.checkpoint_hint = ""
        """How to get back to its checkpoint, if it has one."""
        self.unsaved = False
        """Whether a Cell has run since its last checkpoint."""
        self._services = services
        self._worker_turn = asyncio.Lock()
        self._done: asyncio.Future[CodeModeResult] | None = None

    def start_cell(
        self, script: str, source: bytes, timeout_ms: int | None, wait: bool, check: bool = False
    ) -> asyncio.Future[CodeModeResult]:
        loop = asyncio.get_running_loop()
        self.cell_count += 1
        self.running = Cell(self.cell_count, script, timeout_ms, wait)
        self.cells.append(self.running)
        self.last_used = self.running.started
        self._done = loop.create_future()
        self.task = loop.create_task(self._run(self.running, source, check))
        return self._done

    async def ask(self, question: Callable[[Worker], Awaitable[T]]) -> T:
        """Puts a question to the worker between Cells. A Cell that arrives meanwhile waits for it."""

        async def whole() -> T:
            async with self._worker_turn:
                try:
                    async with asyncio.timeout(_QUESTION_SECONDS):
                        if self.worker:
                            return await question(self.worker)
                except wire.ProtocolError as error:
                    self.end(broken_protocol(error))
                except TimeoutError:
                    self.end(Failure("runtime", "The Session stopped answering"))
            raise self.gone()

        # Left halfway, the worker's answer would be taken for the next request's.
        return await asyncio.shield(whole())

    async def interrupt(self) -> None:
        """Ends the running Cell but not the Session. One that only computes cannot be reached, and runs on."""
        if self.running and self.task and not self.running.interrupted:
            self.running.interrupted = True
            if self.worker:
                self.worker.abandon_cell()
            await asyncio.wait([self.task], timeout=_INTERRUPT_SECONDS)

    def forget_cells(self) -> None:
        self.cells.clear()
        self.kept_bytes = 0

    def latest_result(self) -> CodeModeResult:
        if self.running:
            return CodeModeResult("pending", self.id)
        last = self.cells[-1].result if self.cells else None
        # A Session that was cleared away must not take with it a result that was still to be fetched.
        if self.ended and not (self.unread and self.ended.code in ("capacity", "timeout")):
            same = last and last.error and last.error.message == self.ended.message
            return last if last and same else CodeModeResult.failed(self.id, self.ended)
        if not self.ended:
            self.unread = False
        return last or CodeModeResult("success", self.id)

    def end(self, failure: Failure) -> None:
        """Destroys the heap. The running Cell, if any, fails with `failure`."""
        if self.ended:
            return
        hint = self.checkpoint_hint and f". {self.checkpoint_hint}"
        self.ended = Failure(failure.code, failure.message.removesuffix(".") + hint if hint else failure.message)
        self.last_used = time.time()
        self.snapshot = b""
        if self.worker:
            self.worker.end(failure)
        if self.running and self.task:
            self.task.cancel()
            self._finish(self.running, CodeModeResult.failed(self.id, self.ended, tuple(self.running.console)))
        self._services.on_end(self)

    def gone(self) -> Failure:
        """What to tell someone who tries to use the Session after its end."""
        cause = self.ended or Failure("runtime", "It never started")
        advice = "Run the Cell without a Session ID to start a new one"
        return Failure(cause.code, f"That Session is gone, with its bindings. {cause.message.rstrip('.')}. {advice}")

    def summary(self) -> dict[str, Any]:
        return {
            "sessionId": self.id,
            "name": self.name,
            "stream": self.stream,
            "state": "running" if self.running else "ended" if self.ended else "idle",
            "cause": self.ended.code if self.ended else None,
            "cells": self.cell_count,
            "lastUsed": self.last_used,
        }

    async def _run(self, cell: Cell, source: bytes, check: bool) -> None:
        watchdog = None
        try:
            async with self._worker_turn:
                worker = self.worker or await self._start_worker()
                if check:
                    kinds = await binding_kinds(worker)
                    await self._services.checker.check(source, self.tools, kinds, list(self.cells))
                # The clock starts after these: a cold start, or a queue for the compiler, is not the Cell's doing.
                compiled = await self._services.compiler.compile(source, worker) if needs_spare(source) else None
                if cell.timeout_ms is not None:
                    watchdog = asyncio.get_running_loop().call_later(cell.timeout_ms / 1000, self._time_out, cell)
                self.unsaved = True
                result = await self._evaluate(cell, source, worker, compiled)
        except Failure as failure:
            if not self.worker or self.worker.ended:
                return self.end(failure)
            result = CodeModeResult.failed(self.id, failure, tuple(cell.console))
        except wire.ProtocolError as error:
            return self.end(broken_protocol(error))
        except Exception as error:
            # Whatever went wrong, the caller must get an answer.
            return self.end(Failure("runtime", f"CodeMode failed: {type(error).__name__}: {error}"))
        finally:
            if watchdog:
                watchdog.cancel()
        return self._finish(cell, result)

    async def _start_worker(self) -> Worker:
        self.worker = worker = await self._services.pool.take()
        self.last_used = time.time()
        worker.on_end = self.end
        snapshot, self.snapshot = self.snapshot, b""
        try:
            await notebook.load(worker, snapshot)
        except Failure as failure:
            # Half of the bindings must never be mistaken for all of them, and then saved over the checkpoint.
            self.end(Failure("runtime", failure.message))
            raise
        return worker

    async def _evaluate(
        self, cell: Cell, source: bytes, worker: Worker, compiled: Compiled | None = None, *, thorough: bool = False
    ) -> CodeModeResult:
        compiled = compiled or await self._services.compiler.compile(source, worker, thorough=thorough)
        if cell.interrupted:
            raise Failure("cancellation", _INTERRUPTED)
        kind, payload = await worker.run(compiled.rewritten.code, cell, self.tools)
        value = wire.load_json(payload) if payload else None
        if kind == wire.VALUE:
            cell.result_bytes = len(payload)
            if (limit := self._services.max_result_bytes()) and len(payload) > limit:
                binding = await notebook.keep_last_value(worker)
                value, cell.result_bytes = abridge(value, len(payload), limit, binding), limit
            return CodeModeResult("success", self.id, value, bool(payload), console=tuple(cell.console))
        match value:
            case {"code": "abandoned"} if cell.interrupted:
                raise Failure("cancellation", _INTERRUPTED)
            case {"code": "syntax", "message": str(message)}:
                if thorough:
                    raise Failure("script", message[:2000])
                # Nothing has run. Either Deno can say where the mistake is, or we misread a line break.
                return await self._evaluate(cell, source, worker, thorough=True)
            case {"code": "script" | "serialization" as code, "message": str(text), "line": int(y), "column": int(x)}:
                text = hints.without_internals(text[:20_000])
                advice = hints.advice_for(text, self.tools.in_cells, is_first_cell=cell.ordinal == 1)
                raise Failure(code, text + compiled.place(y, x) + advice)
        raise wire.ProtocolError("a malformed failure")

    def _time_out(self, cell: Cell) -> None:
        self.end(Failure("timeout", f"The Cell ran past its {cell.timeout_ms} ms, so its Session was destroyed"))

    def _finish(self, cell: Cell, result: CodeModeResult) -> None:
        if cell is not self.running:
            return
        cell.result = result
        cell.ended = self.last_used = time.time()
        self.running = None
        self.unread = not cell.wait
        self.kept_bytes += _size(cell)
        while len(self.cells) > 1 and (len(self.cells) > _KEPT_CELLS or self.kept_bytes > _KEPT_BYTES):
            self.kept_bytes -= _size(self.cells.popleft())
        if self._done and not self._done.done():
            self._done.set_result(result)


def _size(cell: Cell) -> int:
    return len(cell.source) + cell.result_bytes + sum(map(len, cell.console))
