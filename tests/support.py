"""Helpers that all tests share."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BIN = Path(sys.executable).parent


def require(present, component):
    """Skips a test whose component is missing, by name. In CI that is a failure."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {component}")


def run(program, *args, **options):
    """Runs `toolkit` or `codeless` as a user would."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run([BIN / program, *args], capture_output=True, text=True, timeout=120, **options)
    assert "Traceback (most recent call last)" not in done.stderr, done.stderr
    return done


def eventually(condition, seconds=20):
    """Waits for `condition()` to give something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.05)
    return value
