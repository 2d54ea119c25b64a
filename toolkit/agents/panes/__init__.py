"""Where the roles are shown: in Herdr, in tmux, or in the plain terminal."""

import os

from toolkit.agents.panes.herdr import HerdrPanes, inside_herdr
from toolkit.agents.panes.interface import Panes
from toolkit.agents.panes.terminal import TerminalPanes, has_terminal
from toolkit.agents.panes.tmux import TmuxPanes


def current_panes() -> Panes:
    if inside_herdr():
        return HerdrPanes()
    if os.environ.get("TMUX") and os.environ.get("TMUX_PANE"):
        return TmuxPanes()
    return TerminalPanes()


def has_room() -> bool:
    """Whether a planner could be shown: a script outside any multiplexer has nowhere to put one."""
    return has_terminal() or not isinstance(current_panes(), TerminalPanes)
