"""`remove`: deletes everything of a stream but its documents and metrics. It can be repeated after a kill."""

import shutil

from toolkit.errors import ToolkitError
from toolkit.streams import land_lock, worktree
from toolkit.streams.changed_files import listed, require_clean
from toolkit.streams.changes import active_change
from toolkit.streams.journal import Journal
from toolkit.streams.process import Report
from toolkit.streams.record import delete_record
from toolkit.streams.runner import container_of
from toolkit.streams.stream import Stream


def remove(stream: Stream, force: bool, report: Report) -> None:
    project = stream.project
    with stream.busy():
        _require_removable(stream)
        tip = project.git.commit_id(stream.ref)
        if not force:
            _require_nothing_lost(stream, tip)
        if stream.contained:
            container = container_of(stream, report)
            if not force:
                container.require_no_stash(f"Cannot remove {stream.slug}")
            container.remove()
        if change := active_change(stream):
            Journal(stream.journal_path).record_abandonment(change.number, "The stream was removed.")
        worktree.delete(stream)
        if tip:
            with project.worktrees_locked():
                stream.guarded(project.git)("branch", "--delete", "--force", stream.branch)
            report(f"Deleted {stream.branch}, which was at {tip}")
        shutil.rmtree(stream.private_dir / "view", ignore_errors=True)
        delete_record(stream.private_dir)


def _require_removable(stream: Stream) -> None:
    """What even `--force` does not override."""
    what, project = f"Cannot remove {stream.slug}", stream.project
    lock = land_lock.read(project)
    if lock and lock.owner == stream.slug:
        raise ToolkitError(what, f"it holds the landing lock ({lock})", "Land it, or run `codeless unlock`.")
    if stream.worktree in project.checkouts_of(stream.integration_branch):
        why = f"{stream.worktree} is the checkout of {stream.integration_branch}"
        raise ToolkitError(what, why, f"Run `git switch {stream.branch}` there.")
    worktree.require_not_elsewhere(stream, what)


def _require_nothing_lost(stream: Stream, tip: str | None) -> None:
    what, next_step = f"Cannot remove {stream.slug}", "Land them, or discard them with --force."
    if worktree.is_complete(stream):
        worktree.restore_pointer(stream)
        stream.verify()
        require_clean(stream.git, what, next_step)
        _require_submodules_pushed(stream)
    elif stream.worktree.is_dir() and any(stream.worktree.iterdir()):
        raise ToolkitError(what, f"{stream.worktree} has files that git does not know", "Discard them with --force.")
    if tip and (count := stream.project.git.count(stream.integration_commit(), tip)):
        why = f"it has unlanded commits ({count} not in {stream.integration_branch})"
        raise ToolkitError(what, why, next_step)


def _require_submodules_pushed(stream: Stream) -> None:
    """Each worktree has its own clones of them, so even a landed commit can point at one that exists only here."""
    if stream.contained or not (stream.worktree / ".gitmodules").exists():
        return
    script = 'test -z "$(git rev-list -1 HEAD --branches --not --remotes)" || echo "$displaypath"'
    if paths := stream.git("submodule", "--quiet", "foreach", "--recursive", script).splitlines():
        why = f"the submodule {listed(paths)} has commits that are on no remote branch"
        raise ToolkitError(f"Cannot remove {stream.slug}", why, "Push them, or discard them with --force.")
