"""Makes or amends a stream's one commit, on the host, so that it has the user's identity and signature."""

from toolkit.errors import ToolkitError
from toolkit.streams.changed_files import changed_paths, stage_everything
from toolkit.streams.commit_hooks import CommitHooks
from toolkit.streams.git import failure
from toolkit.streams.process import Report
from toolkit.streams.runner import runner_for
from toolkit.streams.stream import Stream


def commit(stream: Stream, message: str, report: Report) -> str:
    """Commits every change in the worktree, and returns the commit."""
    what = f"Cannot commit in {stream.slug}"
    if not message.strip() or "\0" in message:
        raise ToolkitError(what, "the message is empty or holds a NUL", "Say what the change does.")
    with stream.busy():
        stream.verify()
        git, base = stream.git, stream.integration_commit()
        ahead = git.count(base, "HEAD")
        if ahead > 1:
            fork = git("merge-base", base, "HEAD")[:12]
            next_step = f"Run `git reset --soft {fork}` in {stream.worktree} to fold them, then commit again."
            raise ToolkitError(what, f"it has {ahead} commits, and a stream lands one", next_step)
        if not ahead and not changed_paths(git):
            raise ToolkitError(what, "no file has changed")
        runner = runner_for(stream, report)
        hooks = CommitHooks(stream, report) if stream.contained else None
        if hooks:
            message = hooks.before_commit(message)
        with runner.frozen():
            stage_everything(git)
            options = ["--quiet", "--cleanup=whitespace", "--file=-", *(["--amend"] if ahead else [])]
            done = git.attempt("commit", *options, stdin=message.encode(errors="replace"))
        if done.code:
            raise failure(what, done, "Nothing was committed, and your files are unchanged.")
        for line in done.stderr.decode(errors="replace").splitlines():
            report(line)
        if hooks:
            hooks.after_commit()
        return stream.head()
