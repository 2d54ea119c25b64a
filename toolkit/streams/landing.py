"""Lands a stream's one commit: rebase, check, then fast-forward to exactly the commit that was checked."""

from collections.abc import Callable
from pathlib import Path

from toolkit.errors import ToolkitError
from toolkit.streams import land_lock, metrics, rebase, worktree
from toolkit.streams.changed_files import changed_paths, listed, require_clean
from toolkit.streams.changes import active_change
from toolkit.streams.git import Git, failure
from toolkit.streams.journal import Journal
from toolkit.streams.land_lock import LandLock
from toolkit.streams.process import Report
from toolkit.streams.project import Project
from toolkit.streams.runner import Runner, run_step, runner_for
from toolkit.streams.stream import Stream


def land(stream: Stream, report: Report, gate: Callable[[str, str], None] | None = None) -> str:
    """Lands the stream and returns the commit. `gate(base, commit)` sees the rebased commit, and may raise."""
    project = stream.project
    with stream.busy(), land_lock.running(project):
        lock = land_lock.read(project)
        if lock and lock.owner != stream.slug:
            finish = f"Finish that landing with `codeless land {lock.owner}`, or run" if lock.owner else "Run"
            raise ToolkitError(
                f"Cannot land {stream.slug}", f"the landing lock is taken ({lock})", f"{finish} `codeless unlock`."
            )
        if lock and lock.checked and _has_merged(stream, lock.checked):
            _conclude(stream, lock.checked, report)
            return lock.checked
        base = stream.integration_commit()
        if lock and lock.base != base:
            why = f"{stream.integration_branch} has moved to {base} since the lock was taken ({lock})"
            raise ToolkitError(f"Cannot land {stream.slug}", why, "Run `codeless unlock`, then land again.")
        integration = stream.guarded(Git(project.integration_checkout(stream.integration_branch)))
        _require_ready(stream, integration, base, lock)
        Journal(stream.journal_path)  # A journal that cannot be read must stop us before the fast-forward, not after.
        if not lock:
            land_lock.acquire(project, stream.slug, base)
        runner = runner_for(stream, report)
        commit = _rebase(stream, runner, base, report)
        if gate:
            gate(base, commit)
        _check(stream, runner, commit, report)
        _fast_forward(stream, integration, base, commit)
        _conclude(stream, commit, report)
        if (integration.folder / ".gitmodules").exists() and changed_paths(integration):
            report(f"This moved a submodule. Push its commit, then run `git submodule update` in {integration.folder}.")
        if changed := project.git.fields("diff-tree", "-r", "-z", "--name-only", base, commit, "--", ".codeless"):
            report(f"This changed {listed(changed)}. Read that before the next `create` or `open` adopts it.")
        return commit


def unlock(project: Project, report: Report) -> LandLock | None:
    """Releases the lock of a landing that is not running. It changes no branch and no file of any checkout."""
    with land_lock.running(project):
        lock = land_lock.read(project)
        if lock is None:
            return None
        stream = Stream(project, lock.owner) if lock.owner else None
        if stream and lock.checked and _has_merged(stream, lock.checked):
            report(f"{lock.checked} had already landed; recording that.")
            _conclude(stream, lock.checked, report)
        else:
            land_lock.release(project)
        if stream and stream.rebase_dir():
            report(f"{stream.slug} is still in a rebase; `codeless land {stream.slug}` continues it.")
        return lock


def _require_ready(stream: Stream, integration: Git, base: str, lock: LandLock | None) -> None:
    what = f"Cannot land {stream.slug}"
    stream.verify(rebasing=True)
    assert stream.admin_dir
    # Git's own message does not name every lock. The integration checkout's other locks may be other streams' at work.
    theirs = Path(integration("rev-parse", "--absolute-git-dir"))
    own = [*stream.admin_dir.glob("*.lock"), *stream.admin_dir.glob("rebase-merge/*.lock")]
    for git_lock in (*own, theirs / "index.lock", theirs / "HEAD.lock"):
        if git_lock.exists():
            raise ToolkitError(what, f"{git_lock} exists", "If no git command is running, delete it.")
    # A fast-forward that was killed after writing the files, but before moving the branch, only needs finishing.
    half_merged = lock and lock.checked and integration.attempt("diff", "--quiet", lock.checked, "--").code == 0
    if not half_merged:
        require_clean(integration, what, "Commit or stash them.")
    if stream.contained:
        for commit in (base, stream.ref):
            worktree.require_supported(stream, commit, contained=True)
    if not stream.rebase_dir():
        require_clean(stream.git, what, f"Run `codeless commit {stream.slug} -m TEXT`.")
        _require_one_commit(stream, stream.git.count(base, "HEAD"), base)


