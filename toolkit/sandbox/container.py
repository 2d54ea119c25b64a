"""One single-use, locked-down container for each worker."""

import asyncio
import contextlib
import os
import secrets
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import docker
import docker.errors
from docker.types import LogConfig, Mount

from toolkit.errors import SandboxError
from toolkit.sandbox import launch
from toolkit.sandbox.attach import AttachedStream
from toolkit.sandbox.engine import connect, engine_errors, engine_is_remote
from toolkit.sandbox.fifo import FifoChannel
from toolkit.sandbox.interface import Channel, OnData, OnExit
from toolkit.sandbox.own_mounts import path_on_engine
from toolkit.sandbox.reaper import OWNER_LABEL, Reaper, remove_container
from toolkit.sandbox.session_image import DENO_IN_IMAGE, WORKER_IN_IMAGE, ensure_image

T = TypeVar("T")

_CHANNEL_IN_CONTAINER = "/channel"
_SCRATCH_IN_CONTAINER = "/scratch"
_MAX_PIDS = 128
_ABANDONED_AFTER_SECONDS = 600


class ContainerProvider:
    def __init__(self, worker: Path, notify: Callable[[str], None]) -> None:
        self._worker = worker
        self._notify = notify
        self._threads = ThreadPoolExecutor(4, thread_name_prefix="toolkit-docker")
        self._per_thread = threading.local()
        self._clients: list[docker.DockerClient] = []
        self._preparing = asyncio.Lock()
        self._chores: set[asyncio.Task[None]] = set()
        self._unremoved: set[str] = set()
        self._reaper: Reaper | None = None
        self._image = ""
        self.engine: dict[str, Any] = {}
        self._use_fifos = False
        self.fifos_have_worked = False

    async def start(self, on_data: OnData, on_exit: OnExit, *, checker: bool = False) -> "ContainerSandbox":
        async with self._preparing:
            if not self._image:
                await self._prepare()
        assert self._reaper
        fifos = FifoChannel(self._reaper.folder(), on_data) if self._use_fifos else None
        sandbox = ContainerSandbox(self, fifos, on_exit)
        try:
            await sandbox.open(self._settings(self._reaper.owner, fifos, checker), on_data)
        except BaseException:
            sandbox.kill()
            raise
        self._retry_removals()
        return sandbox

    def try_another_channel(self) -> bool:
        # SELinux, or an engine that sees other paths than we do, keeps a worker from its FIFOs.
        if self.fifos_have_worked or not self._image:
            return False
        self._use_fifos = False
        return True

    async def aclose(self) -> None:
        self._retry_removals()
        while self._chores:
            await asyncio.wait(self._chores)
        if self._reaper:
            self._reaper.dismiss()
        self._threads.shutdown(wait=False, cancel_futures=True)
        for client in self._clients:
            client.close()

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
                self._image = ""  # The engine restarted, or lost the image: look at it afresh.
            raise

    async def remove(self, name: str) -> None:
        """An engine that returns removes only those containers by itself that it had started."""
        try:
            await self.ask("Cannot remove a container", lambda api: remove_container(api, name))
        except SandboxError:
            self._unremoved.add(name)

    def _retry_removals(self) -> None:
        while self._unremoved:
            self.in_background(self.remove(self._unremoved.pop()))

    def in_background(self, chore: Any) -> None:
        task = asyncio.create_task(chore)
        self._chores.add(task)
        task.add_done_callback(self._chores.discard)

    async def _prepare(self) -> None:
        loop = asyncio.get_running_loop()

        def notify(line: str) -> None:
            loop.call_soon_threadsafe(self._notify, line)

        def prepare(api: docker.APIClient) -> tuple[dict[str, Any], str]:
            engine = api.info()
            _remove_abandoned(api)
            return engine, ensure_image(api, engine, self._worker, notify)

        self.engine, self._image = await self.ask("Cannot prepare the Session image", prepare)
        self._reaper = self._reaper or Reaper(containers=True)
        # A FIFO joins only processes of one kernel, which rules out Docker Desktop's virtual machine.
        shares_kernel = not engine_is_remote() and self.engine["KernelVersion"] == os.uname().release
        self._use_fifos = shares_kernel and os.environ.get("TOOLKIT_CHANNEL") != "attach"

    def _settings(
        self, owner: str, fifos: FifoChannel | None, checker: bool
    ) -> Callable[[docker.APIClient], dict[str, Any]]:
        image, engine = self._image, self.engine
        command = launch.worker_command(
            DENO_IN_IMAGE,
            WORKER_IN_IMAGE,
            _CHANNEL_IN_CONTAINER if fifos else None,
            limit_data=not engine.get("MemoryLimit"),
            scratch=_SCRATCH_IN_CONTAINER if checker else "",
        )
        return lambda api: {
            "image": image,
            "entrypoint": command,
            "user": "65534:65534",
            "working_dir": "/",
            "environment": launch.ENVIRONMENT,
            "labels": {OWNER_LABEL: owner},
            "use_config_proxy": False,  # Or the user's proxy passwords would enter the environment.
            "stdin_open": True,  # With `detach` off, stdin closes when we do: that is the lifeline.
            "detach": False,
            "stop_signal": "SIGKILL",  # Its first process ignores SIGTERM, so a stopping engine would wait 10 s.
            "host_config": api.create_host_config(
                network_mode="none",
                ipc_mode="none",
                read_only=True,
                cap_drop=["ALL"],
                security_opt=["no-new-privileges"],
                mem_limit=f"{launch.CONTAINER_MEMORY_MIB}m",
                memswap_limit=f"{launch.CONTAINER_MEMORY_MIB}m",
                nano_cpus=10**9 if engine.get("CpuCfsQuota") else None,
                pids_limit=_MAX_PIDS,
                log_config=LogConfig(type="none"),
                auto_remove=True,
                tmpfs={_SCRATCH_IN_CONTAINER: "size=64m,mode=1777,noexec"} if checker else None,
                mounts=[_channel_mount(api, fifos)] if fifos else [],
            ),
        }


