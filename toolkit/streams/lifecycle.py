"""`create` and `open`: bring a stream to the point where work can start. Each resumes after a failure or a kill."""

import contextlib
import os
from dataclasses import replace

from toolkit.errors import ToolkitError
from toolkit.streams import adoption, files, worktree
from toolkit.streams.changed_files import changed_paths
from toolkit.streams.changes import active_change
from toolkit.streams.handoff import catch_up
from toolkit.streams.process import Report
from toolkit.streams.project import Project
from toolkit.streams.proposal import PLACEHOLDER
from toolkit.streams.record import Record, delete_record, write_record
from toolkit.streams.runner import container_of, run_step, runner_for
from toolkit.streams.stream import Stream


def create_stream(project: Project, slug: str, report: Report) -> Stream:
    stream = Stream(project, slug)
    with stream.busy():
        record = stream.record
        if record and record.step == "checkout" and not worktree.is_complete(stream):
            _undo_checkout(stream, record)
            record = None
        if record is None or record.step == "ready":
            _check_out(stream, report)
        _prepare(stream, report)
    return stream


def open_stream(stream: Stream, report: Report) -> Stream:
    """Restores what is missing, adopts the committed workspace, catches up if idle, and installs."""
    record = stream.record
    if record and record.step == "checkout":
        return create_stream(stream.project, stream.slug, report)
    with stream.busy():
        if worktree.is_complete(stream):
            worktree.restore_pointer(stream)
            stream.verify(rebasing=True)
        record = adoption.adopt(stream, report)
        worktree.require_supported(stream, stream.ref, record.workspace is not None)
        if record.workspace is not None:
            _require_engine()
        write_record(stream.private_dir, record)
        if not worktree.is_complete(stream):
            _restore(stream, report)
        if _is_idle(stream):
            catch_up(stream, report)
        _prepare(stream, report)
    return stream


def needs_opening(stream: Stream) -> bool:
    """Whether `open` would repair it or catch up, rather than only install again."""
    record = stream.record
    whole = record and record.step == "ready" and worktree.is_complete(stream) and (stream.worktree / ".git").is_file()
    return not whole or _is_idle(stream)


def next_step(stream: Stream) -> str:
    """What to do with a prepared stream from a plain shell."""
    slug = stream.slug
    if change := active_change(stream):
        todo = f"Implement {change.path}"
    else:
        todo = f"Write a proposal in {stream.proposal_path}, and run `codeless approve {slug}-planner` in the worktree"
    return (
        f"{slug} is ready in {stream.worktree}\nNext: {todo}.\n"
        f"Work in `codeless shell {slug}`; finish with `codeless commit {slug} -m TEXT` and `codeless land {slug}`."
    )


def _check_out(stream: Stream, report: Report) -> None:
    _require_unused(stream)
    record, config = adoption.committed_record(stream)
    adoption.require_committed(stream, record.integration_branch, record.commit, config.required_paths(stream.slug))
    worktree.require_supported(stream, record.commit, record.workspace is not None)
    container = container_of(stream, report, record) if record.workspace is not None else None
    stream.project.make_state()
    write_record(stream.private_dir, replace(record, step="checkout"))
    try:
        worktree.add(stream, record.commit, container.boot if container else lambda: None)
    except ToolkitError:
        if container:
            with contextlib.suppress(ToolkitError):  # The first failure is the one to report.
                container.remove()
        _undo_checkout(stream, record)
        raise


def _require_unused(stream: Stream) -> None:
    what, slug = f"Cannot create {stream.slug}", stream.slug
    if stream.exists():
        raise ToolkitError(what, "it already exists", f"Run `codeless open {slug}`.")
    for ref in stream.project.git("for-each-ref", "--format=%(refname)", "refs/heads/stream").splitlines():
        if ref in ("refs/heads/stream", stream.ref) or ref.startswith(f"{stream.ref}/"):
            branch = ref.removeprefix("refs/heads/")
            places = "".join(f", checked out in {path}" for path in stream.project.checkouts_of(branch))
            why = f"the branch `{branch}` is in the way{places}"
            raise ToolkitError(what, why, f"Rename it with `git branch -m {branch} NEW`.")
    if os.path.lexists(stream.worktree):
        raise ToolkitError(what, f"{stream.worktree} is in the way", "Move it, or choose another name.")


def _undo_checkout(stream: Stream, record: Record) -> None:
    worktree.delete(stream)
    # Given the old value, git refuses to delete a branch that has gained a commit.
    stream.guarded(stream.project.git).attempt("update-ref", "-d", stream.ref, record.commit)
    delete_record(stream.private_dir)


def _restore(stream: Stream, report: Report) -> None:
    what = f"Cannot restore the worktree of {stream.slug}"
    if stream.worktree.is_dir() and any(stream.worktree.iterdir()):
        raise ToolkitError(
            what,
            f"{stream.worktree} has files, but is not a complete worktree",
            "Move it away, or if the repository has moved, run `git worktree repair` on it.",
        )
    worktree.require_not_elsewhere(stream, what)
    report(f"Restoring {stream.worktree} from {stream.branch}")
    worktree.delete(stream)
    worktree.add(stream, None)


def _is_idle(stream: Stream) -> bool:
    if stream.rebase_dir() or active_change(stream):
        return False
    head, integration = stream.head(), stream.integration_commit()
    return head != integration and stream.git.is_ancestor(head, integration) and not changed_paths(stream.git)


def _prepare(stream: Stream, report: Report) -> None:
    record = stream.record
    assert record
    if record.step == "checkout":
        stream.update_record(step="install")
    (stream.documents / "changes").mkdir(parents=True, exist_ok=True)
    files.create(stream.journal_path, f"# {stream.slug}: decisions and outcomes\n")
    files.create(stream.proposal_path, PLACEHOLDER)
    config = stream.checked_config()
    worktree.update_submodules(stream, only_missing=True)
    if record.workspace is not None:
        if paths := record.workspace["copy"]:
            worktree.copy_in(stream, stream.project.integration_checkout(record.integration_branch), paths)
        container_of(stream, report).start(refresh_env=True)
    retry = f"The stream is kept: fix the cause, then run `codeless open {stream.slug}`."
    run_step(runner_for(stream, report), "install", config.install, report, retry)
    stream.update_record(step="ready")


def _require_engine() -> None:
    from toolkit.sandbox.workspace_container import local_engine

    local_engine().close()
