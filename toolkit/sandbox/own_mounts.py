"""Where the engine finds our paths, when we run in one of its containers ourselves."""

import os
import re
import socket
from pathlib import PurePath

import docker
import docker.errors


def path_on_engine(api: docker.APIClient, path: str) -> str:
    """`path` itself, unless a volume or bind mount of our own container holds it."""
    name = socket.gethostname()  # Docker's default is the start of the container's id.
    if not re.fullmatch(r"[0-9a-f]{12}", name):
        return path
    try:
        mounts = api.inspect_container(name)["Mounts"]
    except docker.errors.APIError:
        return path
    real = PurePath(os.path.realpath(path))
    for mount in sorted(mounts, key=lambda mount: -len(mount["Destination"])):
        if mount["Source"] and real.is_relative_to(mount["Destination"]):
            return str(mount["Source"] / real.relative_to(mount["Destination"]))
    return path
