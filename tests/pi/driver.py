"""Drives real Pi over its RPC mode."""

import contextlib
import json
import os
import subprocess
from pathlib import Path

from tests.pi.scripted_model import call, text_of
from tests.support import run

PROBE = Path(__file__).with_name("probe.ts")


def cell(script, **arguments):
    return call("codemode_execute", script=script, **arguments)


class Pi(contextlib.AbstractContextManager):
    def __init__(self, model, folder):
        self.model = model
        self.project = folder / "project"
        self.project.mkdir()
        self.env = {**os.environ, **model.pi_environment(folder / "home")}
        self.agent = Path(self.env["PI_CODING_AGENT_DIR"])
        self.events = []
        self.process = None
        assert run("toolkit", "pi", "install", env=self.env).returncode == 0

    def __exit__(self, *error):
        self.stop()

    def configure(self, **codemode):
        path = self.agent / "settings.json"
        path.write_text(json.dumps({**json.loads(path.read_text()), "codemode": codemode}))

    def start(self, *flags, **env):
        command = ["pi", "--mode", "rpc", "--model", "mock/thinker", *flags]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(command, cwd=self.project, env={**self.env, **env}, **pipes)
        return self

    def stop(self):
        if self.process:
            try:
                self.process.communicate(timeout=30)
            finally:
                self.process.kill()
                self.process = None

    def send(self, kind, **fields):
        self.process.stdin.write(json.dumps({"type": kind, **fields}).encode() + b"\n")
        self.process.stdin.flush()

    def until(self, wanted):
        for line in self.process.stdout:
            self.events.append(event := json.loads(line))
            assert event["type"] != "extension_error", event
            if wanted(event):
                return event
        raise AssertionError("Pi ended")

    def ask(self, kind, **fields):
        self.send(kind, **fields)
        response = self.until(lambda event: event["type"] == "response" and event["command"] == kind)
        assert response["success"], response
        return response.get("data")

    def begin(self, *steps):
        self.model.steps = list(steps)
        self._began = len(self.events)
        self.send("prompt", message="go")

    def finish(self):
        """The results of the model's own calls since `begin`."""
        self.until(lambda event: event["type"] == "agent_settled")
        ends = [event for event in self.events[self._began :] if event["type"] == "tool_execution_end"]
        return [{**end["result"], "isError": end["isError"]} for end in ends if "parentToolCallId" not in end]

    def play(self, *steps):
        self.begin(*steps)
        return self.finish()

    def answer(self, step):
        """The CodeModeResult that the model gets for one call."""
        return json.loads(text_of(self.play(step)[0]))

    def declared(self):
        """The tools of the latest request to the model, with their descriptions."""
        tools = self.model.requests[-1].get("tools", ())
        return {tool["function"]["name"]: tool["function"]["description"] for tool in tools}

    def notices(self):
        return [event["message"] for event in self.events if event.get("method") == "notify"]
