"""A stream's long-lived container. It outlives the command that starts it, and can be remade, but for a stash."""

import contextlib
import hashlib
import io
import os
import tarfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import docker
import docker.errors
from docker.types import LogConfig, Mount

from toolkit.errors import SandboxError
from toolkit.sandbox.engine import connect, engine_address, engine_errors, engine_is_remote
from toolkit.sandbox.volumes import ensure_volume, remove_volume
from toolkit.sandbox.workspace_image import Build, ensure_image

PROJECT_LABEL = "toolkit.stream-project"
STREAM_LABEL = "toolkit.stream"
STARTER_LABEL = "toolkit.stream-starter"
_SPEC_LABEL = "toolkit.stream-spec"
_ENV_LABEL = "toolkit.stream-env"
_IDLE = ["sh", "-c", "while :; do sleep 86400; done"]


@dataclass(frozen=True)
class WorkspaceSpec:
    identity: str
    """A container that was made with another identity is replaced."""
    image: str | Build
    read_only: Mapping[str, Path]
    """Host files and folders, by their path in the container."""
    seed: Mapping[str, str | Path | None]
    """What the user owns in a new container, by path: a file's text, a symlink's target, or `None` for a folder."""
    stash: str
    """A container that has made this path holds a git stash, and is not replaced."""
    env: Mapping[str, str]
    network: bool
    memory_mb: int
    pids: int


def local_engine() -> docker.DockerClient:
    if engine_is_remote():
        raise SandboxError(
            f"Streams cannot use the Docker engine at {engine_address()}",
            "it may be remote, and a stream's volume is a folder on this machine",
            "Point DOCKER_HOST or your Docker context at a local engine's Unix socket.",
        )
    return connect()


def container_states(project: str) -> dict[str, str]:
    """The state, such as `running`, of each of a project's containers, by stream."""
    with contextlib.closing(local_engine()) as client, engine_errors("Cannot list the streams' containers"):
        found = client.api.containers(all=True, filters={"label": f"{PROJECT_LABEL}={project}"})
    return {container["Labels"][STREAM_LABEL]: container["State"] for container in found}


def has_made(api: docker.APIClient, container: str, path: str) -> bool:
    """Unlike reading the path, this works when the source of one of the container's mounts is gone."""
    try:
        return any(change["Path"] == path for change in api.diff(container) or [])
    except docker.errors.NotFound:
        return False


class WorkspaceContainer:
    """The container and volume of one folder. Callers see to it that only one process changes them at a time."""

    def __init__(self, project: str, stream: str, folder: Path) -> None:
        self.name = f"codeless-{stream}-{_digest(folder)}"
        self.folder = folder
        self._labels = {PROJECT_LABEL: project, STREAM_LABEL: stream}
        self.api = local_engine().api

    def start(self, spec: WorkspaceSpec, report: Callable[[str], None], refresh_env: bool = False) -> str:
        """Makes sure that it runs, and returns its id. Only `refresh_env` replaces it over a variable's new value."""
        with engine_errors(f"Cannot start the container {self.name}"):
            labels = {
                **self._labels,
                STARTER_LABEL: os.environ.get("TOOLKIT_STARTED_BY", ""),  # The service removes what it started.
                _SPEC_LABEL: _digest(spec.identity),
                _ENV_LABEL: _digest(sorted(spec.env.items())),
            }
            found = self._inspect()
            compared = [_SPEC_LABEL, _ENV_LABEL] if refresh_env else [_SPEC_LABEL]
            if found and any(found["Config"]["Labels"].get(key) != labels[key] for key in compared):
                self.require_no_stash(spec.stash, f"Cannot replace the container {self.name}")
                ensure_image(self.api, spec.image, report)  # If that fails, the old container is still there.
                self._remove_container()
                found = None
            found = found or self._create(spec, labels, report)
            state = found["State"]["Status"]
            if state == "created":
                self.api.put_archive(self.name, "/", _archive(spec.seed, found["Config"]["User"]))
            if state == "paused":  # By a command that was killed.
                self.api.unpause(self.name)
            elif state != "running":
                self.api.start(self.name)
            return str(found["Id"])

    @contextlib.contextmanager
    def paused(self) -> Iterator[bool]:
        """Stops every process in it for a while. Gives whether it is running."""
        with engine_errors(f"Cannot pause the container {self.name}"):
            found = self._inspect()
            state = found["State"]["Status"] if found else ""
            if state == "running":
                self.api.pause(self.name)
        try:
            yield state in ("running", "paused")
        finally:
            if state in ("running", "paused"):
                with engine_errors(f"Cannot resume the container {self.name}"):
                    self.api.unpause(self.name)

    def require_no_stash(self, stash: str, what: str) -> None:
        with engine_errors(what):
            if has_made(self.api, self.name, stash):
                # Restarted, since one that runs may still have a deleted worktree mounted.
                pop = f"docker restart -t0 {self.name} && docker exec {self.name} git stash pop"
                next_step = f"Bring it back with `{pop}`, or discard it with `docker rm -f {self.name}`."
                raise SandboxError(what, "the container holds a git stash, which would be lost", next_step)

    def remove(self) -> None:
        with engine_errors(f"Cannot remove the container and volume {self.name}"):
            self._remove_container()
            remove_volume(self.api, self.name, self.folder)

    def _inspect(self) -> dict[str, Any] | None:
        try:
            return dict(self.api.inspect_container(self.name))
        except docker.errors.NotFound:
            return None

    def _remove_container(self) -> None:
        with contextlib.suppress(docker.errors.NotFound):
            self.api.remove_container(self.name, force=True, v=True)

    def _create(self, spec: WorkspaceSpec, labels: dict[str, str], report: Callable[[str], None]) -> dict[str, Any]:
        image = ensure_image(self.api, spec.image, report)
        ensure_volume(self.api, self.name, self.folder, self._labels)
        mounts = [Mount(str(self.folder), self.name, no_copy=True)]
        mounts += [Mount(target, str(source), "bind", read_only=True) for target, source in spec.read_only.items()]
        # A rootless engine maps the host's user to root.
        rootless = "name=rootless" in (self.api.info().get("SecurityOptions") or [])
        self.api.create_container(
            image,
            name=self.name,
            entrypoint=_IDLE,
            command=[],
            user="0:0" if rootless else f"{os.getuid()}:{os.getgid()}",
            working_dir=str(self.folder),
            environment=dict(spec.env),
            labels=labels,
            healthcheck={"test": ["NONE"]},
            use_config_proxy=False,
            host_config=self.api.create_host_config(
                mounts=mounts,
                init=True,
                cap_drop=["ALL"],
                security_opt=["no-new-privileges"],
                network_mode="bridge" if spec.network else "none",
                mem_limit=spec.memory_mb << 20,
                memswap_limit=spec.memory_mb << 20,
                pids_limit=spec.pids,
                log_config=LogConfig(type="none"),
            ),
        )
        return dict(self.api.inspect_container(self.name))


def _digest(value: object) -> str:
    return hashlib.sha256(os.fsencode(str(value))).hexdigest()[:12]


def _archive(seed: Mapping[str, str | Path | None], user: str) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for path, content in seed.items():
            entry, data = tarfile.TarInfo(path.lstrip("/")), b""
            entry.uid, entry.gid = map(int, user.split(":"))
            if content is None:
                entry.type, entry.mode = tarfile.DIRTYPE, 0o755
            elif isinstance(content, Path):
                entry.type, entry.linkname = tarfile.SYMTYPE, str(content)
            else:
                data = content.encode()
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return packed.getvalue()
