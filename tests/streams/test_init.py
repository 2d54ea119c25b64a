import json

import pytest

from tests.streams.repo import git, write
from tests.support import run
from toolkit.streams.config import load_config

TEST_SETS = "[project.optional-dependencies]\ntest = []\ndocs = []\n[dependency-groups]\ndev = []"


@pytest.fixture
def clone(tmp_path):
    git(tmp_path, "init", "-q", "-b", "trunk", "clone")
    return tmp_path / "clone"


@pytest.mark.parametrize(
    ("files", "install", "check", "image"),
    [
        ({"uv.lock": "", "pyproject.toml": ""}, "uv sync --locked", "--with=pytest python -m pytest", "astral/uv:0."),
        ({"uv.lock": 'name = "pytest"', "pyproject.toml": TEST_SETS}, "--extra=test", "--group=dev python", "uv:0."),
        ({"pyproject.toml": TEST_SETS}, "-e '.[test]' --group=dev", "-m pytest", "python:3."),
        ({"requirements.txt": ""}, "-r requirements.txt", "-m pytest", "python:3."),
        ({"pyproject.toml": "[project]"}, "-e .", "-m pytest", "python:3."),
        ({"package.json": '{"scripts": {"test": "x"}}', "package-lock.json": ""}, "npm ci", "npm run test", "node:22."),
        ({"package.json": '\ufeff{"scripts": {"check": "x"}}'}, "npm install", "npm run check", "node:22."),
        ({"package.json": "{}", "bun.lock": ""}, "bun install", "bun test", "oven/bun:1."),
        ({"Cargo.toml": "", "Cargo.lock": ""}, "cargo fetch", "cargo test --locked", "rust:1."),
        ({"go.mod": ""}, "go mod download", "go test ./...", "golang:1."),
    ],
)
def test_the_stack_is_detected(repo, clone, files, install, check, image):
    for name, text in files.items():
        write(clone / name, text)
    repo.ok("init", cwd=clone)
    config = load_config(clone)
    assert install in " ".join(config.install) and check in " ".join(config.check)
    assert image in (config.workspace.image or (clone / config.workspace.dockerfile).read_text())
    assert config.integration_branch == "trunk"


def test_the_printed_steps_lead_to_a_stream_that_cannot_land_unchecked(repo, clone):
    steps = run("codeless", "init", "--host", cwd=clone).stdout.splitlines()[-2:]
    git(clone, "-c", f"alias.steps=!{steps[0]}", "steps")
    repo.ok(*steps[1].split()[1:], cwd=clone)
    repo.commit({"x": ""}, clone / ".codeless/state/worktree/example")
    assert "Set `check`" in repo.refused("land", "example", cwd=clone)
    assert load_config(clone).workspace is None


def test_nothing_is_overwritten(repo, clone):
    (clone / ".gitignore").write_bytes(b"one\r\ntwo")
    write(clone / ".codeless/prompts/review.md", "mine")
    repo.ok("init", cwd=clone)
    assert (clone / ".gitignore").read_bytes() == b"one\r\ntwo\r\n/.codeless/state/\r\n"
    assert (clone / ".codeless/prompts/review.md").read_text() == "mine"
    assert "Nothing to do" in repo.ok("init", "--host", cwd=clone) and load_config(clone).workspace
    assert "Nothing to do" in repo.ok("init") and repo.git("status", "--porcelain") == ""


def test_pis_default_model_is_used(repo, clone, private_folders):
    write(private_folders / "pi/settings.json", json.dumps({"defaultProvider": "mine", "defaultModel": "large"}))
    repo.ok("init", cwd=clone)
    assert load_config(clone).planner.model == "large"
