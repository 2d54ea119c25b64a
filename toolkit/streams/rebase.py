"""Puts a stream's commit on the integration commit, and picks up a rebase that stopped or was killed."""

import os
import re
from pathlib import Path

from toolkit.errors import ToolkitError
from toolkit.streams import files
from toolkit.streams.changed_files import changed_paths, listed, stage_everything
from toolkit.streams.git import failure
from toolkit.streams.process import Finished, Report
from toolkit.streams.stream import Stream

_CONFLICT_MARKER = re.compile(r"^(<{7}|>{7}) ", re.MULTILINE)


def start(stream: Stream, base: str) -> None:
    _require_no_ignored_file_in_the_way(stream, base)
    files.replace(_under_way(stream), "")
    done = stream.git.attempt("rebase", "--merge", "--no-fork-point", "--no-rerere-autoupdate", "--quiet", base)
    if done.code and stream.rebase_dir() and not _unmerged(stream):
        stream.git("rebase", "--abort")  # Signing failed, say. The worktree was clean, so this loses nothing.
    elif done.code and not stream.rebase_dir() and _index_matches(stream, base):
        # Git checked out the base, could not move HEAD, and gave up. Left so, the stream's work would look undone.
        stream.git.attempt("update-index", "-q", "--refresh")
        stream.git("read-tree", "-m", "-u", base, "HEAD")
    _under_way(stream).unlink()
    _require_finished(stream, done)


def resume(stream: Stream, report: Report) -> None:
    """Continues a rebase whose conflicts are resolved in the files; undoes one of ours that was killed."""
    notes = stream.rebase_dir()
    assert notes
    stopped = notes / "stopped-sha"
    # Stopping at a conflict, git writes `message` last, and cannot continue without it.
    interrupted = _under_way(stream).exists() and not (stopped.exists() and (notes / "message").exists())
    if interrupted:
        _undo_interrupted(stream, report)
    _under_way(stream).unlink(missing_ok=True)
    if interrupted:
        return
    if _has_moved_the_branch(stream, notes):  # Git would refuse to move it again.
        stream.git("symbolic-ref", "HEAD", stream.ref)
        stream.git("rebase", "--quit")
        return
    if unresolved := [path for path in _unmerged(stream) if _is_unresolved(stream, path, stopped)]:
        raise _conflict(stream, unresolved)
    stage_everything(stream.git)
    _require_finished(stream, stream.git.attempt("rebase", "--continue"))


def _has_moved_the_branch(stream: Stream, notes: Path) -> bool:
    """Whether git was killed with only its notes left to clear away."""
    head, branch = stream.git("rev-parse", "HEAD", stream.ref).split()
    before = notes / "orig-head"
    return head == branch and not (before.exists() and before.read_text().strip() == branch)


def _index_matches(stream: Stream, commit: str) -> bool:
    return stream.git.attempt("diff-index", "--cached", "--quiet", commit, "--").code == 0


def _under_way(stream: Stream) -> Path:
    return stream.private_dir / "rebasing"


def _require_no_ignored_file_in_the_way(stream: Stream, base: str) -> None:
    """A rebase has no `--no-overwrite-ignore`."""
    incoming = stream.git.fields("diff-tree", "-r", "-z", "--name-only", "--diff-filter=A", "HEAD", base)
    if occupied := sorted({found for path in incoming if (found := _occupant(stream.worktree, path))}):
        # The worktree is clean, so whatever git does not track there is ignored.
        git = stream.git.with_env(GIT_LITERAL_PATHSPECS="1")
        if ignored := git.fields("ls-files", "--others", "-z", "--", *occupied):
            why = f"what {stream.integration_branch} now tracks would overwrite the ignored {listed(ignored)}"
            raise ToolkitError(f"Cannot rebase {stream.slug}", why, "Move it out of the stream, then land again.")


def _occupant(root: Path, path: str) -> str | None:
    """What has to go for a file to be written at `path`: that path, or a file in the place of one of its folders."""
    for folder in reversed(Path(path).parents[:-1]):
        if (root / folder).is_symlink() or (root / folder).is_file():
            return str(folder)
    return path if os.path.lexists(root / path) else None


def _undo_interrupted(stream: Stream, report: Report) -> None:
    git = stream.git
    if changed_paths(git):
        # Probably a half-done checkout, but someone may have edited a file since.
        stage_everything(git)
        saved = git(
            "commit-tree", "--no-gpg-sign", "-p", "HEAD", "-m", "Files of an interrupted rebase", git("write-tree")
        )
        ref = f"refs/codeless/rescued/{stream.slug}/{saved[:12]}"
        git("update-ref", ref, saved)
        report(f"An earlier rebase was interrupted. The files that it left are saved as {ref}")
    if git.attempt("rebase", "--abort").code:  # Git was killed before its notes were whole.
        git("checkout", "--force", "--quiet", stream.branch, "--")
        git("rebase", "--quit")  # Last, so that another kill finds the rebase still to be undone.


def _require_finished(stream: Stream, done: Finished) -> None:
    if not done.code:
        return
    if paths := _unmerged(stream):
        raise _conflict(stream, paths)
    raise failure(f"Cannot rebase {stream.slug}", done, f"Fix that, then run `codeless land {stream.slug}` again.")


def _unmerged(stream: Stream) -> list[str]:
    return sorted({entry.partition("\t")[2] for entry in stream.git.fields("ls-files", "--unmerged", "-z")})


def _is_unresolved(stream: Stream, path: str, stopped: Path) -> bool:
    file = stream.worktree / path
    if not os.path.lexists(file):
        return False
    # A binary or deleted side leaves no markers, so a file that nobody has touched is not resolved either.
    if stopped.exists() and file.lstat().st_ctime_ns <= stopped.stat().st_mtime_ns:
        return True
    if file.is_symlink() or not file.is_file():
        return False
    with file.open(encoding="utf-8-sig", errors="replace") as lines:
        return any(_CONFLICT_MARKER.match(line) for line in lines)


def _conflict(stream: Stream, paths: list[str]) -> ToolkitError:
    return ToolkitError(
        f"{stream.slug} conflicts with {stream.integration_branch} in {listed(paths)}",
        "",
        f"Edit or delete each file in {stream.worktree} (`touch` one to keep it as it is), then run "
        f"`codeless land {stream.slug}` again. The stream keeps the landing lock.",
    )
