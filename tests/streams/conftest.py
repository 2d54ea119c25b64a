import pytest

from tests.streams.repo import Gate, Repo
from toolkit.sandbox.workspace_container import PROJECT_LABEL


@pytest.fixture(autouse=True)
def git_user(monkeypatch, private_folders):
    """A git user with no settings but a name."""
    config = private_folders / "gitconfig"
    config.write_text('[user]\nname = Test\nemail = test@example.com\n[protocol "file"]\nallow = always\n')
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(config))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("PI_CODING_AGENT_DIR", str(private_folders / "pi"))


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "project")


@pytest.fixture
def gate(tmp_path):
    gate = Gate(tmp_path)
    yield gate
    gate.open()


@pytest.fixture
def workspace(base_image, docker_client, tmp_path, private_folders):
    """A `workspace` setting. The containers and volumes of the test's repositories are removed afterwards."""
    yield {"image": base_image, "network": False}
    mine, folders = {"label": PROJECT_LABEL}, (f"{tmp_path}/", f"{private_folders}/")
    for container in docker_client.api.containers(all=True, filters=mine):
        if container["Labels"][PROJECT_LABEL].startswith(folders):
            docker_client.api.remove_container(container["Id"], force=True)
    for volume in docker_client.api.volumes(filters=mine)["Volumes"] or []:
        if volume["Labels"][PROJECT_LABEL].startswith(folders):
            docker_client.api.remove_volume(volume["Name"])


@pytest.fixture
def contained(tmp_path, workspace):
    return Repo(tmp_path / "project", workspace=workspace)
