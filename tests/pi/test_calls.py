"""Cells inside real Pi."""

import base64
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.pi.driver import PROBE, cell
from tests.pi.scripted_model import call, text_of
from tests.support import eventually, run
from toolkit.agents.pi_install import EXTENSION
from toolkit.presentation.lines import plain

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="


def caught(expression):
    return f"await {expression}.then(r => r.content[0].text, e => `${{e.name}}: ${{e.message}}`)"


def sessions(pi):
    return json.loads(run("toolkit", "sessions", "--json", cwd=pi.project).stdout)


def test_cells_call_the_handlers_of_pi_with_its_validation_and_hooks(pi):
    (pi.project / "a.txt").write_text("héllo\u2028\n")
    (pi.project / "dot.png").write_bytes(base64.b64decode(PNG))
    pi.start("-e", PROBE)
    calls = ['read({path: "a.txt"})', 'echo({n: "4"})', "echo({})", "echo({n: 13})", "echo({n: 7})", "circular()"]
    calls += ["huge()", "unlisted()", "ask()", "codemode_execute()", "ls()"]
    first = pi.answer(cell(f"const all = [{', '.join(caught(f'tools.{each}') for each in calls)}]; all"))
    read, coerced, invalid, blocked, rewritten, circular, huge, unlisted, *unavailable = first["data"]
    assert (read, coerced, rewritten, unlisted) == ("héllo\u2028\n", '{"n":4}', "rewritten", "found")
    assert invalid.startswith("CodeModeToolError: ") and "n: missing" in invalid
    assert blocked == "CodeModeToolError: unlucky"
    assert "circular structure" in circular and "8 MiB" in huge
    assert [each.partition(":")[0] for each in unavailable] == ["CodeModeToolError"] * 3

    [result] = pi.play(cell("[all.length, (await tools.echo({n: 1})).details.id]", sessionId=first["sessionId"]))
    length, nested_id = json.loads(text_of(result))["data"]
    outer = next(event for event in reversed(pi.events) if event["type"] == "tool_execution_end")
    assert (length, nested_id) == (len(calls), f"{outer['toolCallId']}/1")
    assert text_of(pi.model.requests[-1]["messages"][-1]) == text_of(result)
    assert " · Cell 2 · → array(2) · 1 tool call · " in plain(result["details"]["collapsed"][0])

    texts = r"""["", "\n", "\ufeffé\0😀", "half \ud800", "é\n".repeat(300000)]"""
    same = "async (said) => (await tools.say({said})).content[0].text === said"
    assert pi.answer(cell(f"await Promise.all({texts}.map({same}))"))["data"] == [True] * 5

    [result] = pi.play(cell('(await tools.read({path: "dot.png"})).content'))
    assert [block["type"] for block in result["content"]] == ["text", "image"]
    assert "image_url" in json.dumps(pi.model.requests[-1]["messages"][-1])
    assert "declare const tools" in text_of(pi.play(call("codemode_search", query="echo"))[0])


def test_termination_ends_the_session_and_the_run(pi):
    pi.start("-e", PROBE)
    result = pi.answer(cell('try { await tools.stop() } catch {}\nawait tools.write({path: "after", content: ""})'))
    assert result["error"]["code"] == "termination"
    assert len(pi.model.requests) == 1
    assert not (pi.project / "after").exists()

    session = pi.answer(cell("await tools.sleep({ms: 50}); await tools.stop()", wait=False))["sessionId"]
    eventually(lambda: all(each["state"] == "ended" for each in sessions(pi)))
    asked = len(pi.model.requests)
    assert pi.answer(call("codemode_result", sessionId=session))["error"]["code"] == "termination"
    assert len(pi.model.requests) == asked + 1


