"""Recognises a project's stack from its files, to give `init` its commands and image."""

import json
import shlex
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from toolkit.errors import ToolkitError
from toolkit.streams import files

# Bun's own image has no git.
_BUN_DOCKERFILE = """FROM oven/bun:1.3.0-debian
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates git && rm -rf /var/lib/apt/lists/*
"""
# A landing must not pass for want of a check.
_NO_CHECK = [
    "sh",
    "-c",
    "echo 'Set `check` in .codeless/config.json to the command that tests this project.' >&2; exit 1",
]
_PYTHON_OUTPUT = (".venv/", "__pycache__/", "*.egg-info/")
_TEST_SETS = ("dev", "test", "tests", "testing")
_NODE_IMAGE = "node:22.20.0-bookworm"


@dataclass(frozen=True)
class Stack:
    name: str
    install: list[str]
    check: list[str]
    image: str | None = None
    dockerfile: str | None = None
    output: tuple[str, ...] = ()
    """What install and check write into the worktree, which git must ignore for a stream to stay clean."""

    @property
    def has_check(self) -> bool:
        return self.check != _NO_CHECK


def detect_stack(root: Path) -> Stack:
    def has(*names: str) -> bool:
        return any((root / name).exists() for name in names)

    # Lock files first: a package.json beside them is often there only for tooling.
    if has("uv.lock"):
        return _uv(root)
    if has("bun.lock", "bun.lockb"):
        script = _package_script(root)
        check = ["bun", "run", script] if script else ["bun", "test"]
        return Stack("bun", ["bun", "install", "--frozen-lockfile"], check, None, _BUN_DOCKERFILE, ("node_modules/",))
    if has("Cargo.toml"):
        locked = ["--locked"] if has("Cargo.lock") else []
        output = ("target/",) if locked else ("target/", "Cargo.lock")
        return Stack(
            "cargo", ["cargo", "fetch", *locked], ["cargo", "test", *locked], "rust:1.90.0-bookworm", output=output
        )
    if has("go.mod"):
        return Stack("go", ["go", "mod", "download"], ["go", "test", "./..."], "golang:1.25.1-bookworm")
    if has("pyproject.toml", "setup.py", "requirements.txt") and not has("package-lock.json"):
        return _pip(root)
    if has("package.json"):
        return _node(root)
    return Stack("unknown", ["true"], _NO_CHECK)


def _node(root: Path) -> Stack:
    if (root / "pnpm-lock.yaml").exists():
        name, tool, install = "pnpm", ["corepack", "pnpm"], ["install", "--frozen-lockfile"]
    elif (root / "yarn.lock").exists():
        name, tool, install = "yarn", ["corepack", "yarn"], ["install", "--frozen-lockfile"]
    else:
        locked = (root / "package-lock.json").exists()
        name, tool, install = "npm", ["npm"], ["ci"] if locked else ["install", "--no-package-lock"]
    script = _package_script(root)
    output = ("node_modules/", ".pnpm-store/") if name == "pnpm" else ("node_modules/",)
    return Stack(name, [*tool, *install], [*tool, "run", script] if script else _NO_CHECK, _NODE_IMAGE, output=output)


def _uv(root: Path) -> Stack:
    extras, groups = _test_dependencies(_pyproject(root))
    options = ["--locked", *(f"--extra={name}" for name in extras), *(f"--group={name}" for name in groups)]
    # pytest runs unittest's tests too, and unlike unittest it fails whenever it finds none.
    runner = [] if 'name = "pytest"' in _text(root / "uv.lock") else ["--with=pytest"]
    check = ["uv", "run", *options, *runner, "python", "-m", "pytest"]
    return Stack("uv", ["uv", "sync", *options], check, "astral/uv:0.9.5-python3.13-bookworm", output=_PYTHON_OUTPUT)


def _pip(root: Path) -> Stack:
    pyproject = _pyproject(root)
    extras, groups = _test_dependencies(pyproject)
    lists = ["requirements.txt"]
    lists += [form.format(name) for name in _TEST_SETS for form in ("requirements-{}.txt", "{}-requirements.txt")]
    wanted = [word for name in lists if (root / name).exists() for word in ("-r", name)]
    if (root / "setup.py").exists() or {"project", "build-system"} & pyproject.keys():
        wanted += ["-e", f".[{','.join(extras)}]" if extras else "."]
    wanted += [f"--group={name}" for name in groups]
    installs = [*([["pip>=25.1"]] if groups else []), [*wanted, "pytest"]]  # An older pip has no `--group`.
    steps = ["python3 -m venv .venv", *(f".venv/bin/pip install {shlex.join(words)}" for words in installs)]
    check = [".venv/bin/python", "-m", "pytest"]
    return Stack("pip", ["sh", "-c", " && ".join(steps)], check, "python:3.13.7-bookworm", output=_PYTHON_OUTPUT)


def _test_dependencies(pyproject: dict[str, Any]) -> tuple[list[str], list[str]]:
    """The extras and the dependency groups that tests are likely to need."""
    extras, groups = (
        pyproject.get("project", {}).get("optional-dependencies", ()),
        pyproject.get("dependency-groups", ()),
    )
    return [name for name in _TEST_SETS if name in extras], [name for name in _TEST_SETS if name in groups]


def _pyproject(root: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(_text(root / "pyproject.toml"))
    except tomllib.TOMLDecodeError as error:
        raise ToolkitError(
            f"Cannot read {root / 'pyproject.toml'}", str(error), "Correct it, then try again."
        ) from None


def _package_script(root: Path) -> str | None:
    try:
        scripts = json.loads(_text(root / "package.json") or "{}").get("scripts") or {}
    except (ValueError, AttributeError) as error:
        raise ToolkitError(f"Cannot read {root / 'package.json'}", str(error), "Correct it, then try again.") from None
    return next(
        (name for name in ("check", "test") if name in scripts and "no test specified" not in str(scripts[name])), None
    )


def _text(path: Path) -> str:
    return files.decode(path.read_bytes(), path) if path.is_file() else ""
