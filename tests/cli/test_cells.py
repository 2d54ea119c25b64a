"""Cells from a shell, through the orchestrator."""

import json
import os
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import eventually
from toolkit import CodeMode
from toolkit.server import client


def set_settings(text):
    path = Path(os.environ["XDG_CONFIG_HOME"], "toolkit", "config.toml")
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)


def is_serving(toolkit):
    return os.path.exists(client.socket_path(str(toolkit.project)))


def test_data_goes_to_stdout_and_status_to_stderr(toolkit):
    (toolkit.project / "a.txt").write_text("one\n")
    done = toolkit(
        "exec", "--name", "n", "const t = (await tools.read({path: 'a.txt'})).content[0].text; console.log(7); t"
    )
    assert (done.returncode, done.stdout) == (0, "one\n")
    assert done.stderr.startswith("7\n✓ completed")
    assert json.loads(toolkit("exec", "--name", "n", "({n: t.length})").stdout) == {"n": 4}
    failed = toolkit("exec", "--name", "n", "throw new Error('\\x1b[2J')")
    assert (failed.returncode, failed.stdout, "\x1b" in failed.stderr) == (1, "", False)
    (toolkit.project / "cell.ts").write_bytes(b"\xef\xbb\xbfconst a = `x\r\ny`\r\na")
    assert toolkit.json("exec", "-f", "cell.ts")["data"] == "x\ny"
    assert toolkit.json("exec", "-", input="1 + 1")["data"] == 2
    assert stat.S_IMODE(os.stat(os.path.dirname(client.socket_path(str(toolkit.project)))).st_mode) == 0o700


def test_the_environment_of_a_later_command(toolkit, monkeypatch):
    set_settings('[servers.s]\ncommand = "${LATE}"\n')
    toolkit("exec", "await tools.s_any()")
    monkeypatch.setenv("LATE", "true")
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    done = toolkit("exec", r"'\u00e9\ud83d'")
    assert (done.stdout, "toolkit stop" in done.stderr) == ("é\\ud83d\n", True)


def test_background_cells_by_id_prefix_and_name(toolkit):
    session = toolkit.json("exec", "--name", "slow", "--no-wait", "await tools.sleep({ms: 600000})")["sessionId"]
    assert toolkit.json("result", session[:8]) == {"result": "pending", "sessionId": session}
    assert toolkit.json("exec", "--session", session, "1")["error"]["code"] == "busy"
    assert toolkit.json("exec", "--session", "nope", "1")["error"]["code"] == "unknown"
    assert "slow" in toolkit("sessions").stdout
    assert toolkit.json("cancel", "slow") == {"result": "success", "sessionId": session}
    assert toolkit.json("result", "slow")["error"]["code"] == "cancellation"
    assert "afresh" in toolkit("exec", "--name", "slow", "1").stderr


def test_bad_input_is_explained(toolkit):
    (toolkit.project / "wide.ts").write_text("1", encoding="utf-16")
    for args, code, words in [
        (["exec"], 2, "No Cell"),
        (["exec", "1", "--name", "a", "--session", "b"], 2, "not allowed"),
        (["exec", "1", "--project", "missing"], 2, "not a folder"),
        (["exec", "-f", "missing.ts"], 1, "No such file"),
        (["exec", "-f", "wide.ts"], 1, "not UTF-8"),
        (["result", "x"], 1, "no such Session"),
        (["exec", "1", "--timeout-ms", "0"], 2, "positive"),
        (["exec", "-f", "/dev/zero"], 1, "1 MiB"),
        (["exec", "1", "--stream", "nope"], 1, "toolkit: "),
        (["restore", "nope"], 1, "no checkpoint"),
    ]:
        done = toolkit(*args)
        assert (done.returncode, words in done.stderr) == (code, True), (args, done.stderr)


def test_twenty_commands_at_once_start_one_orchestrator(toolkit):
    commands = [toolkit.start("exec", str(n)) for n in range(20)]
    assert [command.communicate()[0] for command in commands] == [f"{n}\n" for n in range(20)]
    sessions = toolkit.json("sessions")
    assert (len(sessions), len({session["pid"] for session in sessions})) == (20, 1)


def test_ctrl_c_cancels_the_cell(toolkit):
    command = toolkit.start("exec", "--name", "spin", "for (;;);")
    eventually(lambda: toolkit.json("sessions"), seconds=60)
    command.send_signal(signal.SIGINT)
    assert "Traceback" not in command.communicate()[1]
    assert command.returncode == 130
    assert eventually(lambda: toolkit.json("result", "spin").get("error"))["code"] == "cancellation"


def test_a_killed_orchestrator_is_reported_and_replaced(toolkit):
    command = toolkit.start("exec", "for (;;);")
    os.kill(eventually(lambda: toolkit.json("sessions"), seconds=60)[0]["pid"], signal.SIGKILL)
    assert "stopped before it answered" in command.communicate()[1]
    assert toolkit.json("exec", "1")["data"] == 1


