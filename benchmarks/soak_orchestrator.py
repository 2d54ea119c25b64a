"""The soak's orchestrator: its settings, the two ways to ask it, and what /proc says of it."""

import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomlkit

from benchmarks.soak_site import BIN, HANG_SECONDS, Findings, Violation, proc
from toolkit.server import client

_EVERYTHING = "@modelcontextprotocol/server-everything/dist/index.js"


class Orchestrator:
    def __init__(self, home: Path, max_sessions: int, findings: Findings) -> None:
        self.project = str(home / "project")
        self.servers = {"sdk": {"command": sys.executable, "args": [str(Path(__file__).with_name("soak_server.py"))]}}
        if modules := os.environ.get("TOOLKIT_TEST_NODE_MODULES"):
            self.servers["everything"] = {"command": "node", "args": [os.path.join(modules, _EVERYTHING), "stdio"]}
        self._findings = findings
        self._log = home / "orchestrator.log"
        self._seen: set[tuple[int, bytes]] = set()
        os.mkdir(self.project)
        (home / "config/toolkit").mkdir()
        settings = {"isolation": "docker", "max_sessions": max_sessions, "servers": self.servers}
        (home / "config/toolkit/config.toml").write_text(tomlkit.dumps(settings))

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        with self._log.open("w") as log:
            self._process = self.spawn("serve", stdout=log, stderr=log)
        try:
            self._findings.wait_until(lambda: os.path.exists(client.socket_path(self.project)), "it listens")
            yield
            self.descendants(self._process.pid)
            self.spawn("stop").communicate(timeout=HANG_SECONDS)
            self._findings.expect(self._process.wait(HANG_SECONDS) == 0, "The orchestrator did not stop cleanly")
        finally:
            self._process.kill()
            self._process.wait()
            said = self._log.read_text()
            self._findings.expect("Traceback" not in said and "Warning" not in said, f"Its log says: {said[-4000:]}")

    def ask(self, command: str, **fields: Any) -> dict[str, Any]:
        try:
            return client.request(self.project, command, fields, lambda notice: None, start=False)
        except TimeoutError:
            raise Violation(f"`{command}` hung: {str(fields)[:300]}") from None

    def run(self, *arguments: str) -> Any:
        """The answer of the `toolkit` command."""
        process = self.spawn(*arguments, "--json")
        try:
            out, err = process.communicate(timeout=HANG_SECONDS)
        finally:
            process.kill()
        if not out:
            raise Violation(f"`toolkit {arguments[0]}` gave no answer: {err.decode()}")
        return json.loads(out)

    def spawn(self, *arguments: str, **options: Any) -> subprocess.Popen[bytes]:
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([BIN / "toolkit", *arguments], cwd=self.project, **pipes | options)

    def resident_mib(self) -> float:
        return int(proc(self._process.pid, "statm").split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20

    def descriptors(self) -> int:
        return len(os.listdir(f"/proc/{self._process.pid}/fd"))

    def server_pid(self, name: str) -> int | None:
        wanted = [os.fsencode(each) for each in self.servers[name]["args"]]
        pids = self.descendants(self._process.pid)
        return next((pid for pid in pids if proc(pid, "cmdline").split(b"\0")[1:-1] == wanted), None)

    def descendants(self, pid: int) -> list[int]:
        """They are remembered, for `survivors`."""
        found = []
        with contextlib.suppress(OSError):
            for thread in os.listdir(f"/proc/{pid}/task"):
                for child in map(int, proc(pid, f"task/{thread}/children").split()):
                    self._seen.add((child, _started(child)))
                    found += [child, *self.descendants(child)]
        return found

    def survivors(self) -> list[bytes]:
        commands = [proc(pid, "cmdline") for pid, started in self._seen if _started(pid) == started]
        return list(filter(None, commands))


def _started(pid: int) -> bytes:
    """Tells a process from a later one with its id."""
    return b"".join(proc(pid, "stat").rpartition(b")")[2].split()[19:20])
