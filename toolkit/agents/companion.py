"""The process that lives beside a role's Pi: it marks the role as running, activates it, and serves its tools."""

import asyncio
import base64
import json
import sys
from functools import cached_property
from typing import TYPE_CHECKING, Any

from toolkit.agents.activation import activate
from toolkit.agents.launch import Launch
from toolkit.agents.presence import present
from toolkit.agents.wire import send
from toolkit.errors import SandboxError, ToolError, ToolkitError

if TYPE_CHECKING:
    from toolkit.agents.routing import Router

_LONGEST_REQUEST = 128 << 20


class Companion:
    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._calls: dict[int, asyncio.Task[None]] = {}

    @cached_property
    def _router(self) -> "Router":
        from toolkit.agents.routing import Router  # A stream on the host needs no Docker client.

        return Router(self._launch)

    async def serve(self) -> None:
        """Until Pi has gone. Whatever its commands left running ends then too."""
        reader = asyncio.StreamReader(limit=_LONGEST_REQUEST)
        await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), sys.stdin)
        try:
            async for line in reader:
                request = json.loads(line)
                if "op" in request:
                    self._start(request["id"], request["op"], request["input"])
                elif call := self._calls.get(request["id"]):
                    call.cancel()
        except ConnectionError:
            pass
        finally:
            for call in self._calls.values():
                call.cancel()
            await asyncio.gather(*self._calls.values(), return_exceptions=True)
            if "_router" in vars(self):
                await self._router.aclose()

    def _start(self, call_id: int, op: str, given: dict[str, Any]) -> None:
        def done(call: asyncio.Task[None]) -> None:
            del self._calls[call_id]
            # Pi's bash tool knows this word, and "timeout:" below.
            if error := "aborted" if call.cancelled() else call.exception():
                if isinstance(error, ToolError) and isinstance(error.__cause__, SandboxError):
                    self._router.recheck()
                send(call_id, error=str(error) or repr(error))

        async def answer() -> None:
            send(call_id, result=await self._perform(call_id, op, given))

        self._calls[call_id] = asyncio.create_task(answer())
        self._calls[call_id].add_done_callback(done)

    async def _perform(self, call_id: int, op: str, given: dict[str, Any]) -> object:
        match op:
            case "activate":
                # Read again, since a handoff rewrites it.
                await asyncio.to_thread(activate, Launch.read(str(self._launch.path)), **given)
            case "context":
                return await self._router.context()
            case "read":
                from toolkit.tools.images import image_type

                data = await self._router.read(given["path"])
                return {"data": base64.b64encode(data).decode(), "imageType": image_type(data)}
            case "write":
                await self._router.write(given["path"], base64.b64decode(given["data"]))
            case "bash":
                return await self._bash(call_id, **given)
            case _:
                return await self._router.search(op, given)
        return None

    async def _bash(self, call_id: int, command: str, timeout: float | None = None) -> int:
        def forward(data: bytes) -> None:
            send(call_id, output=base64.b64encode(data).decode())

        try:
            return await (await self._router.container()).run(command, forward, forward, timeout=timeout or None)
        except TimeoutError:
            raise ToolError(f"timeout:{timeout}") from None


def main(path: str) -> None:
    try:
        launch = Launch.read(path)
        with present(launch):
            asyncio.run(Companion(launch).serve())
    except (ToolkitError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(sys.argv[1])
