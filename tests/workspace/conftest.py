import os
import shutil
import tempfile
from pathlib import Path

import jsonschema
import pytest

from toolkit.tools.registry import Registry
from toolkit.tools.workspace import ContainerWorkspace, HostWorkspace, workspace_tools


class Tools:
    """Calls the tools as a Cell would, and holds each result to its schema."""

    def __init__(self, workspace, allow=("write", "edit", "bash")):
        self.registry = Registry(workspace_tools(workspace, allow))

    def __getattr__(self, name):
        async def call(**arguments):
            result = await self.registry.call(name, arguments)
            if name == "read":
                (block,) = result.content
                assert result.structured_content is None
                return block.get("text", block)
            assert result.content == []
            jsonschema.validate(result.structured_content, self.registry.in_cells[name].output_schema)
            return result.structured_content

        return call


def start_container(docker_client, image, folder, user=None):
    from docker.types import Mount

    return docker_client.containers.run(
        image,
        ["sleep", "infinity"],
        detach=True,
        init=True,
        network_mode="none",
        read_only=True,
        cap_drop=["ALL"],
        user=user or f"{os.getuid()}:{os.getgid()}",
        mounts=[Mount(str(folder), str(folder), type="bind")],
    )


@pytest.fixture(scope="session")
def shared_folder():
    folder = Path(tempfile.mkdtemp(prefix="tk-workspaces-")).resolve()
    folder.chmod(0o755)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def container(docker_client, base_image, shared_folder):
    container = start_container(docker_client, base_image, shared_folder)
    yield container
    container.remove(force=True)


@pytest.fixture
def root(shared_folder):
    """A project with an awkward name, beside a file that must stay out of reach."""
    parent = Path(tempfile.mkdtemp(dir=shared_folder))
    parent.chmod(0o755)
    (parent / "outside.txt").write_text("outside needle")
    root = parent / "My 'prö$ject', v2"
    root.mkdir()
    return root


@pytest.fixture(params=["host", "container"])
def container_id(request):
    return request.getfixturevalue("container").id if request.param == "container" else None


@pytest.fixture
async def workspace(container_id, root):
    workspace = ContainerWorkspace(container_id, root) if container_id else HostWorkspace(root)
    yield workspace
    await workspace.aclose()


@pytest.fixture
def tools(workspace):
    return Tools(workspace)


def make(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
