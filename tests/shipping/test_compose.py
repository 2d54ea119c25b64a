"""The image is built, and compose.yaml is run, by a user who is not root. It is one story, to build only once."""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys

import pytest

from tests.shipping.user import GID, UID
from tests.support import ROOT, require
from toolkit.sandbox.workspace_container import PROJECT_LABEL

MCP_CLIENT = """
import json, sys, urllib.error, urllib.request
call = {"name": "codemode_execute", "arguments": {"script": "(await tools.read({path: 'note.txt'})).content[0].text"}}
headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
headers["Authorization"] = "Bearer " + sys.argv[2]
def post(**message):
    request = urllib.request.Request(sys.argv[1], json.dumps({"jsonrpc": "2.0", **message}).encode(), headers)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
        headers.setdefault("Mcp-Session-Id", reply.headers["Mcp-Session-Id"])
        return reply.read().decode()
hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
try:
    post(id=1, method="initialize", params=hello)
except urllib.error.HTTPError as error:
    sys.exit(print(error.code))
post(method="notifications/initialized")
print(post(id=2, method="tools/call", params=call))
"""


class Compose:
    def __init__(self, user, checkout, api):
        self.user, self.api, self.name = user, api, f"toolkit-test-{secrets.token_hex(4)}"
        self.argv = [shutil.which("docker-compose"), "-f", checkout / "compose.yaml", "-p", self.name]

    def __call__(self, *args, **env):
        return self.user.run(*self.argv, *args, **env)

    def toolkit(self, *args):
        return self("run", "--rm", "toolkit", *args)

    def attempt(self, *args, **env):
        return self.user.attempt(*self.argv, "run", "--rm", "toolkit", *args, **env)

    def service(self):
        return self.api.inspect_container(f"{self.name}-toolkit-1")

    def containers(self):
        """The service's, its Sessions' and its streams'."""
        return [
            each
            for each in self.api.containers(all=True)
            if any(self.name in mount["Source"] or str(self.user.home) in mount["Source"] for mount in each["Mounts"])
        ]


@pytest.fixture
def compose(user, checkout, wheels, base_image, docker_client):
    require(shutil.which("docker-compose"), "Compose (scripts/test-tools)")
    shutil.copytree(wheels / "3.11", checkout / "wheels")
    user.own(checkout)
    subprocess.run(["chmod", "-R", "go=", checkout], check=True)  # As a strict umask leaves it.
    user.env |= {"BASE_IMAGE": base_image, "TOOLKIT_DOCKER_SOCKET": user.engine_socket, "TOOLKIT_PORT": "0"}
    user.enter_new_project()
    compose = Compose(user, checkout, docker_client.api)
    yield compose
    compose("down", "--volumes", "--remove-orphans", "--rmi", "local")


@pytest.mark.timeout(600)
def test_up_run_and_down(compose, base_image):
    only_here = compose.user.home / "only-in-the-project"
    compose.user.run("git", "config", "--file", only_here, "filter.my tidy.clean", "./tidy %f")
    compose.user.run("git", "config", "--global", "includeIf.gitdir:My Project*/.path", only_here)
    compose.user.run("git", "config", "--global", "merge.conflictStyle", "of-a-later-git")
    [listing] = re.findall(r'TOOLKIT_GIT_SETTINGS="\$\((.*)\)" docker', (ROOT / "README.md").read_text())
    settings = compose.user.run("sh", "-c", f"cd / && {listing}", TOOLKIT_PROJECT=compose.user.cwd)
    compose("up", "--wait", TOOLKIT_GIT_SETTINGS=settings)
    compose.user.run("git", "config", "--global", "--unset", "merge.conflictStyle")
    check_the_service_runs_as_the_owner(compose)
    token = check_mcp_needs_the_token(compose)
    check_sessions_are_shared_siblings_with_their_own_fifos(compose)
    check_upstream_servers_search_and_type_checks_work_in_the_image(compose)
    start_a_stream(compose, base_image)

    compose("down")
    assert compose.containers() == []
    check_commands_work_without_the_service(compose)
    assert compose.containers() == []
    assert compose.user.files_of_others() == []

    compose("up", "--wait")
    assert compose("exec", "toolkit", "toolkit", "config", "token") == token
    assert compose("exec", "toolkit", "toolkit", "exec", "--name", "kept", "n") == "43"
    check_containers_that_hold_work_are_kept(compose)

    assert "it is your home folder" in compose.attempt("tools", TOOLKIT_PROJECT=compose.user.home).stderr
    compose.user.run("git", "config", "codeless.workspaceRoot", compose.user.home / "elsewhere")
    assert "only the project is mounted" in compose.attempt("stream", "open", "example").stderr


