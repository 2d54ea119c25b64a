"""Gives each worker a single-use container, and decides how that is locked down."""

import asyncio
import contextlib
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import docker
import docker.errors
from docker.types import LogConfig, Mount

from toolkit.sandbox import launch
from toolkit.sandbox.engine import engine_is_remote
from toolkit.sandbox.engine_requests import EngineRequests
from toolkit.sandbox.fifo import FifoChannel
from toolkit.sandbox.interface import OnData, OnExit
from toolkit.sandbox.own_mounts import path_on_engine
from toolkit.sandbox.reaper import OWNER_LABEL, Reaper
from toolkit.sandbox.session_container import ContainerSandbox
from toolkit.sandbox.session_image import DENO_IN_IMAGE, WORKER_IN_IMAGE, ensure_image

_CHANNEL_IN_CONTAINER = "/channel"
_SCRATCH_IN_CONTAINER = "/scratch"
_MAX_PIDS = 128
_ABANDONED_AFTER_SECONDS = 600


class ContainerProvider:
    def __init__(self, worker: Path, notify: Callable[[str], None]) -> None:
        self._worker = worker
        self._notify = notify
        self._requests = EngineRequests(self._forget_engine)
        self._preparing = asyncio.Lock()
        self._reaper: Reaper | None = None
        self._image = ""
        self._engine: dict[str, Any] = {}
        self._use_fifos = False
        self._fifos_have_worked = False

    async def start(self, on_data: OnData, on_exit: OnExit, *, checker: bool = False) -> ContainerSandbox:
        async with self._preparing:
            if not self._image:
                await self._prepare()
        assert self._reaper
        fifos = FifoChannel(self._reaper.folder(), on_data) if self._use_fifos else None
        sandbox = ContainerSandbox(self._requests, fifos, on_exit, self._trust_fifos)
        try:
            await sandbox.open(self._settings(self._reaper.owner, fifos, checker), on_data)
        except BaseException:
            sandbox.kill()
            raise
        self._requests.retry_removals()
        return sandbox

    def try_another_channel(self) -> bool:
        # SELinux, or an engine that sees other paths than we do, keeps a worker from its FIFOs.
        if self._fifos_have_worked or not self._image:
            return False
        self._use_fifos = False
        return True

    async def aclose(self) -> None:
        await self._requests.aclose()
        if self._reaper:
            self._reaper.dismiss()

    def _forget_engine(self) -> None:
        self._image = ""

    def _trust_fifos(self) -> None:
        self._fifos_have_worked = True

    async def _prepare(self) -> None:
        loop = asyncio.get_running_loop()

        def notify(line: str) -> None:
            loop.call_soon_threadsafe(self._notify, line)

        def prepare(api: docker.APIClient) -> tuple[dict[str, Any], str]:
            engine = api.info()
            _remove_abandoned(api)
            return engine, ensure_image(api, engine, self._worker, notify)

        self._engine, self._image = await self._requests.ask("Cannot prepare the Session image", prepare)
        self._reaper = self._reaper or Reaper(containers=True)
        # A FIFO joins only processes of one kernel, which rules out Docker Desktop's virtual machine.
        shares_kernel = not engine_is_remote() and self._engine["KernelVersion"] == os.uname().release
        self._use_fifos = shares_kernel and os.environ.get("TOOLKIT_CHANNEL") != "attach"

    def _settings(
        self, owner: str, fifos: FifoChannel | None, checker: bool
    ) -> Callable[[docker.APIClient], dict[str, Any]]:
        image, engine = self._image, self._engine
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


def _channel_mount(api: docker.APIClient, fifos: FifoChannel) -> Mount:
    return Mount(_CHANNEL_IN_CONTAINER, path_on_engine(api, fifos.folder), type="bind", read_only=True)


def _remove_abandoned(api: docker.APIClient) -> None:
    """A live owner starts a container at once, so one that has long stood still was left by a crash of its machine."""
    for container in api.containers(all=True, filters={"label": OWNER_LABEL, "status": ["created", "exited", "dead"]}):
        if time.time() - container["Created"] > _ABANDONED_AFTER_SECONDS:
            with contextlib.suppress(docker.errors.APIError):
                api.remove_container(container["Id"])
