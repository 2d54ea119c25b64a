"""The Sessions of one engine: who gets a place, who is reclaimed, and which records are retained."""

import asyncio
import time

from toolkit.codemode.result import Failure
from toolkit.codemode.session import Session

RETAINED_RECORDS = 64
# A caller at the limit waits this long for a one-off Cell that is about to free its place.
_ONE_OFF_GRACE_SECONDS = 2.0


class Sessions:
    def __init__(self) -> None:
        self.live: dict[str, Session] = {}
        self.retained: dict[str, Session] = {}
        self.abandoned_calls: set[asyncio.Task[None]] = set()
        """Tools of ended Sessions that are still reacting to their cancellation."""

    def find(self, session_id: str) -> Session | None:
        return self.live.get(session_id) or self.retained.get(session_id)

    def named(self, name: str) -> Session | None:
        """The live Session of that name, else the last one that had it."""
        for sessions in (self.live, self.retained):
            for session in reversed(sessions.values()):
                if session.name == name:
                    return session
        return None

    async def make_room(self, limit: int, *, wait: bool) -> bool:
        """Whether there is now a place, if need be by reclaiming an idle Session that nobody has shown interest in."""
        while len(self.live) >= limit:
            one_offs = [session for session in self.live.values() if not (session.name or session.continued)]
            if idle := [session for session in one_offs if not session.running]:
                message = "The Session was reclaimed for a new one, since it was idle, unnamed and never continued"
                min(idle, key=lambda session: session.last_used).end(Failure("capacity", message))
                continue
            soon = [session.task for session in one_offs if session.task and _may_finish_soon(session)]
            if not (wait and soon):
                return False
            await asyncio.wait(soon, timeout=_ONE_OFF_GRACE_SECONDS / 4, return_when=asyncio.FIRST_COMPLETED)
        return True

    def retire(self, session: Session) -> None:
        self.live.pop(session.id, None)
        self.retained[session.id] = session
        if len(self.retained) > RETAINED_RECORDS:
            del self.retained[next(iter(self.retained))]
        for task in session.worker.abandoned_calls if session.worker else ():
            self.abandoned_calls.add(task)
            task.add_done_callback(self.abandoned_calls.discard)
        session.worker = None


def _may_finish_soon(session: Session) -> bool:
    is_awaited = session.running is not None and session.running.wait
    return is_awaited and (not session.worker or time.time() - session.last_used < _ONE_OFF_GRACE_SECONDS)
