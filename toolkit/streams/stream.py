"""One stream: its names, its places, and the checks that every command starts with."""

import os
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolkit.errors import ToolkitError
from toolkit.streams import files, locks
from toolkit.streams.git import Git
from toolkit.streams.project import SLUG, Project
from toolkit.streams.record import Record, read_record, write_record

if TYPE_CHECKING:
    from toolkit.streams.config import Config


class Stream:
    def __init__(self, project: Project, slug: str) -> None:
        if not SLUG.fullmatch(slug):
            raise ToolkitError(
                f"{slug!r} is not a stream name",
                "",
                "Use lowercase letters, digits and hyphens, beginning with a letter, at most 24 characters.",
            )
        self.project = project
        self.slug = slug
        self.branch = f"stream/{slug}"
        self.ref = f"refs/heads/{self.branch}"
        self.planner_session = f"{slug}-planner"
        self.worktree = project.state / "worktree" / slug
        self.documents = project.state / "stream" / slug
        self.journal_path = self.documents / "planner.md"
        self.proposal_path = self.documents / "change.md"
        self.private_dir = project.private_dir / slug

    @classmethod
    def find(cls, slug: str, start: str | Path | None = None) -> "Stream":
        """The existing stream of that name, in the project around `start` or the current folder."""
        stream = cls(Project.discover(start), slug)
        if not stream.exists():
            raise ToolkitError(
                f"There is no stream {slug}", "", f"See `codeless status`, or run `codeless create {slug}`."
            )
        return stream

    def exists(self) -> bool:
        signs = [self.admin_dir is not None, self.documents.is_dir()]
        if all(signs) or self.record:
            return True
        # A worktree alone may be the user's own, such as the integration checkout. Documents alone outlive `remove`.
        return any(signs) and self.project.git.commit_id(self.ref) is not None

    @property
    def record(self) -> Record | None:
        return read_record(self.private_dir)

    def update_record(self, **changes: Any) -> None:
        if record := self.record:
            write_record(self.private_dir, replace(record, **changes))

    @property
    def contained(self) -> bool:
        """Whether its commands run in a container, which makes everything in its worktree untrusted."""
        record = self.record
        return record is not None and record.workspace is not None

    @property
    def integration_branch(self) -> str:
        record = self.record
        return record.integration_branch if record else self.project.integration_branch

    def integration_commit(self) -> str:
        return self.project.branch_commit(self.integration_branch)

    @property
    def admin_dir(self) -> Path | None:
        return self.project.admin_dirs.get(self.worktree)

    @property
    def git(self) -> Git:
        """Git in the worktree, made safe against whatever a container wrote there."""
        if self.admin_dir is None or not self.worktree.is_dir():
            raise ToolkitError(
                f"The worktree of {self.slug} is missing", "", f"Run `codeless open {self.slug}` to restore it."
            )
        return self.guarded(Git(self.worktree, self.admin_dir, untrusted=self.contained))

    def guarded(self, git: Git) -> Git:
        return git.with_settings(self.project.guard(git)) if self.contained else git

    def head(self) -> str:
        return self.git("rev-parse", "--verify", "HEAD")

    def busy(self) -> AbstractContextManager[None]:
        """Held by each command that changes the stream."""
        refusal = ToolkitError(f"Another command is working on {self.slug}", "", "Wait for it to finish.")
        return locks.hold(self.private_dir / "busy.lock", refusal)

    def rebase_dir(self) -> Path | None:
        """Git's notes on a rebase of this stream that has not finished."""
        folder = self.admin_dir and self.admin_dir / "rebase-merge"
        return folder if folder and folder.is_dir() else None

    def verify(self, rebasing: bool = False) -> None:
        """Refuses a worktree that is missing or not on the stream's branch. `rebasing` allows a stopped landing."""
        git = self.git
        if not os.path.isfile(self.worktree / ".git"):
            raise ToolkitError(
                f"{self.worktree} has lost its .git file", "", f"Run `codeless open {self.slug}` to restore it."
            )
        if self.rebase_dir():
            if rebasing:
                return
            raise ToolkitError(
                f"{self.slug} is in the middle of a rebase",
                "",
                f"Resolve its conflicts in the files, then run `codeless land {self.slug}`.",
            )
        ref = os.fsdecode(git.attempt("symbolic-ref", "--quiet", "HEAD").stdout).strip()
        if ref != self.ref:
            raise ToolkitError(
                f"{self.worktree} is on {ref.removeprefix('refs/heads/') or 'a detached HEAD'}, not on {self.branch}",
                "",
                f"Run `git switch {self.branch}` there.",
            )

    def require_invoked_here(self) -> None:
        if self.project.checkout != self.worktree:
            raise ToolkitError(
                f"This is not the worktree of {self.slug}",
                f"you are in {self.project.checkout}",
                f"Run it in {self.worktree}.",
            )

    def config(self) -> "Config":
        """The worktree's own config. Its `workspace` and `integrationBranch` decide nothing: the record does."""
        from toolkit.streams.config import load_config

        return load_config(self.worktree)

    def checked_config(self) -> "Config":
        """The worktree's config, once its direction and prompts are known to be files inside the worktree."""
        config = self.config()
        for path in config.required_paths(self.slug):
            try:
                files.read_inside(self.worktree, path)
            except (FileNotFoundError, NotADirectoryError):
                raise ToolkitError(
                    f"{self.worktree / path} is missing", "a stream needs its direction and four prompts", "Restore it."
                ) from None
        return config
