import json
import os

import pytest

from tests.agents.harness import PLAIN, extension
from tests.streams.repo import ROLE, script, write
from toolkit.agents.role_config import load_role_config
from toolkit.errors import ToolkitError
from toolkit.streams.stream import Stream


@pytest.mark.parametrize(
    ("selection", "cause"),
    [
        (ROLE | {"model": "think"}, "no such model, or no key for it (nearest: mock/thinker"),
        (PLAIN | {"thinking": "high"}, "thinking levels are: off"),
    ],
)
def test_a_planner_that_pi_would_substitute_is_refused_before_any_pane(repo, tmux, monkeypatch, selection, cause):
    repo.configure(planner=selection)
    tmux.enter(monkeypatch)
    said = repo.refused("create", "a")
    assert "Cannot start the planner with {provider}/{model}, thinking {thinking}".format(**selection) in said
    assert cause in said and "The stream is kept" in said
    assert tmux("list-panes", "-a", "-F", "#{pane_id}") == tmux.home


def test_so_is_an_implementer_and_nothing_is_recorded(repo, model, tmux, monkeypatch):
    repo.configure(implementer=ROLE | {"thinking": "max"})
    repo.create()
    tmux.enter(monkeypatch)
    assert "the implementer with mock/thinker, thinking max" in repo.refused("dispatch", repo.approve()["changePath"])
    assert tmux("list-panes", "-a", "-F", "#{pane_id}") == tmux.home
    assert not model.requests and not (repo.state / "metrics").exists()


def test_a_prompt_that_pi_cannot_load_is_named(repo, model):
    repo.commit({".codeless/prompts/review.md": "---\ndescription: [\n---\nreview"})
    repo.create()
    assert "could not load the prompt review.md" in repo.refused("dispatch", repo.approve()["changePath"])


def test_a_pi_that_is_missing_or_exits_is_named(repo, model, tmp_path, monkeypatch):
    repo.configure(piExtensions=extension(tmp_path, "throw new Error('out of order')"))
    repo.create()
    change = repo.approve()["changePath"]
    assert "out of order" in repo.refused("dispatch", change)
    folders = [folder for folder in os.get_exec_path() if not os.path.exists(f"{folder}/pi")]
    script(tmp_path / "bin/git", f'PATH="{os.environ["PATH"]}" exec git "$@"')
    monkeypatch.setenv("PATH", os.pathsep.join([str(tmp_path / "bin"), *folders]))
    assert "`pi` is not on PATH" in repo.refused("dispatch", change)


def test_without_a_terminal_no_planner_starts(repo):
    assert "No planner was started" in repo.cli("create", "a").err
    assert "needs a terminal" in repo.refused("planner", "a")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"codemode": "false"}, "codemode: Input should be a valid boolean"),
        ({"dispatchTimeoutSeconds": 0}, "dispatchTimeoutSeconds"),
        ({"piExtensions": ["nowhere.ts"]}, "does not exist"),
        ({"piExtensions": [".codeless/state/worktree/a/shared.txt"]}, "in a stream's worktree"),
    ],
)
def test_bad_options_are_named(repo, options, cause):
    repo.configure(**options)
    repo.create()
    with pytest.raises(ToolkitError, match=cause):
        load_role_config(Stream.find("a", repo.root))


def test_options_come_from_the_integration_branch_even_on_the_host(repo):
    (repo.root / ".codeless/prompts/change.md").write_bytes(b"\xef\xbb\xbf---\r\ndescription: x\r\n---\r\nPlan\r\n")
    repo.commit({})
    write(repo.create() / ".codeless/config.json", json.dumps(repo.config | {"codemode": True, "planner": PLAIN}))
    found = load_role_config(Stream.find("a", repo.root))
    assert (found.options.codemode, found.config.planner.model) == (False, "plain")
    assert found.prompts["change.md"] == "---\ndescription: x\n---\nPlan\n"
