"""The host's end of one worker. It trusts nothing that arrives."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any

from toolkit.codemode import wire
from toolkit.codemode.calls import Calls
from toolkit.codemode.cell import Cell
from toolkit.codemode.result import Failure
from toolkit.errors import SandboxError
from toolkit.sandbox.interface import Provider, Sandbox
from toolkit.sandbox.launch import DENO_VERSION
from toolkit.tools.registry import Registry
from toolkit.tools.tool import Tool

_START_SECONDS = 60
# Beyond what an honest worker's own limits allow.
_MAX_CONSOLE_LINES = 1001
_MAX_CONSOLE_BYTES = 512 * 1024


class Worker:
    """Has at most one request outstanding. Once `ended`, every request raises that failure."""

    sandbox: Sandbox

    def __init__(self, checker: bool) -> None:
        self._title = "checker" if checker else "Session"
        self.ended: Failure | None = None
        self.on_end: Callable[[Failure], None] = lambda failure: None
        self.abandoned_calls: set[asyncio.Task[None]] = set()
        self._loop = asyncio.get_running_loop()
        self._reader = wire.FrameReader()
        self._reply: asyncio.Future[tuple[int, bytes]] = self._loop.create_future()
        self._expected: tuple[int, ...] = (wire.READY,)
        self._running: tuple[Cell, Calls] | None = None
        self._console_bytes = 0
        self._known_tools: Mapping[str, Tool] | None = None

    @classmethod
    async def start(cls, provider: Provider, *, checker: bool = False) -> "Worker":
        """With `checker` it runs worker/check.ts, which keeps the permissions that starting `deno check` takes."""
        worker = cls(checker)
        worker.sandbox = await provider.start(worker._receive, worker._exited, checker=checker)
        try:
            async with asyncio.timeout(_START_SECONDS):
                _, greeting = await worker._next_reply()
            if not checker:
                _verify(wire.load_json(greeting))
            worker.sandbox.connected()
            return worker
        except BaseException as error:
            worker.end(Failure("runtime", "The worker did not start"))
            if isinstance(error, Failure | TimeoutError | wire.ProtocolError):
                why = error.message if isinstance(error, Failure) else str(error) or "it did not answer"
                raise SandboxError("The worker did not start", why, "Run `toolkit doctor`.") from None
            raise

    async def ask(self, kind: int, payload: bytes, number: int = 0) -> Any:
        """Sends a request that runs no Cell, and gives its JSON answer."""
        self._request((wire.ANSWER,), wire.frame(kind, number, payload))
        return wire.load_json((await self._next_reply())[1])

    async def run(self, code: bytes, cell: Cell, registry: Registry) -> tuple[int, bytes]:
        """Runs a rewritten Cell, serving its calls, and gives its VALUE or FAILURE frame."""
        calls = Calls(registry, cell, self.sandbox, self.end, lambda: self._update_tools(registry))
        self._running, self._console_bytes = (cell, calls), 0
        try:
            self._update_tools(registry)
            self._request((wire.VALUE, wire.FAILURE), wire.frame(wire.RUN, cell.ordinal, code))
            return await self._next_reply()
        finally:
            self._running = None

    def abandon_cell(self) -> None:
        """Cancels the running tools, and has the Cell fail where it next waits for one. The bindings stay."""
        if self._running and self._expected:
            self.abandoned_calls = self._running[1].cancel()
            self.sandbox.channel.write(wire.frame(wire.ABANDON, 0, b""))

    def end(self, failure: Failure) -> None:
        if self.ended:
            return
        self.ended = failure
        if self._running:
            self.abandoned_calls = self._running[1].cancel()
        if hasattr(self, "sandbox"):  # It can speak or die before `start` has handed it over.
            self.sandbox.kill()
        if not self._reply.done():
            self._reply.set_result((0, b""))
        # Let go of, since a dead worker awaits the cycle collector, and would keep its Session's Cells until then.
        on_end, self.on_end = self.on_end, lambda failure: None
        on_end(failure)

    def _request(self, expected: tuple[int, ...], frame: bytes) -> None:
        if not self.ended:
            self._reply, self._expected = self._loop.create_future(), expected
            self.sandbox.channel.write(frame)

    async def _next_reply(self) -> tuple[int, bytes]:
        reply = await self._reply
        if self.ended:
            self.sandbox.kill()
            raise Failure(self.ended.code, self.ended.message)
        return reply

    def _update_tools(self, registry: Registry) -> None:
        if registry.in_cells is not self._known_tools and not self.ended:
            self._known_tools = registry.in_cells
            self.sandbox.channel.write(wire.frame(wire.TOOLS, 0, wire.dump_json(list(registry.in_cells))))

    def _receive(self, data: bytes) -> None:
        try:
            for kind, payload in self._reader.feed(data):
                if self.ended:
                    return
                if kind == wire.CALLS and self._running and self._expected:
                    self._running[1].submit(payload)
                elif kind == wire.CONSOLE:
                    self._print(payload)
                elif kind in self._expected and not (self._running and self._running[1].in_flight):
                    self._expected = ()
                    if not self._reply.done():
                        self._reply.set_result((kind, payload))
                else:
                    raise wire.ProtocolError(f"an unexpected frame of kind {kind}")
        except wire.ProtocolError as error:
            self.end(broken_protocol(error))

    def _print(self, payload: bytes) -> None:
        if not self._running:
            return  # A finalizer can print between Cells.
        lines = self._running[0].console
        self._console_bytes += len(payload)
        if len(lines) >= _MAX_CONSOLE_LINES or self._console_bytes > _MAX_CONSOLE_BYTES:
            raise wire.ProtocolError("too much console output")
        line = wire.load_json(payload)
        if not isinstance(line, str):
            raise wire.ProtocolError("a malformed console line")
        lines.append(line)

    def _exited(self, cause: str) -> None:
        self.end(Failure("runtime", f"The {self._title} died: {cause}"))


def broken_protocol(error: wire.ProtocolError) -> Failure:
    return Failure("runtime", f"The Session was stopped because its worker sent {error}")


def _verify(greeting: Any) -> None:
    wanted = {"protocol": wire.PROTOCOL_VERSION, "deno": DENO_VERSION, "granted": []}
    if greeting != wanted:
        raise wire.ProtocolError(f"it reports {str(greeting)[:200]}, not {wanted}")
