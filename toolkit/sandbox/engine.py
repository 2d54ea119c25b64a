"""Finds the user's Docker engine, connects to it, and turns its failures into our errors."""

import contextlib
import importlib.util
import os
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from toolkit.errors import SandboxError
from toolkit.locations import state_dir

if TYPE_CHECKING:
    import docker
    from docker.context import Context

    from toolkit.sandbox.tls import EngineTls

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

    address = engine_address()
    if address.startswith("ssh://") and not importlib.util.find_spec("paramiko"):
        next_step = "Install it beside the toolkit, as with `pipx inject toolkit paramiko`."
        raise SandboxError(f"Cannot reach the Docker engine at {address}", "ssh needs the paramiko package", next_step)
    with engine_errors("Cannot reach the Docker engine"):
        client = docker.DockerClient(address, tls=_tls(address) or False, timeout=_REQUEST_TIMEOUT_SECONDS)
    if address.startswith("unix://"):
        _share_connections(client.api)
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
        for link in _chain(error):  # When docker-py cannot connect, it leaves a socket open in these frames.
            traceback.clear_frames(link.__traceback__)
        next_step = "Start Docker, or check DOCKER_HOST and your access to it."
        if engine_address().startswith("tcp://"):
            next_step = "Check that it runs, and DOCKER_TLS_VERIFY and DOCKER_CERT_PATH or your Docker context."
        raise SandboxError(what, f"{engine_address()} failed ({_root_cause(error)})", next_step) from error


def _share_connections(api: "docker.APIClient") -> None:
    """On a Unix socket docker-py keeps a connection for each of its last 25 URLs, and few of ours ever come twice."""
    adapter = api.get_adapter(api.base_url)
    pool_of = adapter.get_connection  # type: ignore[attr-defined]
    adapter.get_connection = lambda url, proxies=None: pool_of("http+docker://localhost")  # type: ignore[attr-defined]


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _root_cause(error: BaseException) -> str:
    *_, root = _chain(error)
    return getattr(root, "strerror", None) or str(root)


def _used_marker() -> Path:
    return Path(state_dir(), "engine-used")


def _tls(address: str) -> "EngineTls | None":
    """Unlike docker-py, never goes unverified or unencrypted because one file or variable is missing."""
    if not address.startswith(("tcp://", "https://")):
        return None
    from toolkit.sandbox.tls import EngineTls

    if not os.environ.get("DOCKER_HOST") and (context := _context()):
        folder, verify = os.path.join(context.tls_path, "docker"), not context.endpoints["docker"]["SkipTLSVerify"]
        return EngineTls(folder, verify=verify) if os.path.isdir(folder) or not verify else None
    named = os.environ.get("DOCKER_CERT_PATH")
    if named and not os.path.isdir(named):
        raise SandboxError(f"Cannot use the certificates in {named}", "it is not a folder", "Check DOCKER_CERT_PATH.")
    if named or os.environ.get("DOCKER_TLS_VERIFY") or os.environ.get("DOCKER_TLS"):
        return EngineTls(named or os.environ.get("DOCKER_CONFIG") or os.path.expanduser("~/.docker"))
    return None


def _context_address() -> str:
    return str(context.Host) if (context := _context()) else ""


def _context() -> "Context | None":
    from docker.context import ContextAPI
    from docker.context.config import get_current_context_name

    name = os.environ.get("DOCKER_CONTEXT") or get_current_context_name()
    if name == "default":
        return None
    what, next_step = f"Cannot use the Docker context {name!r}", "See `docker context ls`."
    try:
        context = ContextAPI.get_context(name)
    except Exception as error:  # docker-py raises a bare Exception for a damaged file.
        raise SandboxError(what, f"it cannot be read ({_root_cause(error)})", next_step) from error
    # docker-py would fall back to the local socket, which is not the engine that the user chose.
    if not context or not context.Host:
        raise SandboxError(what, "it does not exist", next_step)
    return context
