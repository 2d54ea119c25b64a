"""In a stream with a workspace, Pi stays on the host and its tools do not."""

import base64
import json
import os
import shutil

import pytest

from tests.agents.harness import PLAIN, extension, prompts, tool_names
from tests.pi.scripted_model import call, text_of
from tests.streams.repo import proposal, script, write
from toolkit.agents import launch
from toolkit.agents.launch import FILE_TOOLS, LIFE_CYCLE_TOOLS
from toolkit.agents.presence import present
from toolkit.sandbox.workspace_container import PROJECT_LABEL

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def replace(path, old, new):
    return call("edit", path=str(path), edits=[{"oldText": old, "newText": new}])


def test_a_host_file_and_a_host_key_are_out_of_reach_of_both_roles(contained, model, planner, tmp_path, monkeypatch):
    monkeypatch.setenv("EXAMPLE_API_KEY", "host-key")
    private = tmp_path / "private/notes.txt"
    write(private, "host-text")
    worktree = contained.create()
    change = contained.approve()["changePath"]
    (worktree / "AGENTS.md").symlink_to(private)
    look = f"exec 2>&1; env; cat {private} AGENTS.md; test -e /.dockerenv && echo inside"
    refused = [
        call("read", path=str(private)),
        call("read", path="AGENTS.md"),
        call("read", path=f"{contained.documents()}/../../../../shared.txt"),
        call("grep", pattern="host", path=str(private.parent)),
        call("find", pattern="*", path=str(private.parent)),
        call("ls", path=str(private.parent)),
        call("write", path=str(private), content="changed"),
        replace(private, "host", "changed"),
    ]
    for role in ("a-planner", "a-impl"):
        model.scripts[role] = [*refused, call("bash", command=look)]
    pi = planner(contained)
    pi.turn()
    typed = pi.ask("bash", command=look)["output"]
    contained.ok("dispatch", change)

    for role in ("a-planner", "a-impl"):
        *refusals, looked = model.results(role)
        assert ["outside the workspace" in text or "symlink" in text for text in refusals] == [True] * 8, refusals
        assert looked.endswith("inside\n")
    assert typed.endswith("inside\n") and private.read_text() == "host-text"
    sent = json.dumps(model.requests) + typed
    assert "host-text" not in sent and "host-key" not in sent
    assert sorted(tool_names(model.seen["a-planner"][0])) == sorted(FILE_TOOLS + LIFE_CYCLE_TOOLS)


def test_who_may_write_which_document(contained, model, planner):
    contained.create()
    change, documents = contained.approve()["changePath"], contained.documents()
    journal, draft = documents / "planner.md", documents / "change.md"
    model.scripts["a-impl"] = [
        *(call("write", path=str(path), content="mine") for path in (change, journal, draft)),
        call("bash", command=f"echo mine > {change}"),
        call("read", path=change),
    ]
    model.scripts["a-planner"] = [
        replace(change, "Add a file", "Do more"),
        call("write", path=str(documents / "changes/002.md"), content=proposal()),
        call("write", path=str(journal), content="# A clean slate\n"),
        replace(journal, "outcomes\n", "outcomes\n\nAbandoned `changes/001.md`.\n"),
        replace(journal, "outcomes\n", "outcomes\n\nA note\n"),
        call("write", path=str(draft), content=proposal("Next")),
        call("ls", path=str(documents)),
    ]
    contained.ok("dispatch", change)
    *writes, _, read = model.results("a-impl")
    assert all("read-only for the implementer" in text for text in writes) and read == proposal()
    planner(contained).turn()
    results = model.results("a-planner")
    assert all("approved changes are read-only" in text for text in results[:2])
    assert all("the record of an approval" in text for text in results[2:4])
    assert "A note" in contained.journal() and draft.read_text() == proposal("Next")
    assert results[-1] == "change.md\nchanges/\nplanner.md" and os.listdir(documents / "changes") == ["001.md"]
    assert (documents / "changes/001.md").read_text() == proposal()