def test_another_isolation_engine_or_settings_file_is_refused(toolkit):
    toolkit("exec", "1")
    for change in [{"TOOLKIT_ISOLATION": "docker"}, {"DOCKER_HOST": "unix:///other"}, {"TOOLKIT_CONFIG": "x.toml"}]:
        done = toolkit("exec", "1", env=os.environ | change)
        assert (done.returncode, "toolkit stop" in done.stderr) == (1, True)


def test_the_orchestrator_exits_once_its_sessions_have_expired(toolkit):
    set_settings("session_idle_seconds = 0.2\norchestrator_idle_seconds = 1\n")
    assert toolkit.json("exec", "--name", "n", "let a = 3")["result"] == "success"
    eventually(lambda: not is_serving(toolkit), seconds=60)
    assert toolkit.json("exec", "--name", "n", "a")["data"] == 3


def test_invalid_settings_keep_it_from_starting(toolkit):
    set_settings("max_sesions = 1")
    done = toolkit("exec", "1")
    assert (done.returncode, "max_sessions" in done.stderr) == (1, True)


def test_an_upgrade_restarts_it_unless_work_would_be_lost(toolkit):
    def as_newer_version(*args):
        program = "import toolkit; toolkit.__version__ = '99'; import toolkit.__main__"
        return subprocess.run(
            [sys.executable, "-c", program, *args], cwd=toolkit.project, capture_output=True, text=True
        )

    toolkit("exec", "--name", "n", "let a = 3")
    running = toolkit.json("exec", "--no-wait", "await tools.sleep({ms: 600000})")["sessionId"]
    assert "another version" in as_newer_version("exec", "1").stderr
    assert as_newer_version("cancel", running).returncode == 0
    # Its successor is of the real version again, so the pretender goes on finding it outdated.
    assert "Saved 1 binding of 'n'" in as_newer_version("exec", "1").stderr
    assert toolkit.json("exec", "--name", "n", "a")["data"] == 3


def test_named_sessions_survive_stop(toolkit):
    toolkit("exec", "--name", "n", "const seen = new Set([1n]); function f() {}")
    assert toolkit("bindings", "n").stdout.split()[4:] == [
        "f",
        "function",
        "6",
        "B",
        "function",
        "seen",
        "const",
        "12",
        "B",
        "Set(1)",
    ]
    assert "Not kept: f (it is a function)" in toolkit("stop").stderr
    assert "toolkit restore n" in toolkit("bindings", "n").stderr
    done = toolkit("exec", "--name", "n", "seen.has(1n)")
    assert (done.stdout, "Restored 1 binding of 'n'" in done.stderr) == ("true\n", True)
    copy = toolkit("restore", "n").stdout.strip()
    assert toolkit.json("checkpoint", copy)["data"]["kept"] == ["seen"]
    assert [each["name"] for each in toolkit.json("checkpoint", "--list")] == ["n", None]
    assert toolkit("checkpoint", "--delete", copy[:8]).returncode == 0
    assert len(toolkit("checkpoint", "--list").stdout.splitlines()) == 2


def test_stop_is_refused_while_a_named_session_cannot_be_saved(toolkit):
    from toolkit.codemode.checkpoints import Checkpoints

    toolkit("exec", "--name", "n", "let a = 3")
    obstacle = Checkpoints(str(toolkit.project)).path_of(None, "n")
    obstacle.mkdir()
    assert "still running" in toolkit("stop").stderr
    assert toolkit.json("exec", "--name", "n", "a")["data"] == 3
    obstacle.rmdir()


async def test_sessions_shows_other_engines_too(toolkit):
    import asyncio

    async with CodeMode(project=toolkit.project) as codemode:
        session = (await codemode.execute("1")).session_id
        listed = await asyncio.to_thread(toolkit.json, "sessions")
        assert "belongs to the python engine" in (await asyncio.to_thread(toolkit, "cancel", session[:8])).stderr
    assert [(each["sessionId"], each["front"], each["state"]) for each in listed] == [(session, "python", "idle")]


def test_serve_runs_in_the_foreground_and_only_once(toolkit):
    server = toolkit.start("serve")
    eventually(lambda: is_serving(toolkit), seconds=60)
    assert "already runs" in toolkit("serve").stderr
    toolkit("exec", "1")
    assert toolkit.json("sessions")[0]["pid"] == server.pid
    server.terminate()
    assert "Traceback" not in server.communicate()[1]
    assert server.returncode == 0


@pytest.mark.parametrize("isolation", ["process", "docker"])
def test_doctor_reports_what_is_in_force(request, toolkit, monkeypatch, isolation):
    if isolation == "docker":
        request.getfixturevalue("docker_client")
    monkeypatch.setenv("TOOLKIT_ISOLATION", isolation)
    report = toolkit.json("doctor")
    assert (report["problem"], report["facts"]["isolation"]) == (None, isolation)
    assert report["facts"]["cpu"] == {"process": "NOT limited", "docker": "1 core"}[isolation]


def test_doctor_names_an_engine_that_is_down(toolkit, monkeypatch):
    monkeypatch.setenv("TOOLKIT_ISOLATION", "docker")
    monkeypatch.setenv("DOCKER_HOST", f"unix://{toolkit.project.parent}/none.sock")
    done = toolkit("doctor")
    assert (done.returncode, "Cannot reach the Docker engine" in done.stderr) == (1, True)
