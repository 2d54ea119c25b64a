import subprocess

import pytest

from tests.support import BIN


@pytest.fixture(autouse=True)
def _cells_in_a_subprocess(private_folders, monkeypatch):
    """The protocol is the same either way, so only the tests that ask for it pay for containers."""
    monkeypatch.setenv("TOOLKIT_ISOLATION", "process")
    monkeypatch.delenv("TOOLKIT_TOKEN", raising=False)


@pytest.fixture
def real_servers(tmp_path, node_modules):
    """The settings of the filesystem, everything and git servers, over a repository with one commit."""
    (tmp_path / "notes.txt").write_text("alpha\nbeta\n")
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "First notes"]):
        subprocess.run(["git", *command], cwd=tmp_path, check=True)
    return {
        "fs": {"command": str(node_modules / ".bin/mcp-server-filesystem"), "args": ["."]},
        "everything": {"command": str(node_modules / ".bin/mcp-server-everything")},
        "git": {"command": str(BIN / "mcp-server-git"), "read_only": True},
    }
