"""Asks a short-lived Pi whether it can give a role exactly what the project asks for.

Pi's command line would fall back to a similar model, and clamp the thinking level, without a word.
"""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from difflib import get_close_matches
from typing import IO, Any

from toolkit.agents.launch import Launch, Role, role_folder, variables
from toolkit.agents.role_config import RoleConfig
from toolkit.errors import ToolkitError
from toolkit.streams import files
from toolkit.streams.config import CONFIG_PATH, PROMPTS
from toolkit.streams.handoff import template_call
from toolkit.streams.stream import Stream

_PATIENCE_SECONDS = 60
_TRY_PI = "Check that `pi` starts by itself, and is version 1.11 or later."


class _Refused(ToolkitError):
    """Pi cannot give what was asked, and perhaps what to do about it."""


def prepare_planner(stream: Stream, project: RoleConfig) -> Launch:
    direction = stream.worktree / project.config.direction_path(stream.slug)
    return prepare(stream, "planner", project, template_call("change", stream.documents, direction))


def prepare(stream: Stream, role: Role, project: RoleConfig, prompt: str) -> Launch:
    """A launch that has passed the preflight. The caller writes it."""
    launch = Launch(
        role=role,
        slug=stream.slug,
        project=str(stream.project.primary),
        worktree=str(stream.worktree),
        contained=stream.contained,
        folder=str(role_folder(stream, role)),
        selection=getattr(project.config, role).model_dump(),
        prompt=prompt,
        extensions=project.extensions,
        codemode=project.options.codemode,
        variables=variables(stream, role),
    )
    shutil.rmtree(launch.prompts_dir, ignore_errors=True)
    for name, text in project.prompts.items():
        files.replace(launch.prompts_dir / name, text)
    try:
        with _pi(launch) as pi:
            _verify(pi, **launch.selection)
    except _Refused as refusal:
        what = f"Cannot start the {role} with {launch.describe_selection()}"
        where = f"on {stream.integration_branch}" if stream.contained else f"in {stream.worktree}"
        next_step = refusal.next_step or f"Correct `{role}` in {CONFIG_PATH} {where}."
        raise ToolkitError(what, refusal.what, next_step) from None
    return launch


def _verify(pi: "_Rpc", provider: str, model: str, thinking: str) -> None:
    available = [(found["provider"], found["id"]) for found in pi.ask("get_available_models")["models"]]
    if (provider, model) not in available:
        near = get_close_matches(f"{provider}/{model}", ["/".join(pair) for pair in available])
        why = "Pi has no such model, or no key for it" + (f" (nearest: {', '.join(near)})" if near else "")
        next_step = f"Compare {CONFIG_PATH} with `pi --list-models`. If an extension provides it, see `piExtensions`."
        raise _Refused(why, "", next_step)
    pi.ask("set_model", provider=provider, modelId=model)
    levels = pi.ask("get_available_thinking_levels")["levels"]
    if thinking not in levels:
        raise _Refused(f"that model's thinking levels are: {', '.join(levels)}")
    pi.ask("set_thinking_level", level=thinking)
    state = pi.ask("get_state")
    got = (state["model"]["provider"], state["model"]["id"], state["thinkingLevel"])
    if got != (provider, model, thinking):
        raise _Refused("Pi selected {}/{}, thinking {}".format(*got))
    # Without its template, the model would be sent the bare command.
    loaded = {command["name"] for command in pi.ask("get_commands")["commands"] if command["source"] == "prompt"}
    if missing := [f"{name}.md" for name in PROMPTS if name not in loaded]:
        raise _Refused(f"Pi could not load the prompt {', '.join(missing)}", "", "Make its front matter valid YAML.")


class _Rpc:
    def __init__(self, pi: subprocess.Popen[bytes], errors: IO[bytes]) -> None:
        self._pi, self._errors = pi, errors

    def ask(self, kind: str, **fields: str) -> Any:
        """Waits for the reply, since Pi runs requests that overlap in any order."""
        assert self._pi.stdin and self._pi.stdout
        with contextlib.suppress(BrokenPipeError):
            os.write(self._pi.stdin.fileno(), json.dumps({"id": kind, "type": kind, **fields}).encode() + b"\n")
        for line in self._pi.stdout:
            with contextlib.suppress(ValueError, AttributeError):
                reply = json.loads(line)
                if (reply.get("type"), reply.get("id")) == ("response", kind):
                    if not reply.get("success"):
                        raise _Refused(f"Pi refused `{kind}` ({reply.get('error')})", "", _TRY_PI)
                    return reply.get("data")
        if self._pi.wait() == -signal.SIGKILL:
            raise _Refused(f"Pi did not answer within {_PATIENCE_SECONDS} s", "", _TRY_PI)
        self._errors.seek(0)
        said = self._errors.read(2000).decode(errors="replace").strip()
        raise _Refused(f"Pi exited with status {self._pi.returncode}" + (f" ({said})" if said else ""), "", _TRY_PI)


@contextlib.contextmanager
def _pi(launch: Launch) -> Iterator[_Rpc]:
    argv = [launch.program(), "--mode", "rpc", "--no-session", *launch.resource_arguments()]
    pipe, env = subprocess.PIPE, launch.environment()
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(argv, cwd=launch.cwd, env=env, stdin=pipe, stdout=pipe, stderr=errors, process_group=0) as pi,
    ):

        def end(how: signal.Signals) -> None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(pi.pid, how)

        watchdog = threading.Timer(_PATIENCE_SECONDS, end, [signal.SIGKILL])
        watchdog.start()
        try:
            yield _Rpc(pi, errors)
        except (KeyError, TypeError):
            raise _Refused("Pi's answer has an unknown form", "", _TRY_PI) from None
        finally:
            end(signal.SIGTERM)  # Not a kill, which could leave the lock on Pi's settings behind.
            pi.wait()
            watchdog.cancel()
