"""Kills commands when their engine ends, however it ends. It runs as a script, on the standard library alone.

Each line of its stdin lists the process sessions that are alive. At the end of stdin, it kills those last listed.
"""

import contextlib
import os
import signal
import sys


def kill_session(leader: int) -> None:
    """Kills the leader's group and, where /proc lists them, the groups that programs like `timeout` split off."""
    with contextlib.suppress(OSError):
        os.killpg(leader, signal.SIGKILL)
    for name in os.listdir("/proc") if os.path.isdir("/proc") else ():
        with contextlib.suppress(OSError):
            if name.isdigit() and os.getsid(int(name)) == leader:
                os.killpg(os.getpgid(int(name)), signal.SIGKILL)


if __name__ == "__main__":
    leaders: list[str] = []
    for line in sys.stdin:
        leaders = line.split()
    for each in leaders:
        kill_session(int(each))
