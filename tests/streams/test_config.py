import json

import pytest

from tests.streams.repo import CONFIG, ROLE, write
from toolkit.errors import ToolkitError
from toolkit.streams.config import load_config, parse_config


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"install": []}, "install"),
        ({"check": "npm test"}, "check"),
        ({"check": ["a", 1]}, "check.1"),
        ({"directions": "../x"}, "inside the checkout"),
        ({"prompts": "/etc"}, "inside the checkout"),
        ({"prompts": "a/../../b"}, "inside the checkout"),
        ({"integrationBranch": "--all"}, "branch name"),
        ({"integrationBranch": "main~1"}, "branch name"),
        ({"planner": ROLE | {"thinking": "lots"}}, "planner.thinking"),
        ({"implementer": ROLE | {"model": " "}}, "implementer.model"),
        ({"workspace": {"image": "a", "dockerfile": "b"}}, "not both"),
        ({"workspace": {"network": "false"}}, "workspace.network"),
        ({"workspace": {"netwrok": False}}, "workspace.netwrok"),
        ({"workspace": {"copy": ["../.env"]}}, "workspace.copy"),
        ({"workspace": {"env": ["A=hunter2"]}}, "workspace.env"),
        ({"workspaces": {}}, "did you mean `workspace`"),
    ],
)
def test_a_wrong_value_is_named(change, named):
    with pytest.raises(ToolkitError) as refusal:
        parse_config(json.dumps(CONFIG | change), "config.json")
    assert named in str(refusal.value) and "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("key", CONFIG)
def test_every_field_is_required(key):
    with pytest.raises(ToolkitError, match=key):
        parse_config(json.dumps({name: value for name, value in CONFIG.items() if name != key}), "config.json")


@pytest.mark.parametrize("content", [b"", b"[]", b"{,}", b"[" * 100_000, json.dumps(CONFIG).encode("utf-16")], ids=len)
def test_an_unreadable_config_is_refused(repo, content):
    (repo.root / ".codeless/config.json").write_bytes(content)
    assert "config.json" in repo.refused("create", "a")


def test_a_bom_crlf_and_other_keys_change_nothing(repo):
    clean = load_config(repo.root)
    repo.commit({".codeless/config.json": "\ufeff" + json.dumps(CONFIG, indent=2).replace("\n", "\r\n")})
    assert load_config(repo.root) == clean
    repo.create()
    assert parse_config(json.dumps(CONFIG | {"$schema": "x"}), "config.json").check == clean.check


def test_commands_get_their_arguments_unchanged(repo):
    repo.configure(install=["sh", "-c", 'printf "[%s]" "$@"; pwd', "sh", "$HOME; *", "", "é"])
    assert f"[$HOME; *][][é]{repo.worktree()}" in repo.cli("create", "a").err


def test_the_project_is_found_from_a_subfolder_and_from_a_worktree(repo):
    repo.ok("create", "a", cwd=repo.root / "todo")
    repo.ok("create", "b", cwd=repo.worktree("a") / "todo")
    assert (repo.worktree("b") / "shared.txt").exists()


def test_outside_a_project(repo, tmp_path):
    assert "not in a git checkout" in repo.refused("status", cwd=tmp_path)
    (repo.root / ".codeless/config.json").unlink()
    assert "codeless init" in repo.refused("create", "a")


def test_an_inherited_git_dir_is_ignored(repo, monkeypatch):
    repo.configure(install=["git", "branch", "--show-current"])
    monkeypatch.setenv("GIT_DIR", str(repo.root / ".git"))
    assert "\nstream/a\n" in repo.cli("create", "a").err


def test_the_state_can_live_elsewhere(repo, tmp_path):
    repo.git("config", "codeless.workspaceRoot", "relative")
    assert "absolute" in repo.refused("create", "a")
    repo.state = tmp_path / "elsewhere"
    repo.git("config", "codeless.workspaceRoot", repo.state)
    repo.go_round()
    assert not (repo.root / ".codeless/state").exists()


def test_the_state_is_ignored_even_without_a_rule(repo):
    repo.commit({".gitignore": ""})
    repo.create()
    assert repo.git("status", "--porcelain") == ""


@pytest.mark.parametrize("path", ["todo/a.md", ".codeless/prompts/review.md"])
def test_the_direction_and_prompts_must_be_committed(repo, path):
    repo.git("rm", "-q", path)
    repo.commit({})
    write(repo.root / path, "uncommitted")
    assert path in repo.refused("create", "a")
    assert repo.git("branch", "--list", "stream/*") == ""


def test_a_workspace_that_only_the_invoking_checkout_has_is_refused(repo, tmp_path):
    repo.git("worktree", "add", "-qb", "feature", tmp_path / "feature")
    repo.commit({".codeless/config.json": json.dumps(CONFIG | {"workspace": {}})}, tmp_path / "feature")
    assert "uncommitted on main" in repo.refused("create", "a", cwd=tmp_path / "feature")
