"""The command line's views, in a real terminal and through pipes."""

import asyncio
import json
import os
import re
import subprocess
import sys

import pytest
from prompt_toolkit.application import create_app_session
from prompt_toolkit.input import DummyInput
from prompt_toolkit.output import DummyOutput

from tests.pi.screen import Screen
from tests.streams.repo import Repo
from tests.support import run
from toolkit import CodeMode
from toolkit.cli import terminal
from toolkit.cli.main import main
from toolkit.cli.repl_prompt import Prompt

WAITS = 'while (!await tools.read({path: "go"}).catch(() => false)) await tools.sleep({ms: 100}); 42'
HOSTILE = r'console.log("\x1b]2;owned\x07"); throw new Error("\x1b]2;owned\x07\x9b2J")'


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLKIT_ISOLATION", "process")
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    run("toolkit", "stop")


@pytest.fixture
def screen(project, private_folders):
    with Screen(private_folders / "tmux", project, width=80, height=50) as made:
        yield made


def test_exec_has_a_live_line_that_goes_and_marks_a_failure(screen, project):
    screen.run("toolkit", "exec", "--name", "n", WAITS)
    screen.wait_until(lambda text: re.search(r"◉ running · \w{8} · Cell 1 · \d+ tool calls \(\d+ failed\)", text))
    (project / "go").write_text("")
    assert "running" not in screen.wait_for("42\n✓ completed")

    (project / "cell.ts").write_text(f"const a: number = 1\n{HOSTILE}\n")
    screen.enter("clear; toolkit exec --name n -f cell.ts; toolkit transcript n; echo end$?")
    text = screen.wait_for("end0")
    assert re.search(r"  1 │ const a: number = 1\n> 2 │ console.*\n    │ +\^\n", text)
    assert "Console\n  \\x1b]2;owned\\x07" in text
    assert "owned" not in screen.tmux("display-message", "-p", "#{pane_title}")
    assert "\x1b[31m× failed" in screen.text("-e")

    screen.tmux("resize-window", "-x", "30")
    screen.enter("until stty size | grep -q ' 30$'; do sleep 0.1; done")  # tmux resizes the terminal a moment later.
    screen.enter("clear; NO_COLOR=1 toolkit transcript n --collapsed; echo narrow$?")
    assert "✓ completed · Cell 1 · → 42 ·…\n× failed (script) · Cell 2 · …" in screen.wait_for("narrow0")
    assert "\x1b" not in screen.text("-e")


def test_a_pipe_gets_plain_text_and_never_pays_for_rich(project):
    program = "import sys; from toolkit.cli.main import toolkit; toolkit(); print('rich' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", program, "exec", "1;\nnull.x"], capture_output=True, text=True)
    assert done.stdout == "False\n"
    assert done.stderr.endswith("  1 │ 1;\n> 2 │ null.x\n    │      ^\n") and "\x1b" not in done.stderr


def test_a_pipe_gets_any_letter_in_any_locale_but_no_control_character_in_json(project):
    env = {**os.environ, "PYTHONIOENCODING": "ascii"}
    assert run("toolkit", "exec", "--name", "n", r'["é\x9b\x7f"]', env=env).stdout == '[\n  "é\\u009b\\u007f"\n]\n'
    assert "✓ completed" in run("toolkit", "transcript", "n", env=env).stdout
    assert "○ idle" in run("toolkit", "watch", env=env).stdout


def test_ctrl_c_during_a_long_output_keeps_the_repls_session(project, monkeypatch, capsys):
    cells = iter(["const kept = 42; 'long'", "kept", None])
    print_data = terminal.data

    def interrupted(text):
        if text == "long":
            raise KeyboardInterrupt
        print_data(text)

    monkeypatch.setattr(terminal, "data", interrupted)
    monkeypatch.setattr(Prompt, "read", lambda self: next(cells))
    for stream in (sys.stdin, sys.stdout):
        monkeypatch.setattr(stream, "isatty", lambda: True)
    with create_app_session(DummyInput(), DummyOutput()):
        assert main("toolkit", ["repl"]) == 0
    assert capsys.readouterr().out == "42\n"


