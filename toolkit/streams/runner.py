"""Where a stream's commands run: on the host, or in its container."""

import contextlib
import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Protocol

from toolkit.errors import ToolkitError
from toolkit.streams import process
from toolkit.streams.process import Report
from toolkit.streams.record import Record
from toolkit.streams.stream import Stream

if TYPE_CHECKING:
    from toolkit.streams.container import ContainerRunner


class Runner(Protocol):
    def describe(self) -> str:
        """Where commands run, to follow "runs"."""

    def run(self, argv: Sequence[str]) -> int:
        """Runs a command in the worktree, reporting its output live."""

    def attach(self, argv: Sequence[str]) -> int:
        """Runs a command, or without one a shell, on this process's own input and output."""

    def frozen(self) -> AbstractContextManager[None]:
        """Surrounds host git's work on the worktree's files and index."""


class HostRunner:
    def __init__(self, stream: Stream, report: Report) -> None:
        self._stream = stream
        self._report = report

    def describe(self) -> str:
        return "on the host, with your own access"

    def run(self, argv: Sequence[str]) -> int:
        return process.run_live(argv, self._stream.worktree, self._report)

    def attach(self, argv: Sequence[str]) -> int:
        return process.replace_process(argv or [os.environ.get("SHELL") or "sh"], self._stream.worktree)

    @contextlib.contextmanager
    def frozen(self) -> Iterator[None]:
        yield


def runner_for(stream: Stream, report: Report) -> Runner:
    return container_of(stream, report) if stream.contained else HostRunner(stream, report)


def container_of(stream: Stream, report: Report, record: Record | None = None) -> "ContainerRunner":
    from toolkit.streams.container import ContainerRunner  # It imports docker, which streams on the host never need.

    return ContainerRunner(stream, report, record)


def run_step(runner: Runner, name: str, argv: Sequence[str], report: Report, next_step: str) -> None:
    """Runs the project's install or check command, which must succeed."""
    report(f"Running the {name} {runner.describe()}: {shlex.join(argv)}")
    if code := runner.run(argv):
        raise ToolkitError(f"The {name} failed", f"`{shlex.join(argv)}` exited with status {code}", next_step)
