"""Runs the project's commit hooks in the container, in git's order, since the host's git runs none there."""

from toolkit.errors import ToolkitError
from toolkit.streams import files
from toolkit.streams.changed_files import stage_everything
from toolkit.streams.git_view import GIT_DIR, VIEW, GitView
from toolkit.streams.process import Report
from toolkit.streams.runner import container_of
from toolkit.streams.stream import Stream

_MESSAGE = f"{GIT_DIR}/COMMIT_EDITMSG"
# $1 is the host's `core.hooksPath`, for an image without git.
_PRELUDE = f"""
hooks=$(git rev-parse --git-path hooks 2>/dev/null) || hooks=$1
export GIT_EDITOR=:
hook() {{
    name=$1; shift
    [ -f "$hooks/$name" ] && [ -x "$hooks/$name" ] || return 0
    "$hooks/$name" "$@" || {{ echo "The $name hook exited with status $?" >&2; exit 1; }}
}}
message={_MESSAGE}
"""
_BEFORE = f"""hook pre-commit
cat {VIEW}/message >"$message" || exit
hook prepare-commit-msg "$message" message
hook commit-msg "$message"
"""


class CommitHooks:
    def __init__(self, stream: Stream, report: Report) -> None:
        self._stream = stream
        self._runner = container_of(stream, report)

    def before_commit(self, message: str) -> str:
        """Returns the message as the hooks left it. What they changed in the files is committed too."""
        with self._runner.frozen():
            stage_everything(self._stream.git)  # Hooks look at what is staged.
        files.replace(GitView(self._stream).folder / "message", (message.rstrip() + "\n").encode(errors="replace"))
        if self._run(_BEFORE):
            raise ToolkitError(
                f"Cannot commit in {self._stream.slug}",
                "a commit hook refused",
                "Fix what it reported, then commit again.",
            )
        return self._runner.read(_MESSAGE)

    def after_commit(self) -> None:
        self._run("hook post-commit")

    def _run(self, script: str) -> int:
        folder = self._stream.project.git_settings.get("core.hookspath", "")
        fallback = folder if folder and folder[0] not in "/~" else f"{GIT_DIR}/hooks"
        return self._runner.run(["sh", "-c", _PRELUDE + script, "sh", fallback])
