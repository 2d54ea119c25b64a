"""The seam between a Session and where it runs: start, a byte channel, kill, and the cause of an exit."""

from collections.abc import Callable
from typing import Protocol

OnData = Callable[[bytes], None]
OnExit = Callable[[str], None]
"""Gets the cause, once, when the worker ends without having been killed."""


class Channel(Protocol):
    """Bytes to a worker. Writes never block."""

    def write(self, data: bytes) -> None: ...
    def write_buffer_size(self) -> int: ...
    def close(self) -> None: ...


class Sandbox(Protocol):
    """One single-use worker."""

    channel: Channel

    def connected(self) -> None:
        """The worker has spoken, so whatever led it to its channel can go."""

    def poll(self) -> None:
        """Hands on data that arrives within microseconds, where that is cheaper than sleeping and being woken."""

    def kill(self) -> None:
        """Stops the worker without waiting. Its provider clears up."""

    async def limits(self) -> dict[str, str]:
        """What confines this worker, as read back from where it runs."""


class Provider(Protocol):
    """Starts sandboxes of one kind, and owns them until `aclose`."""

    async def start(self, on_data: OnData, on_exit: OnExit, *, checker: bool = False) -> Sandbox:
        """With `checker` it runs the type checker, which gets a scratch folder, instead of a Session's worker."""

    def try_another_channel(self) -> bool:
        """After a worker failed to connect: whether starting one more is worth it."""

    async def aclose(self) -> None:
        """Returns when nothing of its killed sandboxes is left."""