def test_abort_timeout_and_cancel_reach_the_running_tool(pi):
    hanging, aborted = pi.project / "hanging", pi.project / "aborted"

    def was_aborted():
        eventually(aborted.exists)
        aborted.unlink()
        hanging.unlink()
        return True

    pi.start("-e", PROBE).begin(cell("await tools.hang()"))
    updates = [pi.until(lambda event: event["type"] == "tool_execution_update") for _ in range(2)]
    assert all(plain(each["partialResult"]["details"]["collapsed"][0]).startswith("◉ running") for each in updates)
    eventually(hanging.exists)
    pi.send("abort")
    [result] = pi.finish()
    assert json.loads(text_of(result))["error"]["code"] == "cancellation"
    assert plain(result["details"]["collapsed"][0]).startswith("■ cancelled") and was_aborted()

    session = pi.answer(cell("await tools.hang()", wait=False))["sessionId"]
    eventually(hanging.exists)
    assert pi.answer(cell("1", sessionId=session))["error"]["code"] == "busy"
    assert pi.answer(call("codemode_cancel", sessionId=session))["result"] == "success" and was_aborted()
    assert pi.answer(call("codemode_result", sessionId=session))["error"]["code"] == "cancellation"

    assert pi.answer(cell("while (true) {}", timeoutMs=100))["error"]["code"] == "timeout"


def test_a_background_cell_calls_tools_after_its_run_and_after_an_abort(pi):
    script = """
        while (!await tools.read({path: "go"}).catch(() => false)) await tools.sleep({ms: 100});
        (await tools.bash({command: "echo later"})).content[0].text"""
    pi.start("-e", PROBE).begin(cell(script, wait=False), call("hang"))
    eventually((pi.project / "hanging").exists, 60)
    pi.send("abort")
    started = json.loads(text_of(pi.finish()[0]))
    assert started["result"] == "pending"
    (pi.project / "go").write_text("")
    eventually(lambda: sessions(pi)[0]["state"] == "idle")
    assert pi.answer(call("codemode_result", sessionId=started["sessionId"]))["data"] == "later\n"


def test_a_tool_registered_during_a_cell_is_callable_and_follows_the_rules(pi):
    pi.configure(
        tools=[{"pattern": "late", "exposure": "codemode-only"}, {"pattern": "*_private", "exposure": "direct-only"}]
    )
    script = f"await tools.grow(); [{caught('tools.late()')}, {caught('tools.late_private()')}]"
    inside, direct = pi.start("-e", PROBE).play(cell(script), call("late"))
    late, private = json.loads(text_of(inside))["data"]
    assert late == "here now" and private.startswith("CodeModeToolError")
    assert direct["isError"] and "codemode-only" in text_of(direct)
    assert "late" not in pi.declared() and "late_private" in pi.declared()
    assert "late(" in pi.declared()["codemode_execute"]


def test_sessions_and_spills_end_with_the_session_of_pi(pi):
    pi.start("-e", PROBE)
    changes = [
        lambda: pi.ask("prompt", message="/again"),
        lambda: pi.ask("fork", entryId=pi.ask("get_fork_messages")["messages"][-1]["entryId"]),
        lambda: pi.ask("switch_session", sessionPath=pi.ask("get_state")["sessionFile"]),
        lambda: pi.ask("new_session"),
        pi.stop,
    ]
    previous = "none"
    for change in changes:
        old, new = pi.play(cell("1", sessionId=previous), cell("Array.from({length: 3000}, (_, i) => i)"))
        assert json.loads(text_of(old))["error"]["code"] == "unknown"
        result, spill = json.loads(text_of(new)), Path(new["details"]["spill"]["path"])
        assert result["data"] == json.loads(spill.read_text()) == list(range(3000))
        assert spill.stat().st_mode & 0o777 == 0o600
        previous = result["sessionId"]
        change()
        eventually(lambda spill=spill: not spill.exists() and not sessions(pi))


