import os
import shutil
import tempfile
from pathlib import Path

import hypothesis
import pytest

from tests.support import require

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
hypothesis.settings.load_profile("seeded")


def use_private_folders(monkeypatch):
    # Under /tmp, because pytest's own folders are too long for Unix sockets.
    home = Path(tempfile.mkdtemp(prefix="tk-", dir="/tmp"))
    for variable, name in [("XDG_CONFIG_HOME", "config"), ("XDG_STATE_HOME", "state"), ("XDG_RUNTIME_DIR", "run")]:
        (home / name).mkdir(mode=0o700)
        monkeypatch.setenv(variable, str(home / name))
    for variable in ["TOOLKIT_CONFIG", "TOOLKIT_ISOLATION", "TMUX", "TMUX_PANE", "HERDR_ENV", "HERDR_PANE_ID"]:
        monkeypatch.delenv(variable, raising=False)
    return home


@pytest.fixture(scope="session", autouse=True)
def _private_folders_for_shared_fixtures():
    with pytest.MonkeyPatch.context() as monkeypatch:
        home = use_private_folders(monkeypatch)
        yield
    shutil.rmtree(home, ignore_errors=True)


@pytest.fixture(autouse=True)
def private_folders(monkeypatch):
    """Keeps each test away from the user's settings, stored data, sockets and terminal multiplexer."""
    home = use_private_folders(monkeypatch)
    yield home
    shutil.rmtree(home, ignore_errors=True)


@pytest.fixture(scope="session")
def docker_client():
    import docker

    try:
        client = docker.from_env()
    except docker.errors.DockerException:
        client = None
    require(client, "a Docker engine (scripts/test-engine)")
    yield client
    client.close()


@pytest.fixture(scope="session")
def base_image(docker_client):
    """A Debian image with sh, git and python3."""
    require(os.environ.get("TOOLKIT_TEST_BASE_IMAGE"), "a base image (scripts/test-engine)")
    return os.environ["TOOLKIT_TEST_BASE_IMAGE"]


@pytest.fixture(scope="session")
def node_modules():
    """Where the packages of tests/package.json are installed."""
    require(os.environ.get("TOOLKIT_TEST_NODE_MODULES"), "Node, Pi and the MCP servers (scripts/test-tools)")
    return Path(os.environ["TOOLKIT_TEST_NODE_MODULES"])
