"""Named volumes that are backed by a folder of the host. Removing one leaves its files."""

import contextlib
from collections.abc import Mapping
from pathlib import Path

import docker
import docker.errors

from toolkit.errors import SandboxError


def ensure_volume(api: docker.APIClient, name: str, folder: Path, labels: Mapping[str, str]) -> None:
    options = {"type": "none", "o": "bind", "device": str(folder)}
    # Creating a name again succeeds and keeps the old device, so look at what came back.
    found = api.create_volume(name, "local", options, dict(labels))
    if found.get("Options") != options:
        raise SandboxError(
            f"Cannot use the Docker volume {name}",
            f"it exists, and is not backed by {folder}",
            f"Save what it holds, then run `docker volume rm {name}`.",
        )


def remove_volume(api: docker.APIClient, name: str, folder: Path) -> None:
    """Removes the volume, unless it is someone else's and so holds data of its own."""
    with contextlib.suppress(docker.errors.NotFound):
        if (api.inspect_volume(name).get("Options") or {}).get("device") == str(folder):
            api.remove_volume(name)
