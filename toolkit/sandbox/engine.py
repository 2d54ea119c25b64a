"""Finds the user's Docker engine, connects to it, and turns its failures into our errors."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from toolkit.errors import SandboxError
from toolkit.locations import state_dir

if TYPE_CHECKING:
    import docker

_USUAL_SOCKETS = ("/var/run/docker.sock", "~/.docker/run/docker.sock", "~/.docker/desktop/docker.sock")
_REQUEST_TIMEOUT_SECONDS = 60


def engine_expected() -> bool:
    """Whether an engine is configured, present, or has been used before: then its absence is a failure."""
    if os.environ.get("DOCKER_HOST") or _used_marker().exists():
        return True
    return any(os.path.exists(os.path.expanduser(socket)) for socket in _USUAL_SOCKETS) or bool(_context_address())


def engine_address() -> str:
    """The address that `connect` uses: `DOCKER_HOST`, else the current Docker context, else the usual socket."""
    return os.environ.get("DOCKER_HOST") or _context_address() or f"unix://{_USUAL_SOCKETS[0]}"


def engine_is_remote() -> bool:
    """Whether the engine may be on another machine, where this one's paths mean nothing."""
    return not engine_address().startswith("unix://")


def connect(*, remember: bool = True) -> "docker.DockerClient":
    """A client of an engine that has just answered. docker-py promises no thread safety: keep it to one thread."""
    import docker  # It takes 0.3 s, which only those who reach an engine should pay.

    engine_address()  # Refuses an unknown context.
    with engine_errors("Cannot reach the Docker engine"):
        client = docker.from_env(timeout=_REQUEST_TIMEOUT_SECONDS)
    if remember:
        _used_marker().touch()
    return client


@contextlib.contextmanager
def engine_errors(what: str) -> Iterator[None]:
    """Reports any failure of docker-py or its transport as a `SandboxError` that begins with `what`."""
    import docker.errors
    import urllib3.exceptions

    try:
        yield
    except docker.errors.APIError as error:
        raise SandboxError(what, f"the engine said: {error.explanation or error}", "Run `toolkit doctor`.") from error
    except (docker.errors.DockerException, urllib3.exceptions.HTTPError, OSError) as error:
        why = f"{engine_address()} failed ({_root_cause(error)})"
        raise SandboxError(what, why, "Start Docker, or check DOCKER_HOST and your access to it.") from error


def _root_cause(error: BaseException) -> str:
    while (inner := error.__cause__ or error.__context__) is not None:
        error = inner
    return getattr(error, "strerror", None) or str(error)


def _used_marker() -> Path:
    return Path(state_dir(), "engine-used")


def _context_address() -> str:
    from docker.context import ContextAPI
    from docker.context.config import get_current_context_name

    name = os.environ.get("DOCKER_CONTEXT") or get_current_context_name()
    if name == "default":
        return ""
    # docker-py would fall back to the local socket, which is not the engine that the user chose.
    address = ContextAPI.kwargs_from_context(name).get("base_url")
    if not address:
        raise SandboxError(f"Cannot use the Docker context {name!r}", "it does not exist", "See `docker context ls`.")
    return str(address)
