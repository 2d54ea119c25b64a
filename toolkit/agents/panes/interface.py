"""The little that the loop needs from a terminal multiplexer."""

from collections.abc import Mapping
from typing import Protocol

from toolkit.agents.launch import Launch

Place = Mapping[str, str]
"""The multiplexer's variables in the pane of the running planner."""


class Running(Protocol):
    """A Pi that was started."""

    where: str
    """Follows "runs"."""

    def ending(self) -> str | None:
        """How it ended, once it has."""

    def blocked(self) -> bool:
        """Whether the multiplexer saw it wait for a person, when `ending` last looked."""

    def close(self) -> None:
        """Frees what its start took. It leaves the pane alone."""


class Panes(Protocol):
    def focus(self, planner: Place) -> bool:
        """Shows the running planner, if it is in this multiplexer."""

    def start_planner(self, launch: Launch) -> Running:
        """Starts it on the left of an idle shell."""

    def start_implementer(self, launch: Launch, planner: Place) -> Running:
        """Starts it on the right of the planner, or with no planner here, of the caller."""