def _require_one_commit(stream: Stream, count: int, base: str) -> None:
    what = f"Cannot land {stream.slug}"
    if count == 0:
        raise ToolkitError(what, f"it has no commit that {stream.integration_branch} lacks", "Commit a change first.")
    if count > 1:
        fork = stream.git("merge-base", base, "HEAD")[:12]
        next_step = f"Run `git reset --soft {fork}` in {stream.worktree}, then `codeless commit {stream.slug} -m TEXT`."
        raise ToolkitError(what, f"it has {count} commits, and exactly one may land", next_step)


def _rebase(stream: Stream, runner: Runner, base: str, report: Report) -> str:
    git = stream.git
    if stream.rebase_dir():
        with runner.frozen():
            rebase.resume(stream, report)
        stream.verify()
    if not git.is_ancestor(base, "HEAD"):
        report(f"Rebasing {stream.branch} onto {stream.integration_branch}")
        with runner.frozen():
            rebase.start(stream, base)
    worktree.update_submodules(stream)
    commit = stream.head()
    count = git.count(base, commit)
    if count == 0:  # Git dropped it, since the integration branch has the same change. There is nothing to retry.
        land_lock.release(stream.project)
    _require_one_commit(stream, count, base)
    return commit


def _check(stream: Stream, runner: Runner, commit: str, report: Report) -> None:
    slug = stream.slug
    retry = f"Fix it, commit, and land again. {slug} keeps the landing lock until then, or until `codeless unlock`."
    run_step(runner, "check", stream.config().check, report, retry)
    stream.verify()
    if stream.head() != commit:
        why = f"{stream.branch} moved while the check of {commit[:12]} ran"
        raise ToolkitError("Nothing landed", why, f"Run `codeless land {slug}` again.")
    require_clean(stream.git, "Nothing landed, since files changed while the check ran", retry)


def _fast_forward(stream: Stream, integration: Git, base: str, commit: str) -> None:
    branch, retry = stream.integration_branch, f"then run `codeless land {stream.slug}` again."
    if integration("rev-parse", "HEAD", "--symbolic-full-name", "HEAD").split("\n") != [base, f"refs/heads/{branch}"]:
        why = f"{integration.folder} moved or left {branch} while the check ran"
        raise ToolkitError("Nothing landed", why, f"Run `codeless unlock`, {retry}")
    land_lock.note_checked(stream.project, commit)
    # The branch's own merge options could turn this into a squash, which moves nothing and still succeeds.
    plain = integration.with_settings({f"branch.{branch}.mergeOptions": ""})
    done = plain.attempt("merge", "--ff-only", "--no-overwrite-ignore", "--quiet", commit, shield=True)
    if not _has_merged(stream, commit):
        raise failure(f"Cannot fast-forward {branch}", done, f"Clear that, {retry}")


def _has_merged(stream: Stream, commit: str) -> bool:
    return stream.project.git.is_ancestor(commit, f"refs/heads/{stream.integration_branch}")


def _conclude(stream: Stream, commit: str, report: Report) -> None:
    """Each step can be repeated, and the lock goes last, so that a kill here is repaired by `land` or `unlock`."""
    journal = Journal(stream.journal_path)
    number = next((number for number, landed in journal.landed_commits.items() if landed == commit), None)
    if number is None and (change := active_change(stream)):
        number = change.number
    journal.record_landing(number, commit)
    if number:
        stream.update_record(ended=number)
        metrics.record_landing(stream, number, commit, report)
    land_lock.release(stream.project)
