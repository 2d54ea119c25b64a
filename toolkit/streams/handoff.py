"""`next`: after a landing, brings the stream up to date and says how its next planner session starts."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from toolkit.errors import ToolkitError
from toolkit.streams import land_lock, worktree
from toolkit.streams.changed_files import require_clean
from toolkit.streams.changes import change_path, highest_file
from toolkit.streams.journal import Journal
from toolkit.streams.process import Report
from toolkit.streams.runner import runner_for
from toolkit.streams.stream import Stream

if TYPE_CHECKING:
    from toolkit.streams.config import Selection


@dataclass(frozen=True)
class PlannerStart:
    session_name: str
    prompt: str
    selection: "Selection"

    def to_dict(self) -> dict[str, object]:
        return {"sessionName": self.session_name, "prompt": self.prompt, "selection": self.selection.model_dump()}


def planner_start(stream: Stream) -> PlannerStart:
    """The name, first prompt and model of a planner session, from the worktree as it is now."""
    config = stream.checked_config()
    prompt = template_call("change", stream.documents, stream.worktree / config.direction_path(stream.slug))
    return PlannerStart(stream.planner_session, prompt, config.planner)


def template_call(name: str, *paths: Path) -> str:
    """A call of one of the project's prompts, such as `/review "path"`."""
    escaped = [str(path).replace('"', '\\"') for path in paths]  # The one escape that Pi reads.
    return " ".join([f"/{name}", *(f'"{path}"' for path in escaped)])


def prepare_next(stream: Stream, change_file: str | Path, landed_commit: str, report: Report) -> PlannerStart:
    """Changes nothing but the stream's branch, by a fast-forward, so it can be repeated."""
    what = f"Cannot start the next change of {stream.slug}"
    commit = landed_commit.lower()
    if not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", commit):
        raise ToolkitError(what, f"{landed_commit!r} is not a full commit hash", "Use the one that `land` printed.")
    stream.require_invoked_here()
    with stream.busy():
        stream.verify()
        latest = change_path(stream, highest_file(stream))
        if os.path.realpath(change_file) != os.path.realpath(latest):
            raise ToolkitError(what, f"{change_file} is not its latest change", f"Use {latest}.")
        lock = land_lock.read(stream.project)
        if lock and lock.owner in (None, stream.slug):
            raise ToolkitError(what, f"a landing is unfinished ({lock})", "Finish it, or run `codeless unlock`.")
        journal = Journal(stream.journal_path)
        if commit not in journal.text.lower():
            raise ToolkitError(what, f"{journal.path} does not mention {commit}", "Record the landed commit there.")
        if not stream.git.is_ancestor(commit, "HEAD"):
            raise ToolkitError(what, f"{commit} is not in the history of {stream.branch}", "Use the landed commit.")
        catch_up(stream, report)
        return planner_start(stream)


def catch_up(stream: Stream, report: Report) -> None:
    """Fast-forwards a clean stream that has nothing to land. The caller holds `stream.busy()`."""
    what, git = f"Cannot bring {stream.slug} up to date", stream.git
    require_clean(git, what, "Land or discard them first.")
    head, target = stream.head(), stream.integration_commit()
    if head == target:
        return
    if not git.is_ancestor(head, target):
        raise ToolkitError(what, f"it has commits that are not in {stream.integration_branch}", "Land them first.")
    worktree.require_supported(stream, target, stream.contained)
    with runner_for(stream, report).frozen():
        git("merge", "--ff-only", "--no-overwrite-ignore", "--quiet", target, shield=True)
    worktree.update_submodules(stream)
    report(f"Fast-forwarded {stream.branch} to {stream.integration_branch} at {target[:12]}")
