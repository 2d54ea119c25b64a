"""Answers a model's calls of the `codemode_*` tools, whichever protocol carries them."""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from toolkit.codemode.engine import CodeMode
from toolkit.codemode.result import CodeModeResult, Failure
from toolkit.errors import ToolkitError
from toolkit.server.description import describe
from toolkit.server.model_definitions import INPUT_SCHEMAS, definitions
from toolkit.server.model_images import lift_images
from toolkit.server.model_search import ModelSearch
from toolkit.tools.flat_input import checked_input
from toolkit.tools.registry import Registry


@dataclass(slots=True)
class Reply:
    content: list[dict[str, Any]]
    """One text block, then any images."""
    is_error: bool = False

    @classmethod
    def of(cls, text: str, is_error: bool = False) -> "Reply":
        return cls([{"type": "text", "text": text.encode(errors="backslashreplace").decode()}], is_error)


class ModelTools:
    """The tools over one engine. A front end with upstream servers or settings overrides the last four methods."""

    def __init__(self, codemode: CodeMode, registry: Registry) -> None:
        self.codemode = codemode
        self.registry = registry
        self._search = ModelSearch(registry)

    def definitions(self) -> list[dict[str, Any]]:
        tools = self.registry.in_cells.values()
        description = describe(tools, self.codemode.isolation, self.servers(), self.notices())
        return definitions(description, tools, self.more_may_come())

    async def call(self, name: str, arguments: dict[str, Any]) -> Reply:
        """Runs one of them. Cancelling a `codemode_execute` that waits cancels its Cell."""
        try:
            given = checked_input(name, INPUT_SCHEMAS[name], arguments)
        except ToolkitError as error:
            return _refusal(name, arguments, "script", error)
        try:
            if name == "codemode_search":
                return await self._answer_search(given.get("query", ""), given.get("limit"))
            if name == "codemode_execute":
                await self.prepare(given["script"])
                result = await self.codemode.execute(
                    given["script"],
                    session_id=given.get("sessionId") or None,  # Some models fill in every parameter.
                    timeout_ms=given.get("timeoutMs"),
                    wait=given.get("wait", True),
                    check=given.get("check", False),
                    tools=self.registry,
                )
            elif name == "codemode_notebook":
                result = await self._notebook(given["action"], given["sessionId"])
            elif name == "codemode_result":
                result = await self.codemode.result(given["sessionId"])
            else:
                result = await self.codemode.cancel(given["sessionId"])
        except ToolkitError as error:
            return _refusal(name, arguments, "runtime", error)
        if result.error and result.error.code == "capacity":
            result = self._with_session_to_cancel(result, result.error)
        text = result.to_json().decode()
        if '"mimeType"' in text and '"image"' in text:
            return await self._with_images(text, result.result == "failed")
        return Reply([{"type": "text", "text": text}], result.result == "failed")

    def _with_session_to_cancel(self, result: CodeModeResult, refusal: Failure) -> CodeModeResult:
        """A connection outlasts conversations, so the model may know none of the Sessions that fill the engine."""
        idle = [session for session in self.codemode.live.values() if not session.running]
        if not (idle and refusal.message.startswith("All ")):
            return result
        oldest = min(idle, key=lambda session: session.last_used)
        advice = f"The one idle for longest ({time.time() - oldest.last_used:.0f} s) is {oldest.id}"
        return CodeModeResult.failed(result.session_id, Failure("capacity", f"{refusal.message}. {advice}"))

    async def _with_images(self, text: str, is_error: bool) -> Reply:
        try:
            result = json.loads(text)
        except RecursionError:
            return Reply.of(text, is_error)
        try:
            images = lift_images(result)
        except ToolkitError as error:
            del result["data"]
            binding = await self.codemode.keep_result(result["sessionId"])
            kept = ToolkitError(f"{error} The value is in {binding}") if binding else error
            return _json_reply(result | _failure("serialization", kept), True)
        reply = _json_reply(result, is_error) if images else Reply.of(text, is_error)
        reply.content += images
        return reply

    async def _notebook(self, action: str, session_id: str) -> CodeModeResult:
        if action == "restore":
            await self.prepare("")
            # Only by the whole ID, which nobody but the Session's owner knows.
            return await self.codemode.restore(session_id, tools=self.registry, exact=True)
        return await (self.codemode.bindings if action == "bindings" else self.codemode.checkpoint)(session_id)

    async def _answer_search(self, query: str, limit: int | None) -> Reply:
        await self.prepare(None)
        answer = self._search.answer(query, limit, self.servers())
        return Reply.of("\n".join([answer.rstrip(), *(f"// Tell the user: {each}" for each in self.notices())]))

    async def prepare(self, script: str | None) -> None:
        """Runs before each Cell, and with `None` before each search. A `ToolkitError` refuses it."""

    def servers(self) -> Mapping[str, str]:
        """Each upstream server's name, with its state if it has no tools yet."""
        return {}

    def notices(self) -> Sequence[str]:
        """Warnings that the model should pass on."""
        return ()

    def more_may_come(self) -> bool:
        """Whether a Cell may reach tools that are not known yet, and that may change things."""
        return False


def _refusal(name: str, arguments: dict[str, Any], code: str, error: ToolkitError) -> Reply:
    if name == "codemode_search":
        return Reply.of(str(error), True)
    session_id = arguments.get("sessionId")
    session_id = session_id if isinstance(session_id, str) else ""
    return _json_reply({"result": "failed", "sessionId": session_id} | _failure(code, error), True)


def _failure(code: str, error: ToolkitError) -> dict[str, Any]:
    return {"result": "failed", "error": {"code": code, "message": str(error)}}


def _json_reply(result: dict[str, Any], is_error: bool) -> Reply:
    return Reply.of(json.dumps(result, ensure_ascii=False, separators=(",", ":")), is_error)
