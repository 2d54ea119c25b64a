"""Runs the tool calls of one Cell, and sends each reply as soon as it is ready."""

import asyncio
import contextvars
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from toolkit.codemode import wire
from toolkit.codemode.cell import MAX_RECORDED_CALLS, CallRecord, Cell
from toolkit.codemode.replies import encode_result
from toolkit.codemode.result import Failure
from toolkit.errors import ToolError, ToolkitError
from toolkit.sandbox.interface import Sandbox
from toolkit.tools.registry import Registry

# An honest worker queues its calls to stay within these.
MAX_CALLS_IN_FLIGHT = 4096
MAX_INPUT_BYTES_IN_FLIGHT = 64 * 1024 * 1024

_MAX_UNREAD_REPLY_BYTES = 16 * 1024 * 1024
_FLUSH_BYTES = 16 * 1024
_TURN_SECONDS = 0.001
# Another Session's Cell needs about ten turns of the loop, and waits for all that starts in each.
_MOST_STARTS_A_TURN = 16
_LONGEST_ERROR = 100_000


class Calls:
    """A task for each call would cost more than most calls do. Instead a runner takes calls from a queue until one
    makes it wait, and a spare runner, scheduled beforehand, carries on from there."""

    def __init__(
        self,
        registry: Registry,
        cell: Cell,
        sandbox: Sandbox,
        end_session: Callable[[Failure], None],
        before_reply: Callable[[], None],
    ) -> None:
        self.in_flight = 0
        self._registry = registry
        self._cell = cell
        self._sandbox = sandbox
        self._channel = sandbox.channel
        self._end_session = end_session
        self._before_reply = before_reply
        self._loop = asyncio.get_running_loop()
        # Calls arrive in a callback whose context variables are those of whoever caused the worker to be started.
        self._context = contextvars.copy_context()
        self._queue: deque[tuple[int, str, dict[str, Any], int]] = deque()
        self._input_bytes = 0
        self._runners: set[asyncio.Task[None]] = set()
        self._spares = 0
        self._replies: list[bytes] = []
        self._reply_bytes = 0
        self._cancelled = False
        self._polling = False

    def submit(self, payload: bytes) -> None:
        if self._cancelled:
            return
        batch = wire.load_json(payload)
        if type(batch) is not list or not batch:
            raise wire.ProtocolError("a malformed batch of calls")
        share = len(payload) // len(batch)
        self.in_flight += len(batch)
        self._input_bytes += share * len(batch)
        if self.in_flight > MAX_CALLS_IN_FLIGHT or self._input_bytes > MAX_INPUT_BYTES_IN_FLIGHT:
            raise wire.ProtocolError("too many calls in flight")
        for call in batch:
            match call:
                case [int(number), str(name), arguments] if 0 <= number < 2**32:
                    self._queue.append((number, name, arguments, share))
                case _:
                    raise wire.ProtocolError("a malformed call")
        if not self._polling:
            self._add_spares()

    def cancel(self) -> set[asyncio.Task[None]]:
        """Cancels the running tools and drops their late results. Gives the tasks that are still winding down."""
        self._cancelled = True
        self._queue.clear()
        self.in_flight = 0
        for record in self._cell.calls:
            if record.outcome == "running":
                record.outcome, record.seconds = "cancelled", time.monotonic() - record.started
        for runner in self._runners:
            runner.cancel()
        return self._runners

    def _add_spares(self) -> None:
        # As many again as are busy, so that calls that all wait start in few turns of the loop.
        busy = len(self._runners) - self._spares
        for _ in range(min(len(self._queue), busy or 1, _MOST_STARTS_A_TURN) - self._spares):
            self._spares += 1
            self._runners.add(self._loop.create_task(self._run(), context=self._context.copy()))

    async def _run(self) -> None:
        self._spares -= 1
        queue, cell, turn_ends = self._queue, self._cell, time.monotonic() + _TURN_SECONDS
        try:
            while queue:
                if self._channel.write_buffer_size() > _MAX_UNREAD_REPLY_BYTES:
                    await asyncio.sleep(0.002)
                    continue
                number, name, arguments, input_bytes = queue.popleft()
                if queue and not self._spares:
                    self._add_spares()
                cell.call_count += 1
                record = CallRecord(name[:200]) if cell.call_count <= MAX_RECORDED_CALLS else None
                if record:
                    cell.calls.append(record)
                taken = cell.call_count
                kind, payload = await self._call(name, arguments)
                if self._cancelled:
                    return
                cell.failed_call_count += kind == wire.REPLY_ERROR
                if record:
                    record.outcome = "failed" if kind == wire.REPLY_ERROR else "completed"
                    record.seconds = time.monotonic() - record.started
                self.in_flight -= 1
                self._input_bytes -= input_bytes
                self._reply(kind, number, payload)
                if self._spares and cell.call_count > taken:
                    return  # Others have carried on meanwhile, as many as a turn allows.
                if not self.in_flight:
                    # A Cell that calls in sequence sends its next call at once, and this runner takes it.
                    self._polling = True
                    self._sandbox.poll()
                    self._polling = False
                if queue and time.monotonic() > turn_ends:
                    await asyncio.sleep(0)  # Other Sessions get their turn.
                    turn_ends = time.monotonic() + _TURN_SECONDS
        finally:
            self._runners.discard(asyncio.current_task(self._loop))

    async def _call(self, name: str, arguments: Any) -> tuple[int, bytes]:
        try:
            if type(arguments) is not dict:
                raise ToolError(f"{name} takes one object of named parameters")
            result = await self._registry.call(name, arguments)
            if result.terminate:
                said = " ".join(str(block["text"]) for block in result.content if "text" in block)[:1000]
                self._end_session(Failure("termination", f"The tool {name} ended the Session{said and ': '}{said}"))
            return encode_result(name, result)
        except ToolkitError as error:
            message = str(error)
        except asyncio.CancelledError:
            runner = asyncio.current_task()
            if runner and runner.cancelling():
                raise
            message = f"{name} was cancelled"
        except (Exception, SystemExit) as error:
            message = f"{name} failed: {type(error).__name__}: {error}"
        return wire.REPLY_ERROR, message[:_LONGEST_ERROR].encode(errors="replace")

    def _reply(self, kind: int, number: int, payload: bytes) -> None:
        if len(payload) > _FLUSH_BYTES:
            self._replies.append(wire.header(kind, number, payload))
            self._flush()
            self._channel.write(payload)  # By itself, which saves copying it.
            return
        frame = wire.frame(kind, number, payload)
        # While other calls are under way, replies that are ready in the same turn share one write.
        self._replies.append(frame)
        self._reply_bytes += len(frame)
        if not self.in_flight or self._reply_bytes > _FLUSH_BYTES:
            self._flush()
        elif len(self._replies) == 1:
            self._loop.call_soon(self._flush)

    def _flush(self) -> None:
        if self._replies and not self._cancelled:
            self._before_reply()
            self._channel.write(b"".join(self._replies))
        self._replies.clear()
        self._reply_bytes = 0
