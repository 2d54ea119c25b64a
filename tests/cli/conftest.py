import json
import subprocess

import pytest

from tests.support import BIN, run


class Shell:
    """The `toolkit` command in a project of its own."""

    def __init__(self, project):
        self.project = project

    def __call__(self, *args, **options):
        return run("toolkit", *args, cwd=self.project, **options)

    def json(self, *args, **options):
        return json.loads(self(*args, "--json", **options).stdout)

    def start(self, *args):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([BIN / "toolkit", *args], cwd=self.project, text=True, **pipes)


@pytest.fixture
def toolkit(tmp_path, monkeypatch, private_folders):
    monkeypatch.setenv("TOOLKIT_ISOLATION", "process")
    project = tmp_path / "My Project, é"
    (project / ".git").mkdir(parents=True)
    shell = Shell(project)
    yield shell
    shell("stop")