class ContainerSandbox:
    channel: Channel

    def __init__(self, provider: ContainerProvider, fifos: FifoChannel | None, on_exit: OnExit) -> None:
        self._provider = provider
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
        self._opening = asyncio.ensure_future(self._provider.ask("Cannot start a container", create_and_start))
        main, *lifelines = await asyncio.shield(self._opening)
        self._opening = None
        self._streams = [AttachedStream(main, _ignore if self._fifos else on_data, self._last_words.add, self._closed)]
        self._streams += [AttachedStream(each, _ignore, _ignore, lambda: None) for each in lifelines]
        self.channel = self._fifos or self._streams[0]

    def connected(self) -> None:
        if self._fifos:
            self._provider.fifos_have_worked = True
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
        self._provider.in_background(self._remove())

    async def limits(self) -> dict[str, str]:
        found = await self._provider.ask("Cannot inspect a container", lambda api: api.inspect_container(self._id))
        host, engine = found["HostConfig"], self._provider.engine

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
            self._provider.in_background(self._report_exit())
            self.kill()

    async def _report_exit(self) -> None:
        cause = self._last_words.cause()
        if cause is None:
            try:
                await self._provider.ask("the Docker engine stopped", lambda api: api.ping())
                cause = "its container was killed, or the Docker engine is stopping"
            except SandboxError:
                cause = "the Docker engine stopped"
        self._on_exit(cause)

    async def _remove(self) -> None:
        with contextlib.suppress(SandboxError):
            for socket in await self._opening if self._opening else ():
                AttachedStream(socket, _ignore, _ignore, lambda: None).close()
        await self._provider.remove(self._name)


def _channel_mount(api: docker.APIClient, fifos: FifoChannel) -> Mount:
    return Mount(_CHANNEL_IN_CONTAINER, path_on_engine(api, fifos.folder), type="bind", read_only=True)


def _ignore(data: bytes) -> None:
    pass


def _remove_abandoned(api: docker.APIClient) -> None:
    """A live owner starts a container at once, so one that has long stood still was left by a crash of its machine."""
    for container in api.containers(all=True, filters={"label": OWNER_LABEL, "status": ["created", "exited", "dead"]}):
        if time.time() - container["Created"] > _ABANDONED_AFTER_SECONDS:
            with contextlib.suppress(docker.errors.APIError):
                api.remove_container(container["Id"])
