"""What drives real Pi in these tests: a model for each role, an operator over RPC, and a private tmux server."""

import json
import os
import re
import shutil
import subprocess
import threading
from collections import defaultdict

from tests.pi.scripted_model import ScriptedModel, say, text_of
from tests.support import eventually, require
from toolkit.agents.preflight import prepare_planner
from toolkit.agents.presence import is_running as role_is_running
from toolkit.agents.role_config import load_role_config
from toolkit.streams.stream import Stream

PLAIN = {"provider": "mock", "model": "plain", "thinking": "off"}


class Roles(ScriptedModel):
    """Plays `scripts["<slug>-planner"]` and `scripts["<slug>-impl"]`. `seen` holds the requests of each."""

    def __init__(self):
        super().__init__()
        self.scripts, self.seen = defaultdict(list), defaultdict(list)
        self.released = threading.Event()
        self.respond = self._play

    def hang(self, request):
        self.released.wait(120)
        return say("too late")

    def results(self, role):
        """The tool results in the role's latest request."""
        return [text_of(message) for message in self.seen[role][-1]["messages"] if message["role"] == "tool"]

    def _play(self, request):
        slug = re.search(r"/worktree/([a-z0-9-]+)", text_of(request["messages"][0]))[1]
        role = f"{slug}-{'planner' if 'approve_stream_change' in tool_names(request) else 'impl'}"
        self.seen[role].append(request)
        step = self.scripts[role].pop(0) if self.scripts[role] else say(f"{role} is done")
        return step(request) if callable(step) else step


def tool_names(request):
    return [tool["function"]["name"] for tool in request["tools"]]


def prompts(request):
    return [text_of(message).strip() for message in request["messages"] if message["role"] == "user"]


def attempts(project, slug="a"):
    return list(json.loads((project.state / f"metrics/{slug}/001.json").read_text())["attempts"].values())


def is_running(project, role, slug="a"):
    return role_is_running(Stream.find(slug, project.root), role)


def extension(folder, body):
    """A project's own Pi extension, for `piExtensions`."""
    path = folder / "own.ts"
    path.write_text(f"export default function (pi) {{ {body} }}")
    return [str(path)]


class RpcPi:
    """The planner with its real arguments. `answers` are the operator's, or functions that give them."""

    def __init__(self, project, slug, extra=()):
        stream = Stream.find(slug, project.root)
        self.launch = launch = prepare_planner(stream, load_role_config(stream))
        launch.write()
        self.answers, self.questions, self.events = [], [], []
        self.process = subprocess.Popen(
            [launch.program(), "--mode", "rpc", *launch.arguments(), *extra],
            cwd=launch.cwd,
            env=launch.environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def send(self, **message):
        self.process.stdin.write(json.dumps(message).encode() + b"\n")
        self.process.stdin.flush()

    def until(self, **fields):
        for line in self.process.stdout:
            self.events.append(event := json.loads(line))
            if event.get("method") == "confirm":
                self.questions.append(event)
                answer = self.answers.pop(0)
                self.send(
                    type="extension_ui_response", id=event["id"], confirmed=answer() if callable(answer) else answer
                )
            if fields.items() <= event.items():
                return event
        raise AssertionError(f"Pi ended before {fields}: {self.events[-3:]}")

    def turn(self, message=None):
        """Sends a prompt, by default the activation, and waits until Pi has settled."""
        self.send(type="prompt", message=message or self.launch.activation)
        self.until(type="agent_settled")

    def ask(self, kind, **fields):
        self.send(type=kind, id=kind, **fields)
        return self.until(type="response", id=kind).get("data")

    def error(self):
        return self.until(method="notify", notifyType="error")["message"]

    def close(self):
        with self.process:
            self.process.terminate()


class Tmux:
    def __init__(self, socket, forgets=("PI_",)):
        require(shutil.which("tmux"), "tmux")
        self.socket = socket
        # The server knows nothing of Pi's settings, as when a user exports a key after starting tmux.
        env = {name: value for name, value in os.environ.items() if not name.startswith(forgets)}
        env |= {"SHELL": "/bin/sh", "LANG": "C.UTF-8"}
        settings = socket.with_suffix(".conf")
        settings.write_text("set -g default-command 'exec sh'")  # A login shell would reset PATH.
        self.home = self(
            "-f", settings, "new-session", "-d", "-x", "240", "-y", "70", "-P", "-F", "#{pane_id}", env=env
        )
        self.variables = {"TMUX": f"{socket},{self('display-message', '-p', '#{pid}')},0", "TMUX_PANE": self.home}

    def __call__(self, *args, **options):
        done = subprocess.run(["tmux", "-S", self.socket, *map(str, args)], capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout.rstrip("\n")

    def enter(self, monkeypatch):
        for name, value in self.variables.items():
            monkeypatch.setenv(name, value)

    def panes(self, window):
        """The window's panes, from left to right and then downwards."""
        self("run-shell", "true")  # tmux 3.3 can miss a pane's exit until another of its children ends.
        rows = self("list-panes", "-t", f":={window}", "-F", "#{pane_left} #{pane_top} #{pane_id}").splitlines()
        return [row[2] for row in sorted(map(str.split, rows), key=lambda row: (int(row[0]), int(row[1])))]

    def show(self, pane, form):
        return self("display-message", "-p", "-t", pane, form)

    def screen(self, pane):
        return self("capture-pane", "-p", "-J", "-S", "-", "-t", pane)

    def wait(self, pane, text, seconds=90):
        try:
            eventually(lambda: text in self.screen(pane), seconds)
        except AssertionError:
            raise AssertionError(f"No {text!r} in:\n{self.screen(pane)}") from None

    def type(self, pane, text):
        self("send-keys", "-t", pane, "-l", text)
        self("send-keys", "-t", pane, "Enter")

    def say_yes(self, pane, question):
        self.wait(pane, question)
        self("send-keys", "-t", pane, "Down", "Enter")

    def close(self):
        self("kill-server")
