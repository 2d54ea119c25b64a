"""The short form of the soak, as a developer runs it."""

import subprocess
import sys

import pytest

from tests.support import ROOT

pytestmark = [pytest.mark.timeout(600), pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")]


def soak(part):
    command = [sys.executable, "-m", "benchmarks", "soak", "--short", "--minutes", "7", part]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0 and "| Violations | 0 |" in done.stdout, done.stdout + done.stderr
    return done.stdout


def test_sessions(docker_client):
    figures = soak("sessions")
    assert all(f"| Faults: {each} killed | 2 |" in figures for each in ("containers", "upstream servers", "commands"))


def test_streams(base_image):
    figures = soak("streams")
    assert "| Commits on the integration branch | 4 |" in figures and "1 in containers" in figures
