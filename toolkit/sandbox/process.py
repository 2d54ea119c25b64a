"""The fallback without Docker: the same worker, with the same denied permissions, as a subprocess."""

import asyncio
import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from toolkit.errors import SandboxError
from toolkit.sandbox import launch
from toolkit.sandbox.fifo import FifoChannel
from toolkit.sandbox.interface import Channel, OnData, OnExit
from toolkit.sandbox.reaper import Reaper


class ProcessProvider:
    def __init__(self, worker: Path) -> None:
        self._worker = worker
        self._reaper: Reaper | None = None

    async def start(self, on_data: OnData, on_exit: OnExit, *, checker: bool = False) -> "ProcessSandbox":
        deno = launch.deno_path()
        self._reaper = self._reaper or Reaper(containers=False)
        channel = FifoChannel(self._reaper.folder(), on_data)
        scratch = tempfile.mkdtemp(dir=self._reaper.folder()) if checker else ""
        command = launch.worker_command(deno, str(self._worker), channel.folder, limit_data=True, scratch=scratch)
        try:
            return ProcessSandbox(command, channel, on_exit, scratch)
        except OSError as error:
            channel.close()
            raise SandboxError("Cannot start Deno", str(error), "Run `toolkit doctor`.") from error

    def try_another_channel(self) -> bool:
        return False

    async def aclose(self) -> None:
        if self._reaper:
            self._reaper.dismiss()


class ProcessSandbox:
    def __init__(self, command: list[str], fifos: FifoChannel, on_exit: OnExit, scratch: str) -> None:
        self._scratch = scratch
        self.channel: Channel = fifos
        self._fifos = fifos
        self._on_exit = on_exit
        self._last_words = launch.LastWords()
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            cwd="/",
            env=launch.ENVIRONMENT,
            start_new_session=True,
        )
        assert self._process.stderr
        self._stderr = self._process.stderr.fileno()
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(self._stderr, self._read_stderr)

    def connected(self) -> None:
        self._fifos.unlink()

    def poll(self) -> None:
        self._fifos.poll()

    def kill(self) -> None:
        if self._process.returncode is not None:
            return
        self._loop.remove_reader(self._stderr)
        self.channel.close()
        with contextlib.suppress(ProcessLookupError, PermissionError):  # macOS says the latter of a dead group.
            os.killpg(self._process.pid, signal.SIGKILL)
        # Closes the pipes and reaps the shell, which holds nothing that could make this wait.
        self._process.__exit__(None, None, None)
        if self._scratch:
            shutil.rmtree(self._scratch, ignore_errors=True)

    async def limits(self) -> dict[str, str]:
        enforced = sys.platform == "linux"
        return {
            "container": "none: only Deno's permissions separate Cells from this machine",
            "memory": f"{launch.PROCESS_DATA_MIB} MiB of data" if enforced else "NOT limited beyond the heap",
            "cpu": "NOT limited",
            "processes": "NOT limited",
            "channel": "FIFOs",
        }

    def _read_stderr(self) -> None:
        if data := os.read(self._stderr, 65536):
            self._last_words.add(data)
            return
        self.kill()
        self._on_exit(self._last_words.cause() or "its process was killed")
