"""Works one stream through `codeless`, killing some of its commands. It repeats those, and does what errors advise."""

import contextlib
import os
import random
import re
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.soak_site import BIN, HANG_SECONDS, Findings, Violation, proc

_PROPOSAL = "# {title}\n\n## Why\nw\n\n## Change\nc\n\n## Acceptance\na\n\n## Decisions\nd\n"
_BUSY = ("Another command is working", "A landing is running", "landing lock is taken")
_CHANGING = {b"add", b"branch", b"checkout", b"commit", b"merge", b"rebase", b"reset", b"update-ref"}
_MOST_TRIES = 60
_BROKEN_CHANCE = 0.15
_CONFLICT_CHANCE = 0.3


def git(folder: Path, *arguments: str) -> str:
    done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise Violation(f"`git {' '.join(arguments)}` failed: {done.stderr}")
    return done.stdout.strip()


class Developer:
    def __init__(self, root: Path, slug: str, kill_chance: float, findings: Findings, rng: random.Random) -> None:
        self.slug = slug
        self.worktree = root / ".codeless/state/worktree" / slug
        self.documents = root / ".codeless/state/stream" / slug
        self.file = f"work/{slug}.txt"
        self.titles: list[str] = []
        """Of the changes that have landed. Each adds its title to `file`."""
        self._root, self._kill_chance, self._findings = root, kill_chance, findings
        # Two, since the number of commands that it takes varies from run to run.
        self._work_rng, self._kill_rng = random.Random(rng.random()), random.Random(rng.random())
        self._seconds: dict[str, float] = {}
        self._history: list[str] = []
        self._commit = ""

    def create(self) -> None:
        self._until_done(["create", self.slug], {"already exists": None})

    def remove(self) -> None:
        self._until_done(["remove", self.slug], {"no stream": None})

    def approve(self) -> None:
        (self.documents / "change.md").write_text(_PROPOSAL.format(title=self._title))
        self._until_done(["approve", f"{self.slug}-planner"], {"it is behind": self._catch_up}, self.worktree)

    def land_changes(self, count: int) -> None:
        for number in range(count):
            if number:
                self._catch_up()
                self.approve()
            self._write_change(is_broken=self._work_rng.random() < _BROKEN_CHANCE)
            remedies = {"conflicts with": self._resolve, "The check failed": self._fix, "it has no commit": None}
            self._until_done(["land", self.slug], remedies)
            self._commit = git(self._root, "rev-parse", f"stream/{self.slug}")
            self.titles.append(self._title)
            self._findings.progress(f"Landed {self.titles[-1]}")

    @property
    def _title(self) -> str:
        return f"{self.slug} change {len(self.titles) + 1}"

    def _write_change(self, *, is_broken: bool) -> None:
        lines = [*self.titles, self._title, *["BROKEN"] * is_broken]
        (self.worktree / self.file).write_text("\n".join(lines) + "\n")
        if self._work_rng.random() < _CONFLICT_CHANCE:
            (self.worktree / "shared.txt").write_text(f"{self._title}\n")
        self._until_done(["commit", self.slug, "-m", self._title], {})

    def _resolve(self) -> None:
        self._findings.count("Conflicts resolved")
        (self.worktree / "shared.txt").write_text(f"{self._title}\n")

    def _fix(self) -> None:
        if "BROKEN" not in (self.worktree / self.file).read_text():
            raise self._violation("failed the check of a sound change")
        self._findings.count("Broken changes refused, then fixed")
        self._write_change(is_broken=False)

    def _catch_up(self) -> None:
        if self.titles:
            change = self.documents / f"changes/{len(self.titles):03}.md"
            self._until_done(["next", str(change), self._commit], {}, self.worktree)
        else:  # `open` would move the stream into a container.
            git(self.worktree, "merge", "--quiet", "--ff-only", "main")

    def _until_done(
        self, arguments: list[str], remedies: dict[str, Callable[[], None] | None], folder: Path | None = None
    ) -> None:
        """`remedies` holds the errors to expect. `None` is for one which says that a killed try had finished."""
        was_killed, tries = False, 0
        while (tries := tries + 1) <= _MOST_TRIES:
            self._findings.check_time()
            if arguments[0] == "land":
                self._wait_for_turn()
            code, said = self._run(arguments, folder or self._root)
            error = said.rpartition("codeless: ")[2]
            known = next((text for text in remedies if text in error), "")
            if "Traceback" in said:
                raise self._violation("crashed")
            if code == 0 or (known and was_killed and not remedies[known]):
                return
            if code == -signal.SIGKILL:
                was_killed = True
            elif remedy := remedies.get(known):
                remedy()
            elif any(text in error for text in _BUSY):
                self._findings.count("Refused as busy, then repeated")
                time.sleep(0.2)
            elif stale := re.search(rf"{re.escape(str(self._root))}/\.git/\S+\.lock\b", error):
                self._findings.count("Lock files of a killed git deleted, as advised")
                Path(stale[0]).unlink(missing_ok=True)
            else:
                raise self._violation("is stuck")
        raise self._violation(f"was not done after {_MOST_TRIES} tries")

    def _wait_for_turn(self) -> None:
        """Landings do not queue. Without this, refusals would take most of the processor."""
        owner = self._root / ".codeless/state/.land-lock/owner"
        while True:
            self._findings.check_time()
            try:
                if owner.read_text().strip() == self.slug:
                    return
            except FileNotFoundError:
                return
            time.sleep(self._kill_rng.uniform(0.1, 2))

    def _run(self, arguments: list[str], folder: Path) -> tuple[int, str]:
        name, began = arguments[0], time.monotonic()
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        argv = [BIN / "codeless", *arguments]
        with subprocess.Popen(argv, cwd=folder, text=True, start_new_session=True, **pipes) as process:
            doomed = self._kill_rng.random() < self._kill_chance
            how = self._kill(process, name) if doomed else ""
            try:
                said = process.communicate(timeout=HANG_SECONDS)[0] + how
            except subprocess.TimeoutExpired:
                process.kill()
                raise self._violation(f"hung in `{name}`, after") from None
        self._history.append(f"$ codeless {' '.join(arguments)}\n{said.strip()}")
        self._findings.count("Commands")
        if process.returncode == 0:
            self._seconds[name] = time.monotonic() - began
        elif process.returncode == -signal.SIGKILL:
            self._findings.count(f"Faults: `{name}` killed")
        return process.returncode, said

    def _kill(self, process: subprocess.Popen[str], name: str) -> str:
        """At any time, and alone; or with its git, in the few milliseconds in which that changes something."""
        rng, deadline = self._kill_rng, time.monotonic() + HANG_SECONDS
        if with_git := name != "approve" and rng.random() < 0.5:
            for _ in range(rng.choice([1, 1, 2])):
                while process.poll() is None and time.monotonic() < deadline and not _is_changing(process.pid):
                    time.sleep(0.002)
                time.sleep(rng.uniform(0, 0.015))
        else:  # The first part of its time goes into starting Python, where a kill would show nothing.
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(self._seconds.get(name, 2) * rng.uniform(0.35, 1))
        if process.poll() is not None:
            return ""
        (os.killpg if with_git else os.kill)(process.pid, signal.SIGKILL)
        return "(killed with its git)" if with_git else "(killed)"

    def _violation(self, what: str) -> Violation:
        return Violation("\n".join([f"The stream {self.slug} {what}:", *self._history[-4:]]))


def _is_changing(pid: int) -> bool:
    commands = [proc(int(child), "cmdline").split(b"\0") for child in proc(pid, f"task/{pid}/children").split()]
    return any(argv[0].endswith(b"git") and _CHANGING.intersection(argv) for argv in commands)
