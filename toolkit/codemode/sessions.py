"""The Sessions of one engine: who gets a place, who is reclaimed, and which records are retained."""

import asyncio
import time

from toolkit.codemode.result import Failure
from toolkit.codemode.session import Session
from toolkit.errors import UsageError

RETAINED_RECORDS = 64
_RETAINED_BYTES = 32 * 1024 * 1024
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

    def live_named(self, name: str) -> Session | None:
        session = self.named(name)
        return session if session and not session.ended else None

    async def make_room(self, limit: int, *, wait: bool) -> None:
        """Frees a place, if need be by reclaiming an idle Session that nobody has shown interest in."""
        while len(self.live) >= limit:
            one_offs = [session for session in self.live.values() if not (session.name or session.continued)]
            if unused := [session for session in one_offs if not session.running]:
                message = "The Session was reclaimed for a new one, since it was idle, unnamed and never continued"
                min(unused, key=lambda session: session.last_used).end(Failure("capacity", message))
                continue
            soon = [session.task for session in one_offs if session.task and _may_finish_soon(session)]
            if not (wait and soon):
                advice = "Continue or cancel one, or raise max_sessions"
                raise Failure("capacity", f"All {limit} Sessions are in use. {advice}")
            await asyncio.wait(soon, timeout=_ONE_OFF_GRACE_SECONDS / 4, return_when=asyncio.FIRST_COMPLETED)

    def retire(self, session: Session) -> None:
        self.live.pop(session.id, None)
        self.retained[session.id] = session
        if len(self.retained) > RETAINED_RECORDS:
            del self.retained[next(iter(self.retained))]
        room = _RETAINED_BYTES
        for record in reversed(self.retained.values()):
            if (room := room - record.kept_bytes) < 0 and not record.unread:
                record.forget_cells()
        for task in session.worker.abandoned_calls if session.worker else ():
            self.abandoned_calls.add(task)
            task.add_done_callback(self.abandoned_calls.discard)
        session.worker = None


def idle(session: Session | None, stream: str | None = None) -> Session:
    """The Session, if it can take a Cell now, and one that acts in `stream` if that is given."""
    if session is None:
        raise unknown()
    if session.ended:
        raise session.gone()
    if session.running:
        raise Failure("busy", "A Cell is still running in that Session. Wait for its result, or cancel it")
    if stream not in (None, session.stream):
        bound = f"it acts in the stream {session.stream!r}" if session.stream else "it acts in the project"
        raise UsageError(f"Cannot move that Session to the stream {stream!r}", bound, "Start a new Session.")
    return session


def unknown() -> Failure:
    return Failure("unknown", "There is no such Session. Run the Cell without a Session ID to start a new one")


def _may_finish_soon(session: Session) -> bool:
    is_awaited = session.running is not None and session.running.wait
    return is_awaited and (not session.worker or time.time() - session.last_used < _ONE_OFF_GRACE_SECONDS)
