"""Recognises a project's stack from its files, to give `init` its commands and image."""

import json
from dataclasses import dataclass
from pathlib import Path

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
        check = ["uv", "run", "--locked", "python", "-m", *_python_tests(root)]
        return Stack(
            "uv", ["uv", "sync", "--locked"], check, "astral/uv:0.9.5-python3.13-bookworm", output=_PYTHON_OUTPUT
        )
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


def _pip(root: Path) -> Stack:
    wanted = [f"-r {name}" for name in ("requirements.txt", "requirements-dev.txt") if (root / name).exists()]
    if (root / "setup.py").exists() or any(
        table in _text(root / "pyproject.toml") for table in ("[project]", "[build-system]")
    ):
        wanted.append("-e .")
    tests = _python_tests(root)
    wanted += ["pytest"] if tests == ["pytest"] else []
    script = "python3 -m venv .venv" + (f" && .venv/bin/pip install {' '.join(wanted)}" if wanted else "")
    check = [".venv/bin/python", "-m", *tests]
    return Stack("pip", ["sh", "-c", script], check, "python:3.13.7-bookworm", output=_PYTHON_OUTPUT)


def _python_tests(root: Path) -> list[str]:
    settings = [root / name for name in ("pyproject.toml", "uv.lock", "setup.cfg", "tox.ini", "pytest.ini")]
    mentioned = any("pytest" in _text(path) for path in (*settings, *root.glob("requirements*.txt")))
    # pytest runs unittest's tests too, so where we install the tools it is the safe choice.
    return ["pytest"] if mentioned or not (root / "uv.lock").exists() else ["unittest"]


def _package_script(root: Path) -> str | None:
    try:
        scripts = json.loads(_text(root / "package.json") or "{}").get("scripts") or {}
    except (ValueError, AttributeError) as error:
        raise ToolkitError(f"Cannot read {root / 'package.json'}", str(error), "Correct it, then try again.") from None
    return next(
        (name for name in ("check", "test") if name in scripts and "no test specified" not in str(scripts[name])), None
    )


def _text(path: Path) -> str:
    return files.read_text(path) if path.is_file() else ""
