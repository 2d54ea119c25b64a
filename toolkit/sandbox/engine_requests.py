"""Requests to the Docker engine from the event loop, and removals that must outlast an outage."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import docker
import docker.errors

from toolkit.errors import SandboxError
from toolkit.sandbox.engine import connect, engine_errors
from toolkit.sandbox.reaper import remove_container

T = TypeVar("T")


class EngineRequests:
    """`on_change` is called when a failure suggests that the engine has restarted, or lost an image."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self._threads = ThreadPoolExecutor(4, thread_name_prefix="toolkit-docker")
        self._per_thread = threading.local()
        self._clients: list[docker.DockerClient] = []
        self._chores: set[asyncio.Task[None]] = set()
        self._unremoved: set[str] = set()

    async def ask(self, what: str, request: Callable[[docker.APIClient], T]) -> T:
        """Runs a request to the engine in a thread. `what` begins the error."""

        def run() -> T:
            if not hasattr(self._per_thread, "client"):
                self._per_thread.client = connect()
                self._clients.append(self._per_thread.client)
            with engine_errors(what):
                return request(self._per_thread.client.api)

        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, run)
        except SandboxError as error:
            if not isinstance(error.__cause__, docker.errors.APIError) or "No such image" in error.why:
                self._on_change()
            raise

    async def remove(self, name: str) -> None:
        """An engine that returns removes only those containers by itself that it had started."""
        try:
            await self.ask("Cannot remove a container", lambda api: remove_container(api, name))
        except SandboxError:
            self._unremoved.add(name)

    def retry_removals(self) -> None:
        while self._unremoved:
            self.in_background(self.remove(self._unremoved.pop()))

    def in_background(self, chore: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(chore)
        self._chores.add(task)
        task.add_done_callback(self._chores.discard)

    async def aclose(self) -> None:
        self.retry_removals()
        while self._chores:
            await asyncio.wait(self._chores)
        self._threads.shutdown(wait=False, cancel_futures=True)
        for client in self._clients:
            client.close()