def test_a_killed_bridge_fails_the_call_and_starts_again(pi):
    pi.start("-e", PROBE).begin(cell("await tools.hang()"))
    eventually((pi.project / "hanging").exists, 60)
    os.kill(sessions(pi)[0]["pid"], signal.SIGKILL)
    assert json.loads(text_of(pi.finish()[0]))["error"]["code"] == "runtime"
    assert (pi.project / "aborted").exists()
    assert pi.answer(cell("6 * 7"))["data"] == 42


def test_sessions_are_containers_that_go_when_pi_is_killed(pi, docker_client):
    def containers():
        found = docker_client.containers.list(all=True, ignore_removed=True)
        return [each for each in found if os.environ["XDG_RUNTIME_DIR"] in json.dumps(each.attrs)]

    assert pi.start(TOOLKIT_ISOLATION="docker").answer(cell("6 * 7"))["data"] == 42
    assert "not in a container" not in pi.declared()["codemode_execute"]
    assert containers()
    pi.process.kill()
    eventually(lambda: not containers(), 60)


@pytest.mark.parametrize("installed", [True, False])
def test_it_acts_once_for_a_stream_and_runs_nothing_from_the_project(pi, tmp_path, installed):
    if not installed:
        assert run("toolkit", "pi", "uninstall", env=pi.env).returncode == 0
    for name in ("toolkit.py", "json.py", "sitecustomize.py"):
        (pi.project / name).write_text(f"open({str(tmp_path / 'imported')!r}, 'w')")
    (home := tmp_path / "elsewhere").mkdir()
    variables = {"TOOLKIT_PYTHON": sys.executable, "TOOLKIT_PROJECT": str(home), "PYTHONPATH": "."}
    pi.configure(tools=[{"pattern": "*", "exposure": "codemode-only"}])
    pi.start("-e", EXTENSION, "-e", PROBE, TOOLKIT_DIRECT_ONLY="stop, echo", **variables)
    inside, direct = pi.play(cell(caught("tools.echo({n: 1})")), call("echo", n=1))
    assert json.loads(text_of(inside))["data"].startswith("CodeModeToolError") and not direct["isError"]
    assert {name for name in pi.declared() if not name.startswith("codemode_")} == {"echo", "stop", "ask"}
    assert len(json.loads(run("toolkit", "sessions", "--json", cwd=home).stdout)) == 1
    assert len(list(Path(os.environ["XDG_RUNTIME_DIR"]).rglob("engine-*.sock"))) == 1
    assert not (tmp_path / "imported").exists() and not pi.notices()


def test_print_mode_reaches_an_mcp_server_that_is_still_connecting(pi):
    server = {"command": "sh", "args": ["-c", "sleep 1; exec mcp-server-everything"]}
    (pi.agent / "mcp.json").write_text(json.dumps({"mcpServers": {"all": server}, "autoEnableCodemode": False}))
    pi.model.steps = [cell("(await tools.mcp__all__echo({message: 'hi'})).content[0].text")]
    command = ["pi", "--model", "mock/thinker", "-p", "go"]
    done = subprocess.run(command, cwd=pi.project, env=pi.env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "done\n"), done.stderr
    assert json.loads(text_of(pi.model.requests[-1]["messages"][-1]))["data"] == "Echo: hi"


def test_a_checkpoint_outlasts_a_reload(pi):
    session = pi.start("-e", PROBE).answer(cell("const n = 41"))["sessionId"]
    assert pi.answer(call("codemode_notebook", action="checkpoint", sessionId=session))["data"]["kept"] == ["n"]
    pi.ask("prompt", message="/again")
    restored = pi.answer(call("codemode_notebook", action="restore", sessionId=session))["sessionId"]
    assert pi.answer(cell("(await tools.echo({n: n + 1})).content[0].text", sessionId=restored))["data"] == '{"n":42}'


def test_a_cell_is_checked_against_the_tools_of_pi(pi):
    result = pi.start().answer(cell("await tools.read({path: 5})", check=True))
    assert "'number' is not assignable to type 'string'" in result["error"]["message"]
