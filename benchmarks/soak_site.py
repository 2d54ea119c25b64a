"""What both soaks share: folders of their own, a record of what they found, and threads that report to it."""

import contextlib
import os
import sys
import tempfile
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from unittest import mock

BIN = Path(sys.executable).parent
HANG_SECONDS = 120
"""Whatever takes longer than this has hung, however busy the machine is."""
_SHOWN_VIOLATIONS = 20


class Violation(Exception):
    """A broken promise, after which the soak cannot go on."""


class _Stopped(Exception):
    """Another thread has met a violation."""


class Findings:
    def __init__(self, seconds: float) -> None:
        self.figures: dict[str, object] = {}
        self.counts: Counter[str] = Counter()
        self.violations: list[str] = []
        self._began = time.monotonic()
        self._seconds = seconds
        self._stopped = False
        self._counting = threading.Lock()

    def count(self, what: str) -> None:
        with self._counting:
            self.counts[what] += 1

    def expect(self, holds: object, violation: str) -> None:
        if not holds:
            self.violations.append(violation)

    def check_time(self) -> None:
        if self._stopped:
            raise _Stopped
        if time.monotonic() - self._began > self._seconds:
            raise Violation(f"It was not done after {self._seconds:g} s")

    def wait_until(self, condition: Callable[[], object], what: str, seconds: float = HANG_SECONDS) -> None:
        deadline = time.monotonic() + seconds
        while not condition():
            self.check_time()
            if time.monotonic() > deadline:
                raise Violation(f"Waited {seconds:g} s in vain until {what}")
            time.sleep(0.05)

    def expect_none(self, leftovers: Callable[[], object], what: str) -> None:
        """Clean-up may lag, so only what stays is a violation."""
        try:
            self.wait_until(lambda: not leftovers(), what, HANG_SECONDS / 3)
        except Violation:
            self.violations.append(f"{what} left: {leftovers()}")

    @contextlib.contextmanager
    def catching(self) -> Iterator[None]:
        """Records what goes wrong inside, and has every other thread stop."""
        try:
            yield
        except _Stopped:
            pass
        except Exception as error:
            self.violations.append(str(error) if isinstance(error, Violation) else traceback.format_exc())
            self._stopped = True

    def at_once(self, jobs: Iterable[Callable[[], None]]) -> None:
        threads = [threading.Thread(target=self.catching()(job), daemon=True) for job in jobs]
        for thread in threads:
            thread.start()
        try:
            for thread in threads:
                thread.join()
        except KeyboardInterrupt:
            self._stopped = True
            raise
        self.check_time()

    def progress(self, line: str) -> None:
        print(f"{time.monotonic() - self._began:5.0f} s  {line}", file=sys.stderr, flush=True)

    def table(self, title: str) -> str:
        rows = {name: f"{count:,}" for name, count in sorted(self.counts.items())} | self.figures
        rows |= {"Duration": f"{time.monotonic() - self._began:.0f} s", "Violations": len(self.violations)}
        lines = [f"| {title} | |", "|---|---|", *(f"| {name} | {value} |" for name, value in rows.items()), ""]
        return "\n".join([*lines, *(f"VIOLATION: {each}" for each in self.violations[:_SHOWN_VIOLATIONS])])


@contextlib.contextmanager
def private_folders() -> Iterator[Path]:
    """Keeps the soak from the user's settings and stored data, and puts whatever it leaves in one place."""
    names = {"XDG_CONFIG_HOME": "config", "XDG_STATE_HOME": "state", "XDG_RUNTIME_DIR": "run", "TMPDIR": "tmp"}
    # Under /tmp, because Unix sockets need short paths.
    with tempfile.TemporaryDirectory(prefix="soak-", dir="/tmp") as folder, mock.patch.dict(os.environ):
        home = Path(folder).resolve()
        for variable, name in names.items():
            (home / name).mkdir(mode=0o700)
            os.environ[variable] = str(home / name)
        for variable in ("TOOLKIT_CONFIG", "TOOLKIT_ISOLATION", "TMUX", "HERDR_ENV"):
            os.environ.pop(variable, None)
        yield home


def temporary_files(home: Path) -> list[str]:
    """Logs and lock files stay by design: there is one of each, however much was done."""
    lasting = (".log", ".lock", ".starting")
    found = [path for path in (home / "run").rglob("*") if not path.is_dir() and path.suffix not in lasting]
    return [str(path) for path in (*found, *home.glob("run/toolkit/channels/*"), *(home / "tmp").iterdir())]


def proc(pid: int, name: str) -> bytes:
    """A file of a process, or nothing if it has gone."""
    try:
        return Path(f"/proc/{pid}/{name}").read_bytes()
    except OSError:
        return b""
