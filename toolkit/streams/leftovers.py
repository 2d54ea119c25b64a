"""Removes the streams' containers that one starter made. Worktrees stay, and a stream's next command makes another."""

import contextlib
import time

import docker
import docker.errors

from toolkit.sandbox.engine import connect, engine_errors
from toolkit.sandbox.workspace_container import STARTER_LABEL, has_made
from toolkit.streams.git_view import STASH
from toolkit.streams.process import Report

# The starter's own commands have just lost their input, and need a moment to end.
_SETTLE_SECONDS = 3


def remove_containers(starter: str, report: Report) -> None:
    with contextlib.closing(connect()) as client, engine_errors("Cannot remove the streams' containers"):
        deadline = time.monotonic() + _SETTLE_SECONDS
        for container in client.api.containers(all=True, filters={"label": f"{STARTER_LABEL}={starter}"}):
            name = container["Names"][0].lstrip("/")
            with contextlib.suppress(docker.errors.NotFound):
                if _stays_busy(client.api, name, deadline):
                    report(f"Kept the container {name}: a command is running in it.")
                elif has_made(client.api, name, STASH):
                    report(f"Kept the container {name}: it holds a git stash.")
                else:
                    client.api.remove_container(name, force=True, v=True)


def _stays_busy(api: docker.APIClient, name: str, deadline: float) -> bool:
    while (found := api.inspect_container(name))["ExecIDs"] or found["State"]["Paused"]:
        if time.monotonic() > deadline:
            return True
        time.sleep(0.05)
    return False
