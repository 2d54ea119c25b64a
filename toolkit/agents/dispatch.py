"""Runs a fresh implementer on the active change, and waits until it has really finished."""

import contextlib
import os
import signal
import time
import uuid
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from toolkit.agents.attempt import Attempt
from toolkit.agents.launch import Launch
from toolkit.agents.panes import current_panes
from toolkit.agents.panes.interface import Running
from toolkit.agents.preflight import prepare
from toolkit.agents.presence import POLL_SECONDS, Events, is_running, place_of
from toolkit.agents.role_config import load_role_config
from toolkit.errors import ToolkitError
from toolkit.streams import metrics
from toolkit.streams.changes import require_active
from toolkit.streams.handoff import template_call
from toolkit.streams.process import Report
from toolkit.streams.runner import runner_for
from toolkit.streams.stream import Stream

LONGEST_FEEDBACK = 100_000
_EXIT_SECONDS = 10
_STOP_SECONDS = 2  # Pi does not leave while a question is open.


def dispatch(stream: Stream, path: str | Path, report: Report, feedback: str | None = None) -> Attempt:
    """Returns only if the implementer settled. With `feedback`, it is asked to correct the work that is there."""
    if feedback is not None and not (feedback.strip() and len(feedback) <= LONGEST_FEEDBACK):
        why = f"the feedback is empty, or longer than {LONGEST_FEEDBACK:,} characters"
        raise ToolkitError("Cannot ask for rework", why, "Say briefly what to change.")
    # Held throughout, so that nothing commits, lands or abandons half-written work.
    with stream.busy():
        stream.verify(rebasing=True)
        change = require_active(stream, path)
        if not _within(3, lambda: not is_running(stream, "implementer")):
            raise ToolkitError(f"An implementer of {stream.slug} is still running", "", "Quit it in its pane.")
        project = load_role_config(stream)
        launch = prepare(stream, "implementer", project, template_call("implement", change.path))
        launch = replace(launch, feedback=feedback or "", dispatcher=os.getpid())
        report(f"Implementer: {launch.describe_selection()}. Its tools run {runner_for(stream, report).describe()}.")
        launch.write()
        events, attempt, attempt_id, started = Events(launch), Attempt(), str(uuid.uuid4()), metrics.now()

        def record() -> None:
            metrics.record_attempt(
                stream,
                change.number,
                report,
                attempt_id=attempt_id,
                outcome=attempt.outcome or "unfinished",
                tokens=attempt.tokens,
                cost=attempt.cost,
                kind="rework" if feedback else "dispatch",
                startedAt=started,
                cause=attempt.cause or None,
                **launch.selection,
            )

        running = current_panes().start_implementer(launch, place_of(stream, "planner") or {})
        try:
            metrics.record_dispatch(stream, change.number, report)
            record()  # So that an attempt shows even if we are killed.
            report(f"Implementing {change.label}, “{change.title}”, {running.where}")
            _watch(running, events, attempt, project.options.dispatch_timeout_seconds, report)
        except ToolkitError as error:
            attempt.end("crashed", str(error))
        finally:
            attempt.end("cancelled", "the dispatch was interrupted")
            try:
                _stop(running, events, attempt)
                # Its companion is the last to go, once the commands that it left in the container have ended.
                _within(_EXIT_SECONDS, lambda: not is_running(stream, "implementer"))
            finally:
                record()
        if attempt.outcome != "settled":
            raise _failure(launch, attempt)
        require_active(stream, path)
        report(f"The implementer settled ({attempt.describe_usage()}).")
        return attempt


def _watch(running: Running, events: Events, attempt: Attempt, seconds: int, report: Report) -> None:
    events.await_activation(running.ending)
    deadline = time.monotonic() + seconds
    while attempt.outcome is None:
        time.sleep(POLL_SECONDS)
        ending = running.ending()  # Before the events, so that its last ones are not missed.
        for event in events:
            attempt.take(event, report)
        if ending:
            attempt.end("crashed", ending)
        elif running.blocked():
            attempt.end("blocked", "it stopped to ask a person")
        elif time.monotonic() > deadline:
            attempt.end("timed-out", f"it was still working after {seconds} s (`dispatchTimeoutSeconds`)")


def _stop(running: Running, events: Events, attempt: Attempt) -> None:
    """Sees Pi gone, so that no file changes during the review. One that settled leaves by itself."""

    def gone() -> bool:
        for event in events:
            attempt.take(event, lambda _: None)
        if events.pid is None or not _signal(events.pid, 0):
            return True
        with contextlib.suppress(ToolkitError):
            return running.ending() is not None
        return False

    try:
        patience = _EXIT_SECONDS if attempt.outcome == "settled" else 0
        for how in (signal.SIGTERM, signal.SIGKILL):
            if _within(patience, gone) or events.pid is None:
                return
            _signal(events.pid, how)
            patience = _STOP_SECONDS
    finally:
        running.close()


def _signal(pid: int, number: int) -> bool:
    try:
        os.kill(pid, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def _within(seconds: float, condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() >= deadline:
            return False
        time.sleep(POLL_SECONDS)
    return True


def _failure(launch: Launch, attempt: Attempt) -> ToolkitError:
    return ToolkitError(
        f"The implementer did not finish ({attempt.outcome})",
        attempt.cause,
        f"Its work so far is kept: see `codeless diff {launch.slug}`, then dispatch again.",
    )
