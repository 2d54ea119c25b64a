"""The life of one worker's container: its start, its streams, the cause of its exit, and its removal."""

import asyncio
import contextlib
import secrets
from collections.abc import Callable
from typing import Any

import docker

from toolkit.errors import SandboxError
from toolkit.sandbox import launch
from toolkit.sandbox.attach import AttachedStream
from toolkit.sandbox.engine_requests import EngineRequests
from toolkit.sandbox.fifo import FifoChannel
from toolkit.sandbox.interface import Channel, OnData, OnExit


class ContainerSandbox:
    channel: Channel

    def __init__(
        self, requests: EngineRequests, fifos: FifoChannel | None, on_exit: OnExit, on_fifos_working: Callable[[], None]
    ) -> None:
        self._requests = requests
        self._on_fifos_working = on_fifos_working
        self._fifos = fifos
        self._on_exit = on_exit
        self._last_words = launch.LastWords()
        self._streams: list[AttachedStream] = []
        self._opening: asyncio.Future[list[Any]] | None = None
        self._id = ""
        # If the engine stops before it tells us the id, the container can still be found by this.
        self._name = f"toolkit-session-{secrets.token_hex(8)}"
        self._killed = False

    async def open(self, settings: Callable[[docker.APIClient], dict[str, Any]], on_data: OnData) -> None:
        def create_and_start(api: docker.APIClient) -> list[Any]:
            self._id = api.create_container(name=self._name, **settings(api))["Id"]
            # Attach first, or the worker's first words could be lost.
            sockets = [api.attach_socket(self._id, params={"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1})]
            api.start(self._id)
            if not self._fifos:
                lifeline = api.exec_create(self._id, launch.LIFELINE_COMMAND, stdin=True)
                sockets.append(api.exec_start(lifeline["Id"], socket=True))
            return sockets

        # A thread cannot be cancelled, so `kill` waits for it and removes what it made.
        self._opening = asyncio.ensure_future(self._requests.ask("Cannot start a container", create_and_start))
        main, *lifelines = await asyncio.shield(self._opening)
        self._opening = None
        self._streams = [AttachedStream(main, _ignore if self._fifos else on_data, self._last_words.add, self._closed)]
        self._streams += [AttachedStream(each, _ignore, _ignore, lambda: None) for each in lifelines]
        self.channel = self._fifos or self._streams[0]

    def connected(self) -> None:
        if self._fifos:
            self._on_fifos_working()
            self._fifos.unlink()

    def poll(self) -> None:
        if self._fifos:
            self._fifos.poll()

    def kill(self) -> None:
        if self._killed:
            return
        self._killed = True
        for stream in self._streams:
            stream.close()
        if self._fifos:
            self._fifos.close()
        self._requests.in_background(self._remove())

    async def limits(self) -> dict[str, str]:
        found, engine = await self._requests.ask(
            "Cannot inspect a container", lambda api: (api.inspect_container(self._id), api.info())
        )
        host = found["HostConfig"]

        def limit(capability: str, value: object, text: str) -> str:
            return text if engine.get(capability) and value else "NOT limited: the engine cannot"

        security = " ".join(engine.get("SecurityOptions") or [])
        return {
            "engine": f"Docker {engine['ServerVersion']}{', rootless' if 'rootless' in security else ''}",
            "image": found["Config"]["Image"],
            "user": found["Config"]["User"],
            "network": host["NetworkMode"],
            "root filesystem": "read-only" if host["ReadonlyRootfs"] else "WRITABLE",
            "capabilities dropped": ", ".join(host["CapDrop"]),
            "security options": ", ".join([*host["SecurityOpt"], "seccomp" if "seccomp" in security else "NO seccomp"]),
            "memory": limit("MemoryLimit", host["Memory"], f"{host['Memory'] >> 20} MiB"),
            "cpu": limit("CpuCfsQuota", host["NanoCpus"], f"{host['NanoCpus'] / 1e9:g} core"),
            "processes": limit("PidsLimit", host["PidsLimit"], str(host["PidsLimit"])),
            "channel": "FIFOs" if self._fifos else "attach stream",
        }

    def _closed(self) -> None:
        if not self._killed:
            self._requests.in_background(self._report_exit())
            self.kill()

    async def _report_exit(self) -> None:
        cause = self._last_words.cause()
        if cause is None:
            try:
                await self._requests.ask("the Docker engine stopped", lambda api: api.ping())
                cause = "its container was killed, or the Docker engine is stopping"
            except SandboxError:
                cause = "the Docker engine stopped"
        self._on_exit(cause)

    async def _remove(self) -> None:
        with contextlib.suppress(SandboxError):
            for socket in await self._opening if self._opening else ():
                AttachedStream(socket, _ignore, _ignore, lambda: None).close()
        await self._requests.remove(self._name)


def _ignore(data: bytes) -> None:
    pass
