"""Workers started ahead of need. They have run no guest code, and are not Sessions."""

import asyncio
import contextlib
from collections import deque

from toolkit.codemode import wire
from toolkit.codemode.cell import Cell
from toolkit.codemode.connection import Worker
from toolkit.codemode.result import Failure, shut_down
from toolkit.codemode.rewrite import rewrite
from toolkit.codemode.syntax import parse
from toolkit.errors import SandboxError, ToolkitError
from toolkit.sandbox.interface import Provider
from toolkit.tools.registry import Registry

WARM_WORKERS = 2
# Starting a replacement takes CPU from the Cell that has just taken a worker, and most Cells are done by then.
_REFILL_DELAY_SECONDS = 0.02
# Has V8 compile the paths that every Cell takes. It declares nothing.
_WARM_UP = b"try { await tools.warmUp({a: [1]}) } catch {} ({a: [1, 'b']})"


class Pool:
    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self._ready: deque[Worker] = deque()
        self._starting: set[asyncio.Task[None]] = set()
        self._waiting: deque[asyncio.Future[Worker]] = deque()
        self._refill: asyncio.TimerHandle | None = None
        self._closed = False

    @property
    def is_full(self) -> bool:
        return len(self._ready) >= WARM_WORKERS

    def fill(self) -> None:
        self._refill = None
        self._start_up_to(WARM_WORKERS + len(self._waiting))

    async def take(self) -> Worker:
        """A worker of the caller's own. Raises the `runtime` failure that kept one from starting."""
        loop = asyncio.get_running_loop()
        if self._ready:
            worker = self._ready.popleft()
        else:
            turn: asyncio.Future[Worker] = loop.create_future()
            self._waiting.append(turn)
            self._start_up_to(len(self._waiting))
            try:
                worker = await turn
            except asyncio.CancelledError:
                if turn in self._waiting:
                    self._waiting.remove(turn)
                elif not turn.cancelled() and not turn.exception():
                    self._offer(turn.result())
                raise
        worker.on_end = lambda failure: None
        self._refill = self._refill or loop.call_later(_REFILL_DELAY_SECONDS, self.fill)
        return worker

    async def aclose(self) -> None:
        self._closed = True
        if self._refill:
            self._refill.cancel()
        for worker in list(self._ready):
            worker.end(shut_down())
        for task in self._starting:
            task.cancel()
        await asyncio.gather(*self._starting, return_exceptions=True)
        await self._provider.aclose()

    def _start_up_to(self, count: int) -> None:
        for _ in range(0 if self._closed else count - len(self._ready) - len(self._starting)):
            self._starting.add(asyncio.create_task(self._start_one()))

    async def _start_one(self) -> None:
        try:
            self._offer(await self._warm_worker())
        except Exception as error:  # Of any kind, or the Cell that is next in line would wait for ever.
            # With nobody waiting the cause is dropped: the next Session will meet it, or find it gone.
            if turn := self._next_in_line():
                why = str(error) if isinstance(error, ToolkitError) else f"The worker did not start: {error!r}"
                turn.set_exception(error if isinstance(error, Failure) else Failure("runtime", why))
        finally:
            self._starting.discard(asyncio.current_task())

    async def _warm_worker(self) -> Worker:
        try:
            worker = await Worker.start(self._provider)
        except SandboxError:
            if not self._provider.try_another_channel():
                raise
            worker = await Worker.start(self._provider)
        try:
            await worker.ask(wire.STRIP, b"let a: number")
            await worker.run(rewrite(_WARM_UP, parse(_WARM_UP)).code, Cell(0, "", None, True), Registry())
        except BaseException:
            worker.end(shut_down())
            raise
        return worker

    def _offer(self, worker: Worker) -> None:
        if self._closed:
            worker.end(shut_down())
        elif turn := self._next_in_line():
            turn.set_result(worker)
        elif self.is_full:  # Whoever it was started for has given up.
            worker.end(shut_down())
        else:
            self._ready.append(worker)
            worker.on_end = lambda failure: self._forget(worker)

    def _next_in_line(self) -> asyncio.Future[Worker] | None:
        while self._waiting:
            if not (turn := self._waiting.popleft()).done():
                return turn
        return None

    def _forget(self, worker: Worker) -> None:
        with contextlib.suppress(ValueError):
            self._ready.remove(worker)
