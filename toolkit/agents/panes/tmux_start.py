"""The script that a tmux pane runs: it becomes the program that a private file describes, and deletes that file."""

import json
import os
import sys

_OF_THE_PANE = ("TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "TMUX", "TMUX_PANE")

if __name__ == "__main__":
    with open(sys.argv[1], "rb") as file:
        start = json.load(file)
    os.unlink(sys.argv[1])
    os.chdir(start["cwd"])
    own = {name: os.environ[name] for name in _OF_THE_PANE if name in os.environ}
    os.execve(start["argv"][0], start["argv"], start["env"] | own)
