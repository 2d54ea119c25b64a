"""Builds the image that Sessions run in, named after what goes into it."""

import hashlib
import os
import platform
import re
import subprocess
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import docker
import filelock

from toolkit.errors import SandboxError
from toolkit.locations import images_dir, runtime_dir
from toolkit.sandbox import launch

DENO_IN_IMAGE = "/usr/bin/deno"
WORKER_IN_IMAGE = "/worker"
_LOADER_CACHE = "/etc/ld.so.cache"


def ensure_image(api: docker.APIClient, engine: dict[str, Any], worker: Path, notify: Callable[[str], None]) -> str:
    """The image's name, built first if the engine, which `engine` describes, lacks it."""
    files = {f"worker/{path.relative_to(worker)}": path for path in sorted(worker.rglob("*.ts"))}
    files["Dockerfile"] = Path(images_dir(), "codemode", "Dockerfile")
    from_this_machine = platform.libc_ver()[0] == "glibc" and engine["Architecture"] == platform.machine()
    digest = hashlib.sha256(f"{launch.DENO_VERSION} {from_this_machine}".encode())
    for name, path in files.items():
        digest.update(name.encode() + b"\0" + path.read_bytes())
    image = f"toolkit-codemode:{digest.hexdigest()[:16]}"
    with filelock.FileLock(os.path.join(runtime_dir(), "session-image.lock")):
        if not api.images(image, quiet=True):
            notify(f"Building the Session image {image} (first use only) ...")
            arguments = _add_local_runtime(files) if from_this_machine else {}
            _build(api, image, files, arguments, notify)
    return image


def _add_local_runtime(files: dict[str, Path]) -> dict[str, str]:
    programs = {DENO_IN_IMAGE: launch.deno_path(), "/bin/sh": "/bin/sh"}
    files.update({f"runtime{target}": Path(source) for target, source in programs.items()})
    # Each program's own loader is asked, not `ldd`: under Nix the two programs and `ldd` may each have another glibc.
    for program in programs.values():
        trace = {"LD_TRACE_LOADED_OBJECTS": "1"}
        listing = subprocess.run([program], stdin=subprocess.DEVNULL, capture_output=True, text=True, env=trace).stdout
        files.update({f"runtime{library}": Path(library) for library in re.findall(r"(/\S+) (?:\(0x|=>)", listing)})
    if os.path.exists(_LOADER_CACHE):
        files[f"runtime{_LOADER_CACHE}"] = Path(_LOADER_CACHE)
    return {"BASE_IMAGE": "scratch"}


def _build(
    api: docker.APIClient, image: str, files: dict[str, Path], arguments: dict[str, str], notify: Callable[[str], None]
) -> None:
    with tempfile.TemporaryFile() as context:
        with tarfile.open(fileobj=context, mode="w") as archive:
            folder = tarfile.TarInfo("runtime")
            folder.type, folder.mode = tarfile.DIRTYPE, 0o755
            archive.addfile(folder)
            for name, path in files.items():
                # A fresh header, so that the user's umask cannot hide a file from the container's user.
                entry = tarfile.TarInfo(name)
                entry.size, entry.mode = path.stat().st_size, 0o755
                with path.open("rb") as content:
                    archive.addfile(entry, content)
        context.seek(0)
        events = api.build(
            fileobj=context,
            custom_context=True,
            tag=image,
            buildargs=arguments,
            forcerm=True,
            decode=True,
            use_config_proxy=False,
        )
        for event in events:
            if "error" in event:
                raise SandboxError("Cannot build the Session image", event["error"].strip(), "Run `toolkit doctor`.")
            line = event.get("stream") or event.get("status", "")
            if line.startswith(("Step", "Pulling from", "Pull complete")):
                notify(f"  {line.strip()}")
