import os

import pytest

from tests.agents.harness import Roles, RpcPi, Tmux
from tests.streams.conftest import git_user, workspace  # noqa: F401
from tests.streams.repo import Repo
from tests.support import BIN


@pytest.fixture
def repo(tmp_path):
    """Without CodeMode, which has tests of its own."""
    return Repo(tmp_path / "project", codemode=False)


@pytest.fixture
def contained(tmp_path, workspace):  # noqa: F811
    return Repo(tmp_path / "project", codemode=False, workspace=workspace)


@pytest.fixture
def model(git_user, node_modules, private_folders, monkeypatch):  # noqa: F811
    """Real Pi, offline, in front of a scripted model."""
    with Roles() as model:
        for name, value in model.pi_environment(private_folders / "home").items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("PATH", os.pathsep.join([str(BIN), str(node_modules / ".bin"), os.environ["PATH"]]))
        yield model
        model.released.set()


@pytest.fixture
def tmux(model, private_folders):
    server = Tmux(private_folders / "tmux")
    yield server
    server.close()


@pytest.fixture
def planner(model):
    """Starts the planner of a stream over RPC, where the test is the operator."""
    started = []

    def start(project, slug="a", **options):
        started.append(RpcPi(project, slug, **options))
        return started[-1]

    yield start
    for pi in started:
        pi.close()