async def test_transcript_and_watch_see_another_engine_but_no_nested_input_or_output(project):
    async def whisper(word: str) -> str:
        return word[::-1]

    async with CodeMode(tools=[whisper], isolation="process") as codemode:
        session = (await codemode.execute("await tools.whisper({word: 'sec' + 'ret'}); [1, 2]")).session_id
        commands = [("transcript", session[:8]), ("transcript", session, "--json"), ("watch",), ("transcript", "x")]
        text, as_json, watched, unknown = [await asyncio.to_thread(run, "toolkit", *each) for each in commands]
    assert f"Session {session} · python · ○ idle" in text.stdout and "✓ completed  whisper" in text.stdout
    assert json.loads(as_json.stdout)["transcript"][0]["result"]["data"] == [1, 2]
    assert not re.search("secret|terces", text.stdout + as_json.stdout)
    assert f"○ idle  {session[:8]} · python · Cell 1 · ✓ completed · 1 tool call" in watched.stdout
    assert unknown.returncode == 1 and "toolkit sessions" in unknown.stderr


def test_watch_follows_sessions_and_streams(screen, project, monkeypatch):
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.com")
    monkeypatch.chdir(Repo(project / "repo").root)
    assert run("codeless", "create", "a", "--no-planner").returncode == 0
    screen.run("toolkit", "watch", "--project", "repo")
    screen.wait_for("None. `toolkit exec` starts one.", "Streams\na  planning")
    run("toolkit", "exec", "--name", "slow", "--no-wait", "await tools.sleep({ms: 600000})")
    screen.wait_for("Sessions  ◉ 1 running · 1 live", "slow · cli · Cell 1", "in sleep")
    run("toolkit", "cancel", "slow")
    screen.wait_for("■ cancelled")
    screen.press("C-c")
    screen.wait_until(lambda text: "Sessions" not in text)


def test_repl_edits_completes_remembers_and_cancels(screen):
    screen.run("toolkit", "repl")
    screen.wait_for("\n>")
    for line in ["function twice(n: number) {", "return n * 2", "}"]:
        screen.enter(line)
    screen.wait_for("> function twice(n: number) {\n.   return n * 2\n. }\n>")
    screen.type("twi\t")
    screen.wait_for("> twice")
    screen.enter("(21)")
    screen.wait_for("\n42\n>")
    screen.type("await tools.sl\t")
    screen.wait_for("tools.sleep")
    screen.type("({\t")
    screen.wait_for("({ms:")
    screen.enter("600000})")
    screen.wait_for("in sleep")
    screen.press("C-c")
    screen.wait_for("■ cancelled", "new one.\n>")
    screen.enter("typeof twice")
    screen.wait_for("\nundefined\n>")
    screen.press("C-d")
    screen.wait_until(lambda text: text.endswith("$"))
    assert {each["state"] for each in json.loads(run("toolkit", "sessions", "--json").stdout)} == {"ended"}

    screen.enter("clear; toolkit repl")
    screen.wait_until(lambda text: text.endswith("leaves.\n>"))
    screen.press("Up")
    screen.wait_for("> typeof twice")


def test_repl_runs_piped_cells_until_one_fails(project):
    cells = "\ufeffconst a = [\r\n  1, 2,\r\n]\r\n\r\na.length\r\nnull.x\r\n'never'\r\n"
    done = run("toolkit", "repl", "--name", "kept", input=cells)
    assert (done.returncode, done.stdout) == (1, "2\n") and "> 1 │ null.x" in done.stderr
    assert run("toolkit", "repl", "--session", "kept", input="a[1]").stdout == "2\n"
    assert run("toolkit", "exec", "--name", "kept", "a[0]").stdout == "1\n"
    assert run("toolkit", "repl", "--name", "kept", input=".bindings\n.exit\n2").stdout == "a  Array(2) of number\n"
    assert run("toolkit", "repl", "--session", "nope", input="1").returncode == 1
    assert "stdin is closed" in run("toolkit", "repl", preexec_fn=lambda: os.close(0)).stderr
