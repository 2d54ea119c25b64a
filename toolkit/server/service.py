"""The entry point of the toolkit's own image: `toolkit`, run as the project's owner, with nothing left behind.

The service and each `docker compose run` are separate containers. They share the project, the engine's socket, and the
two folders below.
"""

import contextlib
import fcntl
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from toolkit.errors import ToolkitError, UsageError
from toolkit.locations import find_project, project_runtime_dir
from toolkit.server import client

_RUNTIME = "/run/toolkit"
_HOMES = "/var/lib/toolkit"
_ENGINE_SOCKET = "/var/run/docker.sock"
_TOOLKIT = [sys.executable, "-I", "-m", "toolkit"]
# A line of `git config --get-regexp`. Other settings may name what the image lacks, or be too new for its git.
_WANTED_GIT_SETTING = re.compile(
    r"^(user\.(?:name|email)|diff\.external|diff\..+?\.(?:textconv|command)|merge\..+?\.driver"
    r"|filter\..+?\.(?:clean|smudge|process|required)) (.*)$",
    re.MULTILINE,
)


def main(argv: list[str]) -> int:
    try:
        _become_owner()
        _refuse_home()
        _remember_git_settings(argv)
        _refuse_unmounted_state(argv)
        argv, project = _without_agents(argv), find_project()
        with _last_one_clears_up(project), _orchestrator_for(argv, project):
            return _run(argv)
    except (ToolkitError, OSError) as error:
        _say(f"toolkit: {error}")
        return error.exit_code if isinstance(error, ToolkitError) else 1


def _become_owner() -> None:
    if os.getuid() == 0:
        owner = os.stat(os.getcwd())
        os.setgroups([os.stat(_ENGINE_SOCKET).st_gid] if os.path.exists(_ENGINE_SOCKET) else [])
        os.setgid(owner.st_gid)
        os.setuid(owner.st_uid)
    for variable, parent in (("HOME", _HOMES), ("XDG_RUNTIME_DIR", _RUNTIME)):
        os.environ[variable] = os.path.join(parent, str(os.getuid()))
        os.makedirs(os.environ[variable], 0o700, exist_ok=True)


def _refuse_home() -> None:
    # In here it would pass for an ordinary project, and Cells could read every key in it.
    if os.getcwd() == os.path.normpath(os.environ.get("TOOLKIT_HOST_HOME", "")):
        next_step = "Run Compose in a project, or set TOOLKIT_PROJECT."
        raise UsageError(f"Cannot use {os.getcwd()} as the project", "it is your home folder", next_step)


def _refuse_unmounted_state(argv: list[str]) -> None:
    """Worktrees made there would vanish with this container, and those on the host would seem to be missing."""
    if argv[:1] != ["stream"]:
        return
    asked = subprocess.run(["git", "config", "codeless.workspaceRoot"], capture_output=True, check=False)
    root = Path(os.fsdecode(asked.stdout).removesuffix("\n"))
    if root.is_absolute() and not root.resolve().is_relative_to(os.getcwd()):
        next_step = "Run `codeless` on the host."
        raise ToolkitError(f"Cannot use codeless.workspaceRoot {root}", "only the project is mounted", next_step)


def _remember_git_settings(argv: list[str]) -> None:
    """As global settings, so that a repository's own win, and later commands need not repeat them."""
    os.environ["TOOLKIT_GIT_SETTINGS_COPY"] = copy = os.path.expanduser("~/.config/git/config")
    if argv[:1] in (["serve"], ["stream"]) and (listing := os.environ.get("TOOLKIT_GIT_SETTINGS")) is not None:
        from toolkit.streams import files, git_config  # Imports git's wrapper, which is slow.

        files.replace(Path(copy), os.fsencode(git_config.config_text(dict(_WANTED_GIT_SETTING.findall(listing)))))


def _without_agents(argv: list[str]) -> list[str]:
    """Pi, its keys and its panes stay on the host."""
    match argv:
        case ["stream", "create" | "open" as command, *rest]:
            return ["stream", command, "--no-planner", *rest]
        case ["stream", "planner" | "dispatch" | "rework", *_] | ["pi", *_] if not {"-h", "--help"} & set(argv):
            next_step = "Install the toolkit there, and run this command in the same project."
            raise UsageError(f"Cannot run `{' '.join(argv[:2])}` in a container", "agents stay on the host", next_step)
    return argv


@contextlib.contextmanager
def _last_one_clears_up(project: str) -> Iterator[None]:
    """Compose knows nothing of the streams' containers, so the last of our containers to exit removes them."""
    os.environ["TOOLKIT_STARTED_BY"] = starter = _starter(project)
    with open(os.path.join(project_runtime_dir(project), "service.lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        yield
        fcntl.flock(lock, fcntl.LOCK_UN)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return
        if os.path.exists(_ENGINE_SOCKET):
            from toolkit.streams.leftovers import remove_containers

            try:
                remove_containers(starter, _say)
            except ToolkitError as error:  # The command's own outcome stands.
                _say(f"Warning: {error}")


def _starter(project: str) -> str:
    """The same for all containers that share both this project and the runtime volume."""
    found = os.stat(project_runtime_dir(project))
    return f"service-{found.st_ino}-{os.path.basename(project_runtime_dir(project))}"


@contextlib.contextmanager
def _orchestrator_for(argv: list[str], project: str) -> Iterator[None]:
    """The service's, if it is up. One started here dies with this container, so it is private, and stopped in time."""
    if connection := client.connect(client.socket_path(project)):
        connection.close()
    if connection or argv[:1] == ["serve"]:
        yield
        return
    shared = os.environ["XDG_RUNTIME_DIR"]
    os.environ["XDG_RUNTIME_DIR"] = private = tempfile.mkdtemp(dir=shared)
    try:
        yield
        with contextlib.suppress(client.NotRunning):
            client.request(project, "stop", {}, _say, start=False)
            _say(f"No service is up for {project}, so Sessions end with each command. See `docker compose up`.")
    finally:
        os.environ["XDG_RUNTIME_DIR"] = shared
        shutil.rmtree(private, ignore_errors=True)


def _run(argv: list[str]) -> int:
    command = subprocess.Popen([*_TOOLKIT, *argv])

    def pass_on(number: int, _: object) -> None:
        if number != signal.SIGINT or not os.isatty(0):  # A terminal sends Ctrl-C to both of us.
            command.send_signal(number)

    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, pass_on)
    code = command.wait()
    return 128 - code if code < 0 else code


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
