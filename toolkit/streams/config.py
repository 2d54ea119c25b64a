"""`.codeless/config.json`."""

import json
import posixpath
import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from toolkit.errors import ToolkitError
from toolkit.streams import files

CONFIG_PATH = ".codeless/config.json"
PROMPTS = ("change", "implement", "review", "commit")
_BAD_BRANCH = re.compile(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|^[-/.]|/\.|[/.]$|\.lock(/|$)")


def _text(value: str) -> str:
    if not value.strip() or "\0" in value:
        raise ValueError("must not be blank or hold a NUL")
    return value


def _inside(value: str) -> str:
    path = posixpath.normpath(_text(value))
    if path.startswith("/") or path.split("/")[0] in ("..", ".git"):
        raise ValueError("must be a relative path that stays inside the checkout")
    return path


def _branch(value: str) -> str:
    if _BAD_BRANCH.search(_text(value)):
        raise ValueError("is not a valid branch name")
    return value


def _command(value: list[str]) -> list[str]:
    if not value or not value[0].strip() or any("\0" in argument for argument in value):
        raise ValueError('must be a program and its arguments, such as ["npm", "test"]')
    return value


Text = Annotated[str, AfterValidator(_text)]
InsidePath = Annotated[str, AfterValidator(_inside)]
Command = Annotated[list[str], AfterValidator(_command)]


class _Model(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, extra="forbid", alias_generator=to_camel, defer_build=True)


class Selection(_Model):
    """The exact model of one role."""

    model_config = ConfigDict(extra="ignore")

    provider: Text
    model: Text
    thinking: Literal["off", "minimal", "low", "medium", "high", "xhigh", "max"]


class WorkspaceConfig(_Model):
    image: Text | None = None
    dockerfile: InsidePath | None = None
    network: bool = True
    copied: list[InsidePath] = Field(default=[], alias="copy")
    env: list[Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]] = []
    memory_mb: int = Field(default=8192, ge=64, le=1 << 24)
    pids: int = Field(default=4096, ge=16, le=1 << 22)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.image and self.dockerfile:
            raise ValueError("takes `image` or `dockerfile`, not both")
        return self


class Config(_Model):
    # Existing projects may keep keys of their own here.
    model_config = ConfigDict(extra="allow")

    integration_branch: Annotated[str, AfterValidator(_branch)]
    directions: InsidePath
    prompts: InsidePath
    install: Command
    check: Command
    planner: Selection
    implementer: Selection
    workspace: WorkspaceConfig | None = None

    @model_validator(mode="after")
    def _no_misspelt_workspace(self) -> Self:
        from difflib import get_close_matches

        # Ignoring this one would silently run everything on the host.
        for key in self.model_extra or ():
            if get_close_matches(key.lower(), ["workspace"], cutoff=0.8):
                raise ValueError(f"has the unknown key `{key}`; did you mean `workspace`?")
        return self

    def direction_path(self, slug: str) -> str:
        return posixpath.normpath(f"{self.directions}/{slug}.md")

    def required_paths(self, slug: str) -> list[str]:
        """The direction and the four prompts."""
        return [self.direction_path(slug), *(posixpath.normpath(f"{self.prompts}/{name}.md") for name in PROMPTS)]


def load_config(checkout: Path) -> Config:
    try:
        return parse_config(files.read_inside(checkout, CONFIG_PATH), checkout / CONFIG_PATH)
    except (FileNotFoundError, NotADirectoryError):
        raise ToolkitError(
            f"{checkout} has no {CONFIG_PATH}", "", "Run `codeless init`, and commit what it writes."
        ) from None


def parse_config(text: str, source: object) -> Config:
    try:
        return Config.model_validate(json.loads(text))
    except ValidationError as error:
        why = "; ".join(
            f"{'.'.join(map(str, problem['loc'])) or 'the file'}: {problem['msg'].removeprefix('Value error, ')}"
            for problem in error.errors(include_input=False)
        )
    except (ValueError, RecursionError) as error:
        why = f"it is not valid JSON ({error})"
    raise ToolkitError(f"Cannot use {source}", why, "Correct it, then try again.")
