"""Opens a stream's planner, or shows the one that is running."""

from toolkit.agents.panes import current_panes
from toolkit.agents.panes.interface import Panes
from toolkit.agents.panes.terminal import TerminalPanes, has_terminal
from toolkit.agents.preflight import prepare_planner
from toolkit.agents.presence import Events, any_running, place_of
from toolkit.agents.role_config import load_role_config
from toolkit.errors import ToolkitError
from toolkit.streams import locks
from toolkit.streams.adoption import committed_record
from toolkit.streams.lifecycle import open_stream
from toolkit.streams.process import Report
from toolkit.streams.runner import runner_for
from toolkit.streams.stream import Stream


def focus_planner(stream: Stream, report: Report) -> bool:
    """Whether a planner is running. If so it is shown, or the report says where it is."""
    place = place_of(stream, "planner")
    if place is None:
        return False
    where = "and has the focus" if current_panes().focus(place) else "in another terminal"
    again = f"To install again, or adopt a new `workspace`, run `codeless open {stream.slug} --no-planner`."
    report(f"The planner of {stream.slug} is already running, {where}. {again}")
    return True


def reopen(stream: Stream, report: Report) -> Stream:
    """As `open_stream`. A Pi that started on the host keeps its tools there, so its stream cannot get a container."""
    if not stream.contained and any_running(stream) and committed_record(stream)[0].workspace is not None:
        why = "its agents are running with their tools on the host"
        raise ToolkitError(f"Cannot move {stream.slug} into a container", why, "Quit them, then open it again.")
    return open_stream(stream, report)


def open_planner(stream: Stream, report: Report) -> None:
    """Starts it in the stream's own panes. In the plain terminal this process becomes Pi."""
    try:
        _start(stream, current_panes(), report)
    except ToolkitError as error:
        kept = f"The stream is kept: `codeless open {stream.slug}` tries again."
        raise ToolkitError(error.what, error.why, f"{error.next_step} {kept}".strip()) from None


def become_planner(stream: Stream, report: Report) -> None:
    """Replaces this process with the planner."""
    if not has_terminal():
        why = "it needs a terminal, where you confirm its proposals"
        raise ToolkitError("Cannot start the planner", why, "Run this in one, without a pipe.")
    _start(stream, TerminalPanes(), report)


def _start(stream: Stream, panes: Panes, report: Report) -> None:
    starting = ToolkitError(f"The planner of {stream.slug} is already starting", "", "Wait for it.")
    with locks.hold(stream.private_dir / "planner-start.lock", starting):
        if focus_planner(stream, report):
            return
        stream.verify(rebasing=True)
        launch = prepare_planner(stream, load_role_config(stream))
        report(f"Planner: {launch.describe_selection()}. Its tools run {runner_for(stream, report).describe()}.")
        launch.write()
        events = Events(launch)
        running = panes.start_planner(launch)
        try:
            events.await_activation(running.ending)
        finally:
            running.close()
        report(f"The planner of {stream.slug} runs {running.where}.")
