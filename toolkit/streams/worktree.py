"""Adds, repairs and deletes a stream's worktree, and fills in what a plain checkout leaves out."""

import os
import shutil
import stat
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from toolkit.errors import ToolkitError
from toolkit.streams import files, operator_git, process
from toolkit.streams.git import Git, failure
from toolkit.streams.stream import Stream


def add(stream: Stream, start: str | None, meanwhile: Callable[[], None] = lambda: None) -> None:
    """Checks out the stream's branch, first making it at `start` if given. A failure of git leaves no worktree.

    A container's files are written in a second step, under the new worktree's own guard, and `meanwhile` runs then.
    """
    project = stream.project
    target = (
        ["--no-track", "-b", stream.branch, str(stream.worktree), start]
        if start
        else [str(stream.worktree), stream.branch]
    )
    git = stream.guarded(Git(project.integration_checkout(stream.integration_branch)))
    with project.worktrees_locked():
        _clear_stillborn_record(project.common_dir / "worktrees" / stream.worktree.name)
        done = git.attempt("worktree", "add", "--quiet", *(["--no-checkout"] if stream.contained else []), *target)
    project.forget_worktrees()
    if stream.contained and not done.code:
        with ThreadPoolExecutor(1) as pool:
            checkout = pool.submit(stream.git.attempt, "reset", "--hard", "--quiet")
            meanwhile()
        done = checkout.result()
        assert stream.admin_dir
        operator_git.protect(project, stream.worktree, stream.admin_dir)
    if done.code:
        checked_out = is_complete(stream)
        delete(stream)
        raise failure("The post-checkout hook failed" if checked_out else f"Cannot check out {stream.branch}", done)


def is_complete(stream: Stream) -> bool:
    """Whether git finished the checkout: the index is the last thing that it writes."""
    return stream.admin_dir is not None and stream.worktree.is_dir() and (stream.admin_dir / "index").exists()


def delete(stream: Stream) -> None:
    """Deletes the folder and git's record of it, and no other worktree's, as `git worktree prune` would."""
    admin = stream.admin_dir
    if stream.worktree.is_symlink():
        stream.worktree.unlink()
    elif stream.worktree.exists():
        _delete_tree(stream.worktree)
    if admin:
        with stream.project.worktrees_locked():
            operator_git.forget(stream.project, admin)
            shutil.rmtree(admin)
    stream.project.forget_worktrees()


def restore_pointer(stream: Stream) -> None:
    if stream.admin_dir and not os.path.lexists(stream.worktree / ".git"):
        files.create(stream.worktree / ".git", files.pointer_text(stream.admin_dir))


def require_not_elsewhere(stream: Stream, what: str) -> None:
    for other in stream.project.checkouts_of(stream.branch):
        if other != stream.worktree:
            why = f"{stream.branch} is checked out in {other}"
            raise ToolkitError(what, why, "Switch that checkout to another branch.")


def require_supported(stream: Stream, commit: str, contained: bool) -> None:
    """Refuses a commit whose files would be missing or wrong in this stream's worktree."""
    git, what = stream.project.git, f"Cannot work on {stream.slug}"
    if contained:
        folders = git.fields("ls-tree", "-r", "-d", "-z", commit)
        if link := next((entry.partition("\t")[2] for entry in folders if entry.startswith("160000")), None):
            raise ToolkitError(
                what,
                f"{link} is a submodule, and a container could make the host's git run code from inside one",
                "Take `workspace` out of the config, so that streams run on the host.",
            )
    if not {"filter.lfs.process", "filter.lfs.smudge"} & stream.project.git_settings.keys():
        pattern, attributes = "^[^#].*filter=lfs", ":(glob)**/.gitattributes"
        if git.attempt("grep", "--quiet", "-e", pattern, commit, "--", attributes).code == 0:
            why = "the project uses Git LFS, which is not set up here"
            raise ToolkitError(what, why, "Install Git LFS, and run `git lfs install`.")


def update_submodules(stream: Stream, only_missing: bool = False) -> None:
    if stream.contained or not (stream.worktree / ".gitmodules").exists():
        return
    paths = []
    if only_missing:  # One that is checked out may be at a commit that the stream is working on.
        listing = stream.git("submodule", "status").splitlines()
        paths = [line.split(" ", 1)[1] for line in listing if line.startswith("-")]
        if not paths:
            return
    done = Git(stream.worktree).attempt("submodule", "update", "--init", "--recursive", "--", *paths)
    if done.code:
        raise failure("Cannot check out the submodules", done, f"Fix that, then run `codeless open {stream.slug}`.")


def copy_in(stream: Stream, source: Path, paths: list[str]) -> None:
    """Copies ignored files such as `.env` from the checkout `source`, unless the worktree has them already."""
    for path in paths:
        if os.path.lexists(stream.worktree / path):
            continue
        what = f"Cannot copy {path} into {stream.slug}"
        next_step = f"Fix that, or take it out of `workspace.copy`; then run `codeless open {stream.slug}`."
        if not (source / path).is_file():
            raise ToolkitError(what, f"{source / path} is not a file", next_step)
        if stream.git.attempt("check-ignore", "--quiet", "--", path).code:
            raise ToolkitError(what, "git does not ignore it there, so it could be committed", next_step)
        content, mode = (source / path).read_bytes(), stat.S_IMODE((source / path).stat().st_mode)
        with files.parent_inside(stream.worktree, path, create=True) as parent:
            descriptor = os.open(Path(path).name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=parent)
        with open(descriptor, "wb") as file:
            file.write(content)


def _clear_stillborn_record(admin: Path) -> None:
    """Git killed at the very start of `worktree add` leaves a locked record of no worktree, which it never prunes."""
    if admin.is_dir() and not any(path.name != "locked" and path.stat().st_size for path in admin.iterdir()):
        shutil.rmtree(admin)


def _delete_tree(folder: Path) -> None:
    """By `rm`, since `shutil.rmtree` overflows the stack in a deep tree."""
    # Caches, Go's for one, make their folders read-only.
    script = 'rm -rf "$0" 2>/dev/null || { find "$0" -type d ! -perm -700 -exec chmod u+rwx {} ";"; rm -rf "$0"; }'
    done = process.capture(["sh", "-c", script, str(folder)], Path("/"), process.host_environment())
    if done.code:
        why = done.stderr.decode(errors="replace").partition("\n")[0]
        raise ToolkitError(f"Cannot delete {folder}", why, "Delete it yourself, then try again.")
