"""Moves bindings between Sessions and checkpoints, and words what was and was not kept."""

import asyncio
import shlex
import time
from pathlib import Path

from toolkit.codemode import notebook
from toolkit.codemode.checkpoints import Checkpoint, Checkpoints
from toolkit.codemode.connection import Worker
from toolkit.codemode.result import Failure
from toolkit.codemode.session import Session
from toolkit.errors import ToolkitError


class Keeper:
    def __init__(self, checkpoints: Checkpoints, front: str) -> None:
        self._checkpoints = checkpoints
        self._front = front

    def is_due(self, session: Session) -> bool:
        """Whether the Session has changed since its checkpoint, or that file has been deleted."""
        return session.unsaved or not self._checkpoints.path_of(session.id, session.name).exists()

    async def save(self, session: Session) -> Checkpoint:
        # The file is written within the worker's turn, so that two saves cannot overtake each other.
        async def write(worker: Worker) -> Checkpoint:
            snapshot, kept, skipped = await notebook.save(worker)
            checkpoint = Checkpoint(session.id, session.name, session.stream, time.time(), kept, skipped, len(snapshot))
            await asyncio.to_thread(self._checkpoints.save, checkpoint, snapshot)
            session.unsaved = False
            session.checkpoint_hint = self._hint(checkpoint)
            return checkpoint

        return await session.ask(write)

    async def save_before_the_end(self, sessions: list[Session]) -> list[str]:
        """Interrupts their Cells, and saves those that have changed. Gives lines that say what was kept."""
        lines = [f"Interrupting the running Cell of {each.name!r}." for each in sessions if each.running]
        errors: list[ToolkitError] = []  # One that cannot be saved must not cost the others their bindings.
        await asyncio.gather(*(session.interrupt() for session in sessions))
        for session in sessions:
            await session.interrupt()  # It may have been sent another Cell meanwhile.
            if session.running:
                lines.append(f"Not saved: the Cell of {session.name!r} neither ended nor waited for a tool in time.")
            elif not session.ended and self.is_due(session):
                try:
                    lines += report("Saved", await self.save(session))
                except Failure as failure:
                    errors.append(ToolkitError(f"Cannot checkpoint {session.name!r}", failure.message))
                except ToolkitError as error:
                    errors.append(error)
        if errors:
            raise errors[0]
        return lines

    async def read(self, path: Path) -> tuple[Checkpoint, bytes]:
        return await asyncio.to_thread(self._checkpoints.read, path)

    async def read_named(self, name: str) -> tuple[Checkpoint, bytes] | None:
        path = self._checkpoints.path_of(None, name)
        return await self.read(path) if path.exists() else None

    def prime(self, session: Session, checkpoint: Checkpoint, snapshot: bytes) -> None:
        """Has a new Session start from a checkpoint."""
        session.snapshot = snapshot
        session.continued = True
        session.checkpoint_hint = self._hint(checkpoint)

    def _hint(self, checkpoint: Checkpoint) -> str:
        reference = checkpoint.name or checkpoint.session_id
        how = {
            "cli": f"`toolkit restore {shlex.quote(reference)}`",
            "python": f"`restore({reference!r})`",
        }.get(self._front, f'codemode_notebook with action "restore" and sessionId "{reference}"')
        return f"Its checkpoint of {_when(checkpoint)} is still there: {how} starts a Session from it"


def report(verb: str, checkpoint: Checkpoint) -> tuple[str, ...]:
    """Lines for a person. `verb` is "Saved" or "Restored"."""
    count, subject = len(checkpoint.kept), checkpoint.name or checkpoint.session_id[:8]
    source = f" from its checkpoint of {_when(checkpoint)}" if verb == "Restored" else ""
    return (
        f"{verb} {count} binding{'' if count == 1 else 's'} of {subject!r}{source}.",
        *(f"Not kept: {each['name']} ({each['reason']})." for each in checkpoint.skipped),
    )


def _when(checkpoint: Checkpoint) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(checkpoint.created))
