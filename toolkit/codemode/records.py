"""Sessions and Cells as JSON, for the presentation in this process or another."""

import time
import zlib
from collections.abc import Mapping
from typing import Any

from toolkit.codemode.beacon import Question
from toolkit.codemode.cell import Cell
from toolkit.codemode.session import Session


def cell_activity(cell: Cell) -> dict[str, Any]:
    """How a Cell is going, without its source or its data."""
    now = time.monotonic()
    return {
        "ordinal": cell.ordinal,
        "started": cell.started,
        "seconds": (cell.ended or time.time()) - cell.started,
        "outcome": cell.result.error.code if cell.result and cell.result.error else "success" if cell.result else None,
        "callCount": cell.call_count,
        "failedCallCount": cell.failed_call_count,
        "calls": [
            {
                "name": call.name,
                "outcome": call.outcome,
                "seconds": now - call.started if call.outcome == "running" else call.seconds,
            }
            for call in cell.calls
        ],
    }


def cell_record(cell: Cell) -> dict[str, Any]:
    return cell_activity(cell) | {
        "source": cell.source,
        "timeoutMs": cell.timeout_ms,
        "wait": cell.wait,
        "console": list(cell.console),
        "result": cell.result.to_dict() if cell.result else None,
    }


def session_activity(session: Session) -> dict[str, Any]:
    """The summary and the latest Cell. `sourceSum` lets whoever sent a running Cell recognise it."""
    return session.summary() | {
        "cell": cell_activity(session.cells[-1]) if session.cells else None,
        "sourceSum": zlib.crc32(session.running.source.encode(errors="replace")) if session.running else None,
    }


def session_transcript(session: Session) -> dict[str, Any]:
    return session.summary() | {
        "endMessage": session.ended.message if session.ended else None,
        "transcript": [cell_record(cell) for cell in session.cells],
    }


def questions(live: Mapping[str, Session], retained: Mapping[str, Session], front: str) -> dict[str, Question]:
    """What an engine's beacon answers for `toolkit watch` and `toolkit transcript`."""

    def activity(request: dict[str, Any]) -> list[dict[str, Any]]:
        return [session_activity(session) | {"front": front} for session in [*retained.values(), *live.values()]]

    def transcript(request: dict[str, Any]) -> dict[str, Any] | None:
        session = live.get(request["sessionId"]) or retained.get(request["sessionId"])
        return session_transcript(session) | {"front": front} if session else None

    return {"activity": activity, "transcript": transcript}
