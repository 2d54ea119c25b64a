"""One Session: its worker, the Cell that is running, and how it ended."""

import asyncio
import time
import uuid
from collections import deque
from collections.abc import Callable
from typing import Any

from toolkit.codemode import hints, wire
from toolkit.codemode.cell import Cell
from toolkit.codemode.compiler import Compiler
from toolkit.codemode.connection import Worker, broken_protocol
from toolkit.codemode.pool import Pool
from toolkit.codemode.result import CodeModeResult, Failure
from toolkit.tools.registry import Registry

_KEPT_CELLS = 100
_KEPT_BYTES = 2 * 1024 * 1024


class Session:
    def __init__(
        self, name: str | None, tools: Registry, pool: Pool, compiler: Compiler, on_end: Callable[["Session"], None]
    ) -> None:
        self.id = str(uuid.uuid4())
        self.name = name
        self.tools = tools
        self.worker: Worker | None = None
        self.cells: deque[Cell] = deque()
        """The latest Cells, bounded in number and size."""
        self.running: Cell | None = None
        self.ended: Failure | None = None
        self.continued = False
        self.unread = False
        """Whether the latest result is one that nobody has fetched."""
        self.last_used = time.time()
        self.task: asyncio.Task[None] | None = None
        self._pool = pool
        self._compiler = compiler
        self._on_end = on_end
        self._kept_bytes = 0
        self._done: asyncio.Future[CodeModeResult] | None = None

    def start_cell(
        self, script: str, source: bytes, timeout_ms: int | None, wait: bool
    ) -> asyncio.Future[CodeModeResult]:
        loop = asyncio.get_running_loop()
        self.running = Cell(self.cells[-1].ordinal + 1 if self.cells else 1, script, timeout_ms, wait)
        self.cells.append(self.running)
        self.last_used = self.running.started
        self._done = loop.create_future()
        self.task = loop.create_task(self._run(self.running, source))
        return self._done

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
        self.ended = failure
        self.last_used = time.time()
        if self.worker:
            self.worker.end(failure)
        if self.running and self.task:
            self.task.cancel()
            self._finish(self.running, CodeModeResult.failed(self.id, failure, tuple(self.running.console)))
        self._on_end(self)

    def summary(self) -> dict[str, Any]:
        return {
            "sessionId": self.id,
            "name": self.name,
            "state": "running" if self.running else "ended" if self.ended else "idle",
            "cause": self.ended.code if self.ended else None,
            "cells": self.cells[-1].ordinal if self.cells else 0,
            "lastUsed": self.last_used,
        }

    async def _run(self, cell: Cell, source: bytes) -> None:
        watchdog = None
        try:
            worker = self.worker or await self._take_worker()
            # The clock starts here: a cold start is not the Cell's doing.
            if cell.timeout_ms is not None:
                watchdog = asyncio.get_running_loop().call_later(cell.timeout_ms / 1000, self._time_out, cell)
            result = await self._evaluate(cell, source, worker)
        except Failure as failure:
            if failure.code not in ("script", "serialization"):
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

    async def _take_worker(self) -> Worker:
        self.worker = await self._pool.take()
        self.last_used = time.time()
        self.worker.on_end = self.end
        return self.worker

    async def _evaluate(self, cell: Cell, source: bytes, worker: Worker) -> CodeModeResult:
        compiled = await self._compiler.compile(source, worker)
        kind, payload = await worker.run(compiled.rewritten.code, cell, self.tools)
        value = wire.load_json(payload) if payload else None
        if kind == wire.VALUE:
            cell.result_bytes = len(payload)
            return CodeModeResult("success", self.id, value, bool(payload), console=tuple(cell.console))
        match value:
            case {"code": "syntax", "message": str(message)}:
                raise await self._compiler.explain(source, worker, message[:2000])
            case {
                "code": "script" | "serialization" as code,
                "message": str(message),
                "line": int(line),
                "column": int(column),
            }:
                message = hints.without_internals(message[:20_000])
                raise Failure(code, message + compiled.place(line, column) + hints.advice_for(message))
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
        self._kept_bytes += _size(cell)
        while len(self.cells) > 1 and (len(self.cells) > _KEPT_CELLS or self._kept_bytes > _KEPT_BYTES):
            self._kept_bytes -= _size(self.cells.popleft())
        if self._done and not self._done.done():
            self._done.set_result(result)


def _size(cell: Cell) -> int:
    return len(cell.source) + cell.result_bytes + sum(map(len, cell.console))
