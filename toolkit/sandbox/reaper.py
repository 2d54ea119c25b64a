"""Clears up after an engine that was killed.

Lifelines stop the workers. This process removes what has no lifeline: a container that was created but not yet
started, and channel folders. Until it is needed it is only a shell, waiting on a pipe.
"""

import contextlib
import os
import secrets
import shutil
import subprocess
import sys
import time
from typing import TYPE_CHECKING

from toolkit.errors import SandboxError
from toolkit.locations import runtime_dir
from toolkit.sandbox.engine import connect, engine_errors

if TYPE_CHECKING:
    import docker

OWNER_LABEL = "toolkit.session-owner"


class Reaper:
    def __init__(self, *, containers: bool) -> None:
        self.owner = secrets.token_hex(8)
        self._folder = runtime_dir("channels", self.owner)
        sweep = [sys.executable, "-P", "-m", __name__, self.owner] if containers else []
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", 'read -r _ || { rm -rf -- "$0"; exec "$@"; }', self._folder, *sweep],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            start_new_session=True,
        )

    def folder(self) -> str:
        """Where the owner's channels go. It is made again if a cleaner of temporary files took it."""
        os.makedirs(self._folder, 0o700, exist_ok=True)
        return self._folder

    def dismiss(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        self._process.communicate(b"\n")


def remove_container(api: "docker.APIClient", container_id: str) -> None:
    """Returns once the container is gone, also when the engine was already removing it."""
    import docker.errors

    with contextlib.suppress(docker.errors.NotFound):
        try:
            api.remove_container(container_id, force=True)
        except docker.errors.APIError as error:
            if error.status_code != 409:
                raise
            api.wait(container_id, condition="removed", timeout=30)


def _sweep(owner: str) -> None:
    # More than once, because the engine may still be carrying out a request of the dead owner.
    for pause in (0, 1, 3):
        time.sleep(pause)
        with contextlib.suppress(SandboxError), engine_errors("Cannot sweep"):
            api = connect(remember=False).api
            for container in api.containers(all=True, filters={"label": f"{OWNER_LABEL}={owner}"}):
                remove_container(api, container["Id"])


if __name__ == "__main__":
    _sweep(sys.argv[1])
