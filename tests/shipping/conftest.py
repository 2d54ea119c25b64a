import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.shipping.user import User
from tests.support import ROOT, require
from toolkit.sandbox.workspace_container import PROJECT_LABEL


@pytest.fixture(scope="session")
def wheels():
    """The locked wheels, in a folder for each Python. That of 3.13 has the development tools too."""
    require(os.environ.get("TOOLKIT_TEST_WHEELS"), "the locked wheels (scripts/test-tools)")
    return Path(os.environ["TOOLKIT_TEST_WHEELS"])


@pytest.fixture(scope="session")
def python313():
    require(os.environ.get("TOOLKIT_TEST_PYTHON_313"), "Python 3.13 (scripts/test-tools)")
    return Path(os.environ["TOOLKIT_TEST_PYTHON_313"])


@pytest.fixture
def folder():
    """Unlike `tmp_path`, short enough for sockets and open to another user."""
    made = Path(tempfile.mkdtemp(prefix="tk-", dir="/tmp"))
    made.chmod(0o755)
    yield made
    shutil.rmtree(made, ignore_errors=True)


@pytest.fixture
def checkout(folder):
    """What a fresh clone would hold, if all changes were committed."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (folder / "checkout" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / "checkout" / name)
    return folder / "checkout"


@pytest.fixture
def user(folder, docker_client):
    """The containers and volumes of this user's streams are removed afterwards."""
    require(os.getuid() == 0, "root, to act as another user")
    require(os.environ.get("DOCKER_HOST", "").startswith("unix://"), "a private engine (scripts/test-engine)")
    yield User(folder / "home")
    api, streams = docker_client.api, {"label": PROJECT_LABEL}
    for container in api.containers(all=True, filters=streams):
        if container["Labels"][PROJECT_LABEL].startswith(f"{folder}/"):
            api.remove_container(container["Id"], force=True)
    for volume in api.volumes(filters=streams)["Volumes"] or []:
        if volume["Labels"][PROJECT_LABEL].startswith(f"{folder}/"):
            api.remove_volume(volume["Name"])
