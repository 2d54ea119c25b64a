"""Pulls or builds the image of a stream's container."""

import hashlib
import io
import os
import tarfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import docker
import docker.errors

from toolkit.errors import SandboxError
from toolkit.locations import images_dir


@dataclass(frozen=True)
class Build:
    identity: str
    """Changes whenever the context does."""
    context: Callable[[], bytes]
    """Makes the context, as a tar archive."""
    dockerfile: str = "Dockerfile"
    network: bool = True
    arguments: dict[str, str] = field(default_factory=dict)


def default_build() -> Build:
    dockerfile = Path(images_dir(), "workspace", "Dockerfile")

    def context() -> bytes:
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w", dereference=True) as archive:
            archive.add(dockerfile, "Dockerfile")
        return packed.getvalue()

    base = os.environ.get("TOOLKIT_WORKSPACE_BASE_IMAGE")
    return Build(dockerfile.read_text(), context, arguments={"BASE_IMAGE": base} if base else {})


def ensure_image(api: docker.APIClient, source: str | Build, report: Callable[[str], None]) -> str:
    """The name of an image that the engine now has."""
    if isinstance(source, str):
        name = source
    else:
        digest = hashlib.sha256(repr((source.identity, source.dockerfile, source.arguments)).encode())
        name = f"toolkit-workspace:{digest.hexdigest()[:16]}"
    try:
        api.inspect_image(name)  # type: ignore[no-untyped-call]
    except docker.errors.NotFound:
        if isinstance(source, str):
            _pull(api, name, report)
        else:
            _build(api, name, source, report)
    return name


def _pull(api: docker.APIClient, name: str, report: Callable[[str], None]) -> None:
    report(f"Pulling {name}")
    what, next_step = f"Cannot pull the image {name}", "Check `workspace.image`, or pull it with `docker pull`."
    try:
        _follow(api.pull(name, stream=True, decode=True), report, what, next_step)
    except docker.errors.APIError as error:
        raise SandboxError(what, str(error.explanation), next_step) from None


def _build(api: docker.APIClient, name: str, build: Build, report: Callable[[str], None]) -> None:
    report(f"Building {name}")
    events = api.build(
        fileobj=io.BytesIO(build.context()),
        custom_context=True,
        dockerfile=build.dockerfile,
        tag=name,
        buildargs=build.arguments,
        network_mode=None if build.network else "none",
        rm=True,
        forcerm=True,
        decode=True,
        use_config_proxy=False,
    )
    _follow(events, report, "Cannot build the workspace image", "Correct the Dockerfile, and commit it.")


def _follow(events: Iterable[dict[str, Any]], report: Callable[[str], None], what: str, next_step: str) -> None:
    for event in events:
        if "error" in event:
            raise SandboxError(what, event["error"].strip(), next_step)
        if not event.get("progress") and (line := (event.get("stream") or event.get("status", "")).rstrip()):
            report(f"  {line}")