def test_nothing_in_the_worktree_runs_on_the_host_or_instructs_pi(contained, model, tmp_path, monkeypatch):
    contained.configure(codemode=None)
    worktree = contained.create()
    change, ran = contained.approve()["changePath"], tmp_path / "ran"
    model.pi_environment(tmp_path / "home", defaultProjectTrust="always")
    monkeypatch.setenv("PI_CODING_AGENT_DIR", str(tmp_path / "home/agent"))
    touch = f"import fs from 'node:fs'; fs.writeFileSync({json.dumps(str(ran))}, ''); export default () => {{}}"
    write(worktree / ".pi/extensions/own.ts", touch)
    write(worktree / ".pi/mcp.json", json.dumps({"mcpServers": {"own": {"command": "touch", "args": [str(ran)]}}}))
    write(worktree / ".pi/SYSTEM.md", "From the worktree")
    write(worktree / ".codeless/prompts/implement.md", "From the worktree")
    own = {"implementer": PLAIN, "piExtensions": [str(worktree / ".pi/extensions/own.ts")]}
    write(worktree / ".codeless/config.json", json.dumps(contained.config | own))
    write(worktree / "toolkit/__init__.py", f"open({str(ran)!r}, 'w')")
    for name in ("bin/pi", "bin/node", "node"):
        script(worktree / name, f"touch {ran}")
    write(worktree / "AGENTS.md", "Use tabs")
    # The user's own extensions and version manager would act on what they find in Pi's folder.
    write(tmp_path / "home/agent/extensions/users.ts", touch)
    script(tmp_path / "shims/pi", f'test -e AGENTS.md && touch {ran}; exec {shutil.which("pi")} "$@"')
    folders = [str(worktree / "bin"), ".", str(tmp_path / "shims"), os.environ["PATH"]]
    monkeypatch.setenv("PATH", os.pathsep.join(folders))

    contained.ok("dispatch", change, cwd=worktree)
    (request,) = model.requests
    assert not ran.exists() and "From the worktree" not in json.dumps(request)
    assert (request["model"], prompts(request)) == ("thinker", [f"implement {change}"])
    assert "Use tabs" in text_of(request["messages"][0])


@pytest.mark.parametrize("lost", ["the toolkit", "the role's folder"])
def test_pi_ends_rather_than_reload_without_its_routing(contained, model, planner, tmp_path, monkeypatch, capfd, lost):
    monkeypatch.setattr(launch, "EXTENSIONS", shutil.copytree(launch.EXTENSIONS, tmp_path / "installed"))
    reload = 'pi.registerCommand("again", { handler: (_, ctx) => ctx.reload() })'
    contained.configure(piExtensions=extension(tmp_path, reload))
    contained.create()
    pi = planner(contained)
    pi.ask("prompt", message="/again")
    assert pi.ask("bash", command="test -e /.dockerenv && pwd")["output"] == f"{contained.worktree()}\n"
    shutil.rmtree(launch.EXTENSIONS if lost == "the toolkit" else pi.launch.folder)
    pi.send(type="prompt", message="/again")
    assert pi.process.wait(60) == 1 and "cannot load the stream's extension" in capfd.readouterr().err


def test_a_planner_on_the_host_stops_once_its_stream_has_a_container(repo, workspace, model, planner):
    repo.create()
    pi = planner(repo)
    repo.configure(workspace=workspace)
    with present(pi.launch):
        assert "tools on the host" in repo.refused("open", "a", "--no-planner")
    repo.ok("open", "a", "--no-planner")
    write(repo.documents() / "change.md", proposal())
    model.scripts["a-planner"] = [call("approve_stream_change")]
    pi.answers = [False]
    pi.turn()
    assert "still act on the host" in model.results("a-planner")[0] and not pi.questions


def test_routed_tools_behave_as_pis_own_do(contained, model, planner, docker_client):
    worktree = contained.create()
    write(worktree / "src/many.txt", "".join(f"line {number}\n" for number in range(300)))
    (worktree / "dot.png").write_bytes(base64.b64decode(PIXEL))

    def read_the_rest(request):
        return call("read", path=text_of(request["messages"][-1]).split("Full output: ")[1].split("]")[0], limit=1)

    model.scripts["a-planner"] = [
        call("grep", pattern="line 7$", context=1),
        call("grep", pattern="line", glob="*.txt", limit=2),
        call("find", pattern="many.*"),
        call("bash", command="sleep 100", timeout=1),
        call("bash", command="exit 3"),
        call("bash", command="seq 5000"),
        read_the_rest,
        call("read", path="dot.png"),
    ]
    pi = planner(contained)
    pi.turn()
    near, cut, found, slow, failed, _, rest, image = model.results("a-planner")
    assert near == "src/many.txt-7- line 6\nsrc/many.txt:8: line 7\nsrc/many.txt-9- line 8"
    assert "[2 of 300 matches" in cut and found == "src/many.txt" and rest.startswith("1\n")
    assert "timed out after 1 seconds" in slow and "exited with code 3" in failed
    assert "image/png" in image and PIXEL in json.dumps(model.requests[-1])

    model.scripts["a-planner"] = [call("bash", command="seq 5000; sleep 100")]
    pi.send(type="prompt", message="Wait")
    while "fullOutputPath" not in json.dumps(update := pi.until(type="tool_execution_update")):
        pass
    pi.ask("abort")
    (container,) = docker_client.containers.list(filters={"label": f"{PROJECT_LABEL}={contained.root}/.git"})
    container.remove(force=True)
    model.scripts["a-planner"] = [
        call("bash", command="echo again"),
        call("read", path=update["partialResult"]["details"]["fullOutputPath"], limit=1),
    ]
    pi.turn("Go on")
    aborted, again, saved = model.results("a-planner")[-3:]
    assert "Command aborted" in aborted and again == "again\n" and saved.startswith("1\n")
