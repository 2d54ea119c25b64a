"""Faults of streams that show only under kills at random times."""

import subprocess
import sys

from toolkit.staging import staged
from toolkit.streams import files

KILLED_WRITER = """
import os, pathlib, sys
from toolkit.streams import files
os.fsync = lambda descriptor: os.kill(os.getpid(), 9)
files.replace(pathlib.Path(sys.argv[1]), "half")
"""


def test_the_next_write_clears_up_after_a_killed_one_but_not_after_a_running_one(tmp_path):
    subprocess.run([sys.executable, "-c", KILLED_WRITER, tmp_path / "001.md"])
    [abandoned] = tmp_path.iterdir()
    assert abandoned.read_text() == "half"
    (tmp_path / ".mine.tmp").write_text("")
    with staged(tmp_path / "002.md", b"under way") as running:
        files.replace(tmp_path / "003.md", "whole")
        assert set(tmp_path.iterdir()) == {running, tmp_path / "003.md", tmp_path / ".mine.tmp"}
