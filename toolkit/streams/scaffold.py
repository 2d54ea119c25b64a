"""`init`: writes what a project needs for streams, and only what is not there yet."""

import json
import os
import shlex
from pathlib import Path

from toolkit.errors import ToolkitError
from toolkit.streams import files
from toolkit.streams.config import CONFIG_PATH, PROMPTS, load_config
from toolkit.streams.git import Git
from toolkit.streams.process import Report
from toolkit.streams.project import STATE_PATH, Project
from toolkit.streams.stacks import Stack, detect_stack

SAMPLE = "example"
_STARTER = Path(__file__).with_name("starter")
_DOCKERFILE = ".codeless/workspace/Dockerfile"


def initialize(project: Project, host: bool, report: Report) -> None:
    root = project.checkout
    written: list[str] = []

    def write(path: str, content: str) -> None:
        created = files.create(root / path, content)
        written.extend([path] if created else [])
        report(f"{'Wrote' if created else 'Kept'} {path}")

    def ignore(*rules: str) -> None:
        if _ignore(root, [f"/{STATE_PATH}/", *rules]):
            written.append(".gitignore")
            report("Added to .gitignore")

    if os.path.lexists(root / CONFIG_PATH):
        report(f"Kept {CONFIG_PATH}")
    else:
        stack, branch = detect_stack(root), _integration_branch(project)
        if not host and (root / ".gitmodules").exists():
            why = "it has submodules, which only streams on the host support"
            raise ToolkitError("Cannot set up containers for this project", why, "Run `codeless init --host`.")
        report(f"Branch: {branch}. Stack: {stack.name}. Streams will run {'on the host' if host else 'in containers'}.")
        ignore(*stack.output)  # Before the config, since a rerun that finds one no longer looks at the stack.
        if stack.dockerfile and not host:
            write(_DOCKERFILE, stack.dockerfile)
        write(CONFIG_PATH, _config_text(branch, stack, host))
        if not stack.has_check:
            report("No test command was found: set `check` in the config, or nothing can land.")
    config = load_config(root)
    ignore()
    for name in PROMPTS:
        write(f"{config.prompts}/{name}.md", (_STARTER / f"{name}.md").read_text(encoding="utf-8"))
    if not any((root / config.directions).glob("*.md")):
        write(config.direction_path(SAMPLE), (_STARTER / "direction.md").read_text(encoding="utf-8"))
    if not written:
        report("Nothing to do: this project is set up.")
        return
    report(f"\nNext: review the commands and the two models in {CONFIG_PATH}, then, on {config.integration_branch}:")
    report(f"  git add {shlex.join(written)} && git commit -m 'Set up streams'")
    report(f"  codeless create {SAMPLE if (root / config.direction_path(SAMPLE)).exists() else 'SLUG'}")


def _integration_branch(project: Project) -> str:
    """The branch that is checked out: it is where the config gets committed, and where streams can land."""
    ref = os.fsdecode(Git(project.checkout).attempt("symbolic-ref", "--quiet", "HEAD").stdout).strip()
    if not ref.startswith("refs/heads/"):
        raise ToolkitError("Cannot tell the integration branch", "HEAD is detached", "Switch to it, then try again.")
    return ref.removeprefix("refs/heads/")


def _config_text(branch: str, stack: Stack, host: bool) -> str:
    config: dict[str, object] = {
        "integrationBranch": branch,
        "directions": ".codeless/directions",
        "prompts": ".codeless/prompts",
        "install": stack.install,
        "check": stack.check,
        "planner": _selection("high"),
        "implementer": _selection("medium"),
    }
    if not host:
        source = {"dockerfile": _DOCKERFILE} if stack.dockerfile else {"image": stack.image} if stack.image else {}
        config["workspace"] = {**source, "network": True, "copy": [], "env": []}
    lines = (f"  {json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}" for key, value in config.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def _selection(thinking: str) -> dict[str, str]:
    """The user's default model in Pi, if there is one."""
    settings = Path(os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent").expanduser() / "settings.json"
    try:
        chosen = json.loads(files.read_text(settings))
        provider, model = str(chosen["defaultProvider"]), str(chosen["defaultModel"])
    except (OSError, ValueError, KeyError, TypeError, ToolkitError):
        provider, model = "anthropic", "claude-sonnet-4-5"
    return {"provider": provider, "model": model, "thinking": thinking}


def _ignore(root: Path, rules: list[str]) -> bool:
    """Appends the rules that are not yet in force. Gives whether there were any."""
    git = Git(root)
    samples = {rule: rule.lstrip("/").replace("*", "x") + ("x" if rule.endswith("/") else "") for rule in rules}
    missing = [rule for rule, sample in samples.items() if git.attempt("check-ignore", "--quiet", "--", sample).code]
    if missing:
        with (root / ".gitignore").open("a+b") as file:
            file.seek(0)
            present = file.read()
            end = b"\r\n" if b"\r\n" in present else b"\n"
            file.write(
                (end if present and not present.endswith(b"\n") else b"") + end.join(map(str.encode, missing)) + end
            )
    return bool(missing)
