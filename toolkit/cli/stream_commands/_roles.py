"""What the commands that start a role share."""

import argparse
from typing import TYPE_CHECKING

from toolkit.cli import terminal

if TYPE_CHECKING:
    from toolkit.streams.stream import Stream


def add_no_planner(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--no-planner", action="store_true", help="prepare the stream, but start no planner")


def hand_over(stream: "Stream", no_planner: bool) -> None:
    """Gives a prepared stream to its planner, or else says how to work in it by hand."""
    from toolkit.agents.panes import has_room
    from toolkit.streams.lifecycle import next_step

    if not no_planner and has_room():
        from toolkit.agents.planner import open_planner

        open_planner(stream, terminal.status)
        return
    if not no_planner:
        terminal.status(f"No planner was started, as this is no terminal. `codeless planner {stream.slug}` starts one.")
    terminal.data(next_step(stream))


def implement(file: str, project: str | None, feedback: str | None = None) -> None:
    from toolkit.agents import interrupts
    from toolkit.agents.dispatch import dispatch
    from toolkit.streams.changes import stream_of_change

    with interrupts.as_keyboard_interrupt():
        terminal.data(dispatch(stream_of_change(file, project), file, terminal.status, feedback).text)
