"""The Docker engine under the soak's Sessions, and which of its containers are the soak's."""

import contextlib
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.soak_site import Violation
from toolkit.sandbox.engine import connect
from toolkit.sandbox.reaper import OWNER_LABEL

_SCRIPT = Path(__file__).parent.parent / "scripts" / "test-engine"


class Engine:
    def __init__(self, home: Path) -> None:
        self.is_private = os.getuid() == 0 and bool(shutil.which("dockerd"))
        self._home = home
        self._folder = home / "engine"
        self._owners: set[str] = set()

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        if not self.is_private:
            yield
            return
        os.environ["DOCKER_HOST"] = f"unix://{self._folder}/docker.sock"
        try:
            self._script("start", "--no-image")
            yield
        finally:
            self._script("stop")

    def restart(self) -> None:
        assert self.is_private
        self._script("stop")
        self._script("start", "--no-image")

    def owners(self) -> set[str]:
        """Each of the toolkit's engines names its folder of channels after the label on its containers."""
        self._owners |= {path.name for path in self._home.glob("run/toolkit/channels/*")}
        return set(self._owners)

    def containers(self, **filters: str) -> list[str]:
        owners = self.owners()
        with self.api() as api:
            found = api.containers(all=True, filters=filters)
        return [each["Id"] for each in found if self.is_private or each["Labels"].get(OWNER_LABEL) in owners]

    def volumes(self) -> list[str]:
        """Sessions should make none. On a shared engine, theirs could not be told from other people's."""
        with self.api() as api:
            return [each["Name"] for each in api.volumes()["Volumes"] or []] if self.is_private else []

    @contextlib.contextmanager
    def api(self) -> Iterator[Any]:
        with contextlib.closing(connect(remember=False)) as client:
            yield client.api

    def _script(self, *arguments: str) -> None:
        env = os.environ | {"TOOLKIT_TEST_ENGINE_DIR": str(self._folder), "TMPDIR": str(self._home)}
        done = subprocess.run([_SCRIPT, *arguments], env=env, capture_output=True, text=True, timeout=300)
        if done.returncode:
            raise Violation(f"The soak's engine did not {arguments[0]}: {done.stderr}")