def check_the_service_runs_as_the_owner(compose):
    service = compose.service()
    assert compose.api.inspect_image(service["Image"])["Config"]["User"] == "1000:1000"
    processes = compose.api.top(service["Id"], "-o pid,uid,gid,args")["Processes"]
    ours = {(int(uid), int(gid)) for _, uid, gid, args in processes if " -m toolkit" in args}
    assert ours == {(UID, GID)}


def check_mcp_needs_the_token(compose):
    [published] = compose.service()["NetworkSettings"]["Ports"]["8765/tcp"]
    assert published["HostIp"] == "127.0.0.1"
    beside_the_engine = ["nsenter", "-t", os.environ["TOOLKIT_TEST_ENGINE_PID"], "-n"]
    client = [*beside_the_engine, sys.executable, "-c", MCP_CLIENT, f"http://127.0.0.1:{published['HostPort']}/mcp"]
    token = compose.toolkit("config", "token")
    assert subprocess.check_output([*client, "wrong"], text=True) == "401\n"
    assert "hello" in subprocess.check_output([*client, token], text=True)
    return token


def check_sessions_are_shared_siblings_with_their_own_fifos(compose):
    session = json.loads(compose.toolkit("exec", "--json", "let n = 6"))["sessionId"]
    assert compose.toolkit("exec", "--session", session, "n * 7") == "42"
    compose.toolkit("exec", "--name", "kept", "let n = 42")
    assert json.loads(compose.toolkit("doctor", "--json"))["facts"]["channel"] == "FIFOs"
    mounts = [each["Mounts"] for each in compose.containers() if each["Image"].startswith("toolkit-codemode")]
    assert len({mount["Source"] for [mount] in mounts}) == len(mounts) >= 3
    assert all(mount["Source"].split("/")[-3] == "channels" and not mount["RW"] for [mount] in mounts)


def check_upstream_servers_search_and_type_checks_work_in_the_image(compose):
    shutil.copy(ROOT / "benchmarks/many_tools.py", compose.user.cwd)
    server = '[servers.many]\ncommand = "/opt/toolkit/venv/bin/python"\nargs = ["many_tools.py", "1"]\n'
    (compose.user.cwd / "toolkit.toml").write_text(server)
    compose.user.own(compose.user.cwd)
    compose.toolkit("trust")
    cell = "[(await tools.many_t0({})).content[0].text, (await tools.grep({pattern: '^hel+o'})).structuredContent]"
    text, found = json.loads(compose.toolkit("exec", "--check", cell))
    assert (text, [each["path"] for each in found["matches"]]) == ("t0", ["note.txt"])


def start_a_stream(compose, base_image):
    compose.toolkit("stream", "init")
    compose.user.finish_init(image=base_image)
    compose.toolkit("stream", "create", "example")
    compose.toolkit("exec", "--stream", "example", "await tools.bash({command: 'id -u > made.txt'})")
    worktree = compose.user.cwd / ".codeless/state/worktree/example"
    assert (worktree / "made.txt").read_text() == f"{UID}\n"
    assert compose.user.run("git", "-C", worktree, "status", "--porcelain") == "?? made.txt"
    assert compose.user.run("git", "-C", worktree, "config", "filter.my tidy.clean") == ""
    assert any(PROJECT_LABEL in each["Labels"] for each in compose.containers())
    refused = compose.attempt("stream", "planner", "example")
    assert refused.returncode == 2 and "agents stay on the host" in refused.stderr


def check_commands_work_without_the_service(compose):
    alone = compose.attempt("exec", "--name", "kept", "++n")
    assert alone.stdout == "43\n" and "No service is up" in alone.stderr
    compose.toolkit("stream", "commit", "example", "-m", "Make a file")
    compose.toolkit("stream", "land", "example")
    assert (compose.user.cwd / "made.txt").read_text() == f"{UID}\n"
    assert compose.user.run("git", "log", "-1", "--format=%an %ce %s") == "Test O'User test@example.com Make a file"


def check_containers_that_hold_work_are_kept(compose):
    compose.attempt("stream", "run", "example", "--", "sh", "-c", "echo more >> made.txt && git stash")
    compose("down")
    [kept] = compose.containers()
    compose.api.exec_start(compose.api.exec_create(kept["Id"], ["sleep", "600"]), detach=True)
    popped = compose.attempt("stream", "run", "example", "--", "git", "stash", "pop")
    assert "made.txt" in popped.stdout and "a command is running in it" in popped.stderr
