"""What the project says about its roles, from a copy that no container can have written."""

import json
import os
import posixpath
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from toolkit.errors import ToolkitError
from toolkit.streams import adoption, files
from toolkit.streams.config import CONFIG_PATH, Config, Text, parse_config
from toolkit.streams.stream import Stream

_BUILT_IN = "builtin:"


class AgentOptions(BaseModel):
    """The optional keys of `.codeless/config.json` that only the roles use."""

    model_config = ConfigDict(strict=True, frozen=True, alias_generator=to_camel)

    codemode: bool = True
    pi_extensions: list[Text] = []
    dispatch_timeout_seconds: Annotated[int, Field(ge=1, le=7 * 24 * 3600)] = 3600


@dataclass(frozen=True)
class RoleConfig:
    config: Config
    """The worktree's on the host. With a container, the integration branch's, as are the prompts."""
    options: AgentOptions
    prompts: dict[str, str]
    """Each template's text, by file name."""
    extensions: list[str]


def load_role_config(stream: Stream) -> RoleConfig:
    commit = stream.integration_commit()
    trusted = _committed_config(stream, commit)
    options = _options(trusted)
    if stream.contained:
        config = trusted
        adoption.require_committed(stream, stream.integration_branch, commit, config.required_paths(stream.slug))
        prompts = _committed_prompts(stream, commit, config.prompts)
    else:
        config = stream.checked_config()
        names = [path.name for path in (stream.worktree / config.prompts).glob("*.md") if path.is_file()]
        prompts = {name: files.read_inside(stream.worktree, f"{config.prompts}/{name}") for name in names}
    return RoleConfig(config, options, prompts, [_extension(stream, name) for name in options.pi_extensions])


def workflow_paths(stream: Stream) -> list[str]:
    """The repository's files and folders that steer the roles or run in their Pi, and what links among them lead to."""
    config = _committed_config(stream, stream.integration_commit())
    checkout = _checkout(stream)
    names = [".codeless", CONFIG_PATH, *config.required_paths(stream.slug)[1:]]
    if config.workspace and config.workspace.dockerfile:
        names.append(config.workspace.dockerfile)
    paths = [spelling for name in names for spelling in _spellings(checkout, name)]
    for name in _options(config).pi_extensions:
        if not name.startswith(_BUILT_IN):
            written, real = _spellings(checkout, name)
            paths += [written, real, _package(real)]
    inside = [path.relative_to(checkout).as_posix() for path in paths if checkout in path.parents]
    return list(dict.fromkeys(inside))


def _checkout(stream: Stream) -> Path:
    return Path(os.path.realpath(stream.project.integration_checkout(stream.integration_branch)))


def _spellings(checkout: Path, name: str) -> tuple[Path, Path]:
    """The path as written, and where it really is."""
    path = checkout / os.path.expanduser(name)
    return Path(os.path.normpath(path)), Path(os.path.realpath(path))


def _package(extension: Path) -> Path:
    """The folder of an extension, since it imports the files beside it."""
    return extension if extension.is_dir() else extension.parent


def _committed_config(stream: Stream, commit: str) -> Config:
    return parse_config(_committed_text(stream, commit, CONFIG_PATH), f"{CONFIG_PATH} on {stream.integration_branch}")


def _options(config: Config) -> AgentOptions:
    try:
        return AgentOptions.model_validate(config.model_extra or {})
    except ValidationError as error:
        why = "; ".join(f"{problem['loc'][0]}: {problem['msg']}" for problem in error.errors())
        raise ToolkitError(f"Cannot use {CONFIG_PATH}", why, "Correct it, and commit that.") from None


def _committed_prompts(stream: Stream, commit: str, folder: str) -> dict[str, str]:
    tree = _committed_object(stream, commit, "" if folder == "." else f"{folder}/")[0]
    names = [name for name in stream.project.git.fields("ls-tree", "--name-only", "-z", tree) if name.endswith(".md")]
    return {name: _committed_text(stream, commit, posixpath.normpath(f"{folder}/{name}")) for name in names}


def _committed_text(stream: Stream, commit: str, path: str) -> str:
    return files.decode(_committed_object(stream, commit, path)[1], f"{path} on {stream.integration_branch}")


def _committed_object(stream: Stream, commit: str, path: str) -> tuple[str, bytes]:
    """Its id and content. Symlinks count only within the commit."""
    request = os.fsencode(f"{commit}:{path}\n")
    output = stream.project.git.output(
        "cat-file", "--batch=%(objecttype) %(objectname)", "--follow-symlinks", stdin=request
    )
    header, _, content = output.partition(b"\n")
    kind, _, name = os.fsdecode(header).partition(" ")
    if kind not in ("blob", "tree"):
        why = f"it is not committed on {stream.integration_branch}"
        raise ToolkitError(f"Cannot read {path}", why, "Commit it there, then try again.")
    return name, content.removesuffix(b"\n")


def _extension(stream: Stream, name: str) -> str:
    if name.startswith(_BUILT_IN):
        return name
    checkout = _checkout(stream)
    _, path = _spellings(checkout, name)
    what = f"Cannot load {json.dumps(name)} of `piExtensions`"
    if any(folder.parent == stream.worktree.parent and folder != checkout for folder in (path, *path.parents)):
        raise ToolkitError(what, "it is in a stream's worktree, and would run on the host", "Move it out.")
    if not path.exists():
        raise ToolkitError(what, f"{path} does not exist", f"Correct {CONFIG_PATH}, and commit that.")
    if stream.contained and _package(path) == checkout:
        why = "it runs on the host, and at the top of the repository any change could alter what it imports"
        raise ToolkitError(what, why, "Move it into a folder of its own, such as .codeless/extensions/.")
    return str(path)
