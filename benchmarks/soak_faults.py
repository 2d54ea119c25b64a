"""The faults that the soak deals to Sessions, and which failures they excuse."""

import contextlib
import json
import math
import os
import random
import signal
import subprocess
import time

import docker.errors

from benchmarks.soak_engine import Engine
from benchmarks.soak_orchestrator import Orchestrator
from benchmarks.soak_site import Findings

CONTAINER_KILLS = "Faults: containers killed"
_NEVER_ENDS = ("for (;;) {}", "await tools.sleep({ms: 600000})")
# The orchestrator may not yet have seen a server's death when the next call arrives.
_NOTICE_SECONDS = 5


class Faults:
    def __init__(self, orchestrator: Orchestrator, engine: Engine, findings: Findings, rng: random.Random) -> None:
        self._orchestrator, self._engine, self._findings, self._rng = orchestrator, engine, findings, rng
        self._server_kills: dict[str, float] = {}
        self._outage = (math.inf, math.inf)

    def excuses_call(self, server: str, began: float) -> bool:
        return self._server_kills.get(server, -math.inf) > began - _NOTICE_SECONDS

    def excuses_session(self, created: float) -> bool:
        """Whether the engine was down at some time since then."""
        return self._outage[0] < time.monotonic() and created < self._outage[1]

    def kill_container(self) -> None:
        """Whichever it is: a Session's, a warm one, the compiler's, or one that is starting."""
        self._findings.wait_until(self._try_to_kill_container, "a container could be killed")
        self._findings.count(CONTAINER_KILLS)

    def kill_server(self) -> None:
        name = self._rng.choice(sorted(self._orchestrator.servers))

        def kill() -> int | None:
            if pid := self._orchestrator.server_pid(name):
                self._server_kills[name] = math.inf
                os.kill(pid, signal.SIGKILL)
                self._findings.wait_until(lambda: self._orchestrator.server_pid(name) != pid, "a killed server is gone")
                self._server_kills[name] = time.monotonic()
            return pid

        self._findings.wait_until(kill, f"the server {name} runs again")
        self._findings.count("Faults: upstream servers killed")

    def kill_command(self) -> None:
        """A `toolkit exec` dies in mid-Cell, which must end its Session."""
        name = f"doomed-{self._rng.getrandbits(32):x}"
        command = self._orchestrator.spawn("exec", "--name", name, self._rng.choice(_NEVER_ENDS))

        def state() -> str:
            answer = self._orchestrator.ask("result", session=name)
            return answer.get("error", {}).get("code") or answer["result"]

        try:
            self._findings.wait_until(lambda: state() != "unknown" or command.poll(), "a command's Cell has started")
            time.sleep(self._rng.uniform(0, 0.3))
        finally:
            command.kill()
            command.communicate()
        self._findings.wait_until(lambda: state() != "pending", "a killed command's Session has ended")
        self._findings.count("Faults: commands killed")

    def kill_mcp_client(self) -> None:
        """A `toolkit mcp` dies at any time from its first container on, with containers and servers of its own."""
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "soak", "version": "1"}}
        call = {"name": "codemode_execute", "arguments": {"script": self._rng.choice(_NEVER_ENDS)}}
        messages = [
            {"id": 1, "method": "initialize", "params": hello},
            {"method": "notifications/initialized"},
            {"id": 2, "method": "tools/call", "params": call},
        ]
        known = self._engine.owners()
        with self._orchestrator.spawn("mcp", stdin=subprocess.PIPE, bufsize=0) as process:
            try:
                process.stdin.write(
                    "".join(json.dumps({"jsonrpc": "2.0", **each}) + "\n" for each in messages).encode()
                )
                self._findings.wait_until(lambda: self._engine.owners() - known, "`toolkit mcp` starts a container")
                time.sleep(self._rng.uniform(0, 1.5))
                self._orchestrator.descendants(process.pid)
            finally:
                process.kill()
        self._findings.count("Faults: `toolkit mcp` killed")

    def restart_engine(self) -> None:
        self._outage = (time.monotonic(), math.inf)
        self._engine.restart()
        self._outage = (self._outage[0], time.monotonic())
        self._findings.count("Faults: engine restarts")

    def _try_to_kill_container(self) -> bool:
        running = self._engine.containers(status="running")
        with self._engine.api() as api, contextlib.suppress(docker.errors.APIError):
            if running:
                api.kill(self._rng.choice(running))
                return True
        return False
