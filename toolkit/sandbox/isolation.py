"""Chooses between containers and the subprocess fallback."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from toolkit.errors import UsageError
from toolkit.sandbox.engine import engine_expected
from toolkit.sandbox.interface import Provider
from toolkit.sandbox.process import ProcessProvider

Isolation = Literal["docker", "process"]

FALLBACK_NOTICE = (
    "No Docker engine was found, so Sessions run as Deno subprocesses with every permission denied, not in containers."
)


def resolve_isolation(wanted: str, *, from_environment: bool = True) -> Isolation:
    """`auto` defers to TOOLKIT_ISOLATION, and means the subprocess only where there is no sign of an engine."""
    if wanted == "auto" and from_environment:
        wanted = os.environ.get("TOOLKIT_ISOLATION") or "auto"
    if wanted == "auto":
        return "docker" if engine_expected() else "process"
    if wanted not in ("docker", "process"):
        raise UsageError(f"Unknown isolation {wanted!r}", next_step='Use "auto", "docker" or "process".')
    return "docker" if wanted == "docker" else "process"


def provider_for(isolation: Isolation, worker: Path, notify: Callable[[str], None]) -> Provider:
    """`worker` is the folder of the TypeScript to run, with its main.ts."""
    if isolation == "process":
        return ProcessProvider(worker)
    from toolkit.sandbox.container import ContainerProvider  # Imports docker, which is slow.

    return ContainerProvider(worker, notify)
