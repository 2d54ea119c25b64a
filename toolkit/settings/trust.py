"""Remembers which content of each project's file the user has approved."""

import hashlib
import os
from contextlib import suppress
from typing import Literal

import pydantic

from toolkit.locations import state_dir
from toolkit.settings.files import read_file, write_file
from toolkit.settings.model import Server, Settings


class Approval(pydantic.BaseModel):
    version: Literal[1] = 1
    project: str
    sha256: str
    limits: dict[str, pydantic.JsonValue]
    """What the approved file restricted, as settings. It names servers, but holds none of their fields."""

    def covers(self, content: bytes) -> bool:
        return self.sha256 == hashlib.sha256(content).hexdigest()


def approval_file(project: str) -> str:
    return os.path.join(state_dir("trust"), f"{hashlib.sha256(os.fsencode(project)).hexdigest()}.json")


def find_approval(project: str) -> Approval | None:
    try:
        return Approval.model_validate_json(read_file(approval_file(project)) or b"")
    except pydantic.ValidationError:
        return None


def trust(project: str, content: bytes, settings: Settings) -> None:
    """Approves exactly `content`, which was parsed as `settings`."""
    off = dict.fromkeys(settings.servers, Server(enabled=False))
    kept = {"allow", "tools", "servers"} | ({"isolation"} if settings.isolation == "docker" else set())
    limits = settings.model_copy(update={"servers": off}).model_dump(include=kept, exclude_unset=True)
    approval = Approval(project=ascii(project)[1:-1], sha256=hashlib.sha256(content).hexdigest(), limits=limits)
    write_file(approval_file(project), approval.model_dump_json().encode())


def revoke(project: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(approval_file(project))
