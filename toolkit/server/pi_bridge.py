"""The process behind Pi's CodeMode extension. It speaks on stdin and stdout, and ends when stdin does.

Each message has a `type`; toolkit/agents/pi/codemode/protocol.ts lists them.
"""

import asyncio
import contextlib
import os
import signal
import sys
from typing import Any

from toolkit.codemode.result import CodeModeResult, ErrorCode, Failure
from toolkit.errors import ToolkitError
from toolkit.locations import find_project
from toolkit.server.configured import apply_settings
from toolkit.server.model_tools import ModelTools, Reply
from toolkit.server.pi_channel import Send, listen, sender
from toolkit.server.pi_engine import NestedCalls, OuterCall, PiEngine, outer_call
from toolkit.server.pi_exposure import loadout, read_settings
from toolkit.server.pi_views import Views
from toolkit.settings import load_settings
from toolkit.tools.registry import RESERVED_NAMES, Registry
from toolkit.tools.sleep import sleep_tool


class Bridge:
    def __init__(self, project: str, send: Send) -> None:
        settings = load_settings(project)
        self._send = send
        self._engine = PiEngine(
            Registry(),
            isolation=settings.isolation,
            project=project,
            front="pi",
            notify=lambda text: send({"type": "notice", "text": text}),
        )
        apply_settings(self._engine, settings)
        self._model_tools = ModelTools(self._engine, self._engine.tools)
        self._nested = NestedCalls(send)
        self._views = Views(self._engine, send)
        self._calls: dict[int, asyncio.Task[None]] = {}
        self._stack = contextlib.AsyncExitStack()
        self._opening: asyncio.Task[PiEngine] | None = None

    def receive(self, message: dict[str, Any]) -> None:
        match message["type"]:
            case "outcome":
                self._nested.settle(message)
            case "plan":
                self._send({"type": "answer", "id": message["id"], **self._plan(message)})
            case "warm":
                self._open()
            case "call":
                self._calls[message["id"]] = asyncio.create_task(self._call(message))
            case "abort" if task := self._calls.get(message["id"]):
                # Later, so that a task which has not begun still answers.
                asyncio.get_running_loop().call_soon(task.cancel)

    async def aclose(self) -> None:
        self._views.close()
        if self._opening:
            await asyncio.wait([self._opening])
        await self._stack.aclose()

    def _plan(self, message: dict[str, Any]) -> dict[str, Any]:
        settings = read_settings(message["settings"])
        infos = {info["name"]: info for info in message["tools"]}
        plan = loadout(message["tools"], settings.tools, {*RESERVED_NAMES, *message["directOnly"]})
        tools = [self._nested.tool(infos[name]) for name in plan.in_cells]
        self._engine.max_sessions = settings.max_sessions
        self._engine.tools.set_tools("Pi", tools if sleep_tool.name in infos else [*tools, sleep_tool])
        definitions = self._model_tools.definitions()
        return {"definitions": definitions, "codemodeOnly": plan.codemode_only, "activate": plan.activate}

    def _open(self) -> asyncio.Task[PiEngine]:
        if not self._opening or (self._opening.done() and self._opening.exception()):
            self._opening = asyncio.create_task(self._stack.enter_async_context(self._engine))
        return self._opening

    async def _call(self, message: dict[str, Any]) -> None:
        call, name, arguments = OuterCall(message["id"], self._engine.tools), message["name"], message["arguments"]
        outer_call.set(call)
        answer: dict[str, Any] = {}
        follower = None
        try:
            await asyncio.shield(self._open())
            if name == "codemode_execute" and arguments.get("wait") is not False:
                follower = asyncio.create_task(self._views.follow(call, arguments))
            reply = await self._model_tools.call(name, arguments)
        except asyncio.CancelledError:
            session = self._engine.session_of(call)
            ended = session.ended.message if session and session.ended else "The call was cancelled"
            reply = _failure(session.id if session else "", "cancellation", ended)
        except Exception as error:  # Whatever went wrong, Pi must get an answer.
            reply = _failure(arguments.get("sessionId") or "", "runtime", str(error))
        if follower:
            follower.cancel()
        try:
            answer["details"] = self._views.snapshot(call, name, arguments, reply)
        finally:
            # A background Cell's request to stop reaches Pi with the call that reports it.
            asked = self._engine.retained.get(arguments.get("sessionId") or "")
            parent = getattr(asked.tools, "number", None) if asked and name == "codemode_result" else call.number
            answer["terminate"] = parent in self._nested.terminated
            self._nested.terminated.discard(parent)
            del self._calls[call.number]
            answer |= {"content": reply.content, "isError": reply.is_error, "parents": self._engine.parents()}
            self._send({"type": "answer", "id": call.number, **answer})
            self._views.refresh()


def _failure(session_id: str, code: ErrorCode, message: str) -> Reply:
    return Reply.of(CodeModeResult.failed(session_id, Failure(code, message)).to_json().decode(), True)


async def serve(project: str, output: int) -> None:
    bridge = Bridge(project, await sender(output))
    listening = asyncio.create_task(listen(sys.stdin.fileno(), bridge.receive))
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, listening.cancel)
    try:
        with contextlib.suppress(asyncio.CancelledError):
            await listening
    finally:
        await bridge.aclose()


def main(folder: str) -> None:
    """`folder` is Pi's working directory. This process stays out of it, so that nothing there can be run by mistake."""
    output = os.dup(1)
    os.dup2(2, 1)  # A stray print must not break the protocol.
    try:
        with contextlib.chdir(folder):
            project = find_project(os.environ.get("TOOLKIT_PROJECT") or None)
            if config := os.environ.get("TOOLKIT_CONFIG"):
                os.environ["TOOLKIT_CONFIG"] = os.path.abspath(config)
        asyncio.run(serve(project, output))
    except (ToolkitError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(sys.argv[1])
