import argparse
import os
import shlex
import shutil
import subprocess

import pytest

from tests.support import BIN, eventually, require, run
from toolkit import __version__
from toolkit.cli.main import full_parser


def parsers(parser):
    yield parser
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from parsers(command)


@pytest.mark.parametrize("program", [["toolkit"], ["codeless"], ["toolkit", "stream"]])
def test_version(program):
    assert run(*program, "--version").stdout == f"{' '.join(program)} {__version__}\n"


def test_every_command_has_help_with_examples_that_parse():
    programs = {name: full_parser(name) for name in ("toolkit", "codeless")}
    for parser in [each for program in programs.values() for each in parsers(program)]:
        examples = parser.format_help().partition("\nexamples:\n")[2].partition("\n\n")[0]
        assert parser.description and parser.prog.replace("toolkit stream", "codeless") in examples, parser.prog
        for line in examples.splitlines():
            words = shlex.split(line.removeprefix('  eval "$(').removesuffix(')"') if "eval" in line else line)
            start = max(index for index, word in enumerate(words) if word in programs)
            end = next((index for index, word in enumerate(words) if word in ("|", ">")), None)
            assert programs[words[start]].parse_args(words[start + 1 : end]).run


@pytest.mark.parametrize(
    ("command", "set_up"),
    [
        ("bash --norc", 'eval "$(toolkit completion bash)"'),
        ("zsh -f", 'autoload -U compinit; compinit -u -D; eval "$(toolkit completion zsh)"'),
        ("fish --no-config", "set fish_autosuggestion_enabled 0; toolkit completion fish | source"),
    ],
    ids=["bash", "zsh", "fish"],
)
def test_tab_completes_in_a_real_shell(command, set_up, folder):
    require(shutil.which("tmux") and shutil.which(command.split()[0]), f"tmux and {command.split()[0]}")
    commit = "git -c user.name=Test -c user.email=test@example.com commit -q --allow-empty -m Start"
    subprocess.run(f"git init -q -b stream/search && {commit} && touch report.ts", shell=True, cwd=folder, check=True)
    env = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}", "HOME": str(folder)}

    def tmux(*args):
        return subprocess.check_output(["tmux", "-S", folder / "tmux", *args], env=env, cwd=folder, text=True)

    tmux("-f", os.devnull, "new-session", "-d", "-x", "200", *command.split())
    try:
        tmux("send-keys", f"{set_up}; touch ready", "Enter")
        eventually((folder / "ready").exists, 60)
        for typed, completed in [
            ("toolkit transc", "toolkit transcript"),
            ("toolkit sessions --js", "toolkit sessions --json"),
            ("toolkit exec -f rep", "toolkit exec -f report.ts"),
            ("toolkit config imp", "toolkit config import"),
            ("toolkit stream aba", "toolkit stream abandon"),
            ("codeless land se", "codeless land search"),
        ]:
            tmux("send-keys", "C-u", typed, "Tab")
            eventually(lambda completed=completed: completed in tmux("capture-pane", "-p"))
    finally:
        tmux("kill-server")
