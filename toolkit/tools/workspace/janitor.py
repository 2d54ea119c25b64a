"""Clears up after an engine, however it ends. It also runs as a script, on the standard library alone.

Each line of its stdin lists the process sessions that are alive and the drafts that are being written. At the end of
stdin, it kills and deletes those last listed.
"""

import contextlib
import json
import os
import signal
import subprocess
import sys


class Janitor:
    def __init__(self) -> None:
        self.leaders: set[int] = set()
        self.drafts: set[str] = set()
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        """Does nothing if it runs. Raises `OSError`."""
        if not self._process or self._process.poll() is not None:
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", __file__],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                cwd="/",
                start_new_session=True,
            )

    def tell(self) -> None:
        """Passes on `leaders` and `drafts` as they are now."""
        if self._process and self._process.stdin:
            with contextlib.suppress(BrokenPipeError):
                self._process.stdin.write(json.dumps([[*self.leaders], [*self.drafts]]).encode() + b"\n")

    def close(self) -> None:
        while self.leaders:
            kill_session(self.leaders.pop())
        if self._process:
            self._process.kill()
            self._process.communicate()
            self._process = None


def kill_session(leader: int) -> None:
    """Kills the leader's group and, where /proc lists them, the groups that programs like `timeout` split off."""
    with contextlib.suppress(OSError):
        os.killpg(leader, signal.SIGKILL)
    for name in os.listdir("/proc") if os.path.isdir("/proc") else ():
        with contextlib.suppress(OSError):
            if name.isdigit() and os.getsid(int(name)) == leader:
                os.killpg(os.getpgid(int(name)), signal.SIGKILL)


def _clear_up_at_the_end() -> None:
    last = b"[[], []]"
    for line in sys.stdin.buffer:
        last = line if line.endswith(b"\n") else last
    leaders, drafts = json.loads(last)
    for leader in leaders:
        kill_session(leader)
    for draft in drafts:
        with contextlib.suppress(OSError):
            os.unlink(draft)


if __name__ == "__main__":
    _clear_up_at_the_end()
