"""Keeps Pi's Transcript and Observer up to date."""

import asyncio
import json
import time
from typing import Any

from toolkit.codemode import wire
from toolkit.codemode.records import cell_record, session_activity
from toolkit.presentation import observer, transcript
from toolkit.presentation.spills import Spills
from toolkit.server.model_tools import Reply
from toolkit.server.pi_channel import Send
from toolkit.server.pi_engine import OuterCall, PiEngine

_UPDATE_SECONDS = 1


class Views:
    def __init__(self, engine: PiEngine, send: Send) -> None:
        self._engine = engine
        self._send = send
        self._spills = Spills()
        self._changed = asyncio.Event()
        self._watcher = asyncio.create_task(self._watch())

    def close(self) -> None:
        self._watcher.cancel()
        self._spills.close()

    def refresh(self) -> None:
        self._changed.set()

    async def follow(self, call: OuterCall, arguments: dict[str, Any]) -> None:
        """Publishes an awaited Cell at once and each second, until cancelled."""
        while not ((session := self._engine.session_of(call)) and (cell := session.running)):
            await asyncio.sleep(0.02)  # It is being checked, or waits for a free Session.
        self.refresh()
        pending = {"result": "pending", "sessionId": session.id}
        while cell is session.running:
            details = transcript.snapshot(pending, cell_record(cell), arguments)
            content = [{"type": "text", "text": json.dumps(pending, separators=(",", ":"))}]
            self._send({"type": "update", "id": call.number, "content": content, "details": details})
            await asyncio.sleep(_UPDATE_SECONDS)

    def snapshot(self, call: OuterCall, name: str, arguments: dict[str, Any], reply: Reply) -> dict[str, Any]:
        """How the finished call is shown."""
        text = reply.content[0]["text"]
        try:
            result = wire.load_json(text.encode())
        except wire.ProtocolError:
            result = None
        if not (isinstance(result, dict) and "sessionId" in result and "result" in result):
            return transcript.text_snapshot(str(arguments.get("query") or ""), text, reply.is_error)
        session = self._engine.session_of(call)
        if name != "codemode_execute":
            session = next((each for each in self._engine.everything() if each.id == result["sessionId"]), None)
        record = cell_record(session.cells[-1]) if session and session.cells else None
        outcome = "cancelled" if name == "codemode_cancel" and not reply.is_error else None
        return transcript.snapshot(result, record, arguments, outcome=outcome, spill=self._spills.save)

    async def _watch(self) -> None:
        while True:
            self._changed.clear()
            sessions = [session_activity(session) for session in self._engine.everything()]
            widget = observer.widget(sessions, time.time())
            self._send({"type": "observer", "widget": widget, "footer": observer.footer(sessions)})
            running = [session.task for session in self._engine.live.values() if session.running and session.task]
            change = asyncio.create_task(self._changed.wait())
            try:
                await asyncio.wait(
                    [change, *running], timeout=_UPDATE_SECONDS if widget else None, return_when="FIRST_COMPLETED"
                )
            finally:
                change.cancel()
