"""One start of a role: its files, and Pi's command line and environment."""

import hashlib
import json
import os
import shutil
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from toolkit import locations
from toolkit.errors import ToolkitError
from toolkit.streams import files, process
from toolkit.streams.stream import Stream

Role = Literal["planner", "implementer"]

EXTENSIONS = Path(__file__).parent / "pi"
FILE_TOOLS = ["read", "bash", "edit", "write", "grep", "find", "ls"]
LIFE_CYCLE_TOOLS = [
    "approve_stream_change",
    "dispatch_stream_implementer",
    "rework_stream_change",
    "commit_stream_change",
    "land_stream_change",
    "next_stream_change",
]


@dataclass(frozen=True)
class Launch:
    """Also the JSON file that tells the extension what it is part of."""

    role: Role
    slug: str
    project: str
    worktree: str
    contained: bool
    folder: str
    """Private to this role of this stream. It holds this launch, its prompts and its events."""
    selection: dict[str, str]
    prompt: str
    extensions: list[str]
    """The project's own."""
    codemode: bool
    variables: dict[str, str]
    """The extension sets these too, since Herdr starts Pi from a shell of its own."""
    feedback: str = ""
    dispatcher: int | None = None
    """The process that waits for an implementer, which must not work on without it."""

    @classmethod
    def read(cls, path: str) -> "Launch":
        return cls(**json.loads(Path(path).read_bytes()))

    def write(self) -> None:
        files.replace(self.path, json.dumps(asdict(self)))
        loader = (EXTENSIONS / "stream/loader.ts").read_text()
        files.replace(self.loader, loader.replace('"./index.ts"', json.dumps(str(EXTENSIONS / "stream/index.ts"))))

    @property
    def path(self) -> Path:
        return Path(self.folder, "launch.json")

    @property
    def loader(self) -> Path:
        return Path(self.folder, "codeless.ts")

    @property
    def prompts_dir(self) -> Path:
        return Path(self.folder, "prompts")

    @property
    def session_name(self) -> str:
        return f"{self.slug}-{'planner' if self.role == 'planner' else 'impl'}"

    @property
    def cwd(self) -> str:
        """Pi, and the version managers that start it, act on files in their folder: so never a container's folder."""
        return self.folder if self.contained else self.worktree

    @property
    def shell_cwd(self) -> str:
        """Where the operator's shell opens. Its prompt and hooks, too, run what the folder's files choose."""
        return self.project if self.contained else self.worktree

    @property
    def tools(self) -> list[str]:
        return FILE_TOOLS + (LIFE_CYCLE_TOOLS if self.role == "planner" else [])

    @property
    def activation(self) -> str:
        return f"/streams-activate {json.dumps(self.prompt, ensure_ascii=False)}"

    def stream(self) -> Stream:
        return Stream.find(self.slug, self.worktree)

    def describe_selection(self) -> str:
        return "{provider}/{model}, thinking {thinking}".format(**self.selection)

    def resource_arguments(self) -> list[str]:
        """What Pi may load. The preflight shares these."""
        arguments = ["--no-approve", "--no-mcp", "--no-prompt-templates"]
        arguments += ["--prompt-template", str(self.prompts_dir)]
        if self.contained:  # On the host the user's extensions stay, as one may be what guards their commands.
            arguments += ["--no-extensions", "--no-context-files", "--no-skills"]
        return arguments + [word for path in self.extensions for word in ("--extension", path)]

    def arguments(self) -> list[str]:
        """Pi's arguments, without the first prompt."""
        # Ours loads first: its handlers then come first, and its variables are set before CodeMode reads them.
        arguments = ["--extension", str(self.loader), "--codeless-launch", str(self.path)]
        arguments += self.resource_arguments()
        if self.codemode:
            arguments += ["--extension", str(EXTENSIONS / "codemode/index.ts")]
        arguments += ["--tools", ",".join(self.tools + (["codemode_*"] if self.codemode else []))]
        arguments += ["--name", self.session_name, "--thinking", self.selection["thinking"]]
        arguments += ["--model", "{provider}/{model}".format(**self.selection)]
        return arguments + ([] if self.role == "planner" else ["--no-session"])

    def environment(self) -> dict[str, str]:
        env = process.host_environment() | self.variables | {"PWD": self.cwd}
        for name in {"TOOLKIT_CONFIG", "PI_CODING_AGENT_DIR"} & {name for name, value in env.items() if value}:
            env[name] = os.path.abspath(os.path.expanduser(env[name]))  # Pi starts in another folder.
        if self.contained:
            worktree = Path(self.worktree)
            folders = [folder for folder in os.get_exec_path(env) if os.path.isabs(folder)]
            env["PATH"] = os.pathsep.join(f for f in folders if not Path(os.path.realpath(f)).is_relative_to(worktree))
        return env

    def program(self) -> str:
        if found := shutil.which("pi", path=self.environment().get("PATH")):
            return os.path.abspath(found)
        next_step = "Install it with `npm install --global @earendil-works/pi-coding-agent`."
        raise ToolkitError(f"Cannot start the {self.role}", "`pi` is not on PATH", next_step)


def stream_key(worktree: Path | str) -> str:
    """Tells streams of one name in different projects apart."""
    return hashlib.sha256(os.fsencode(worktree)).hexdigest()[:12]


def role_folder(stream: Stream, role: Role) -> Path:
    return Path(locations.state_dir("agents", stream_key(stream.worktree), f"{stream.slug}-{role}"))


def variables(stream: Stream, role: Role) -> dict[str, str]:
    return {
        "CODELESS_ROLE": role,
        "TOOLKIT_PYTHON": sys.executable,
        "TOOLKIT_PROJECT": str(stream.project.primary),
        "TOOLKIT_DIRECT_ONLY": ",".join(LIFE_CYCLE_TOOLS),
    }
