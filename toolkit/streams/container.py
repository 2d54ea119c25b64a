"""A stream's container, made from the stream's record and from nothing in its worktree."""

import codecs
import contextlib
import json
import os
import posixpath
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager

from toolkit.errors import SandboxError, ToolkitError
from toolkit.sandbox import workspace_exec
from toolkit.sandbox.workspace_container import WorkspaceContainer, WorkspaceSpec
from toolkit.sandbox.workspace_image import Build, default_build
from toolkit.streams import git_view, locks, operator_git, stalls
from toolkit.streams.process import Report
from toolkit.streams.record import Record
from toolkit.streams.stream import Stream

_SHELL = ["sh", "-c", "command -v bash >/dev/null && exec bash; exec sh"]
_LONGEST_LINE = 1 << 16
_MOST_CAPTURED = 1 << 20


class ContainerRunner:
    def __init__(self, stream: Stream, report: Report, record: Record | None = None) -> None:
        record = record or stream.record
        assert record and record.workspace is not None
        self._stream, self._report = stream, report
        self._workspace, self._build_context = record.workspace, record.build_context
        self._container = WorkspaceContainer(str(stream.project.common_dir), stream.slug, stream.worktree)
        self._view = git_view.GitView(stream)

    @property
    def name(self) -> str:
        """The container's name, which unlike its id survives its being replaced."""
        return self._container.name

    def describe(self) -> str:
        image = self._workspace["image"] or self._workspace["dockerfile"] or "the default image"
        network = "on" if self._workspace["network"] else "off"
        return f"in the container {self._container.name} ({image}, network {network})"

    def boot(self) -> None:
        """Starts the container of a worktree that is still being checked out."""
        with self._locked():
            self._container.start(self._spec(), self._report)

    def start(self, refresh_env: bool = False) -> str:
        """Makes sure that the container runs and sees the current git state. Returns its id."""
        stream = self._stream
        assert stream.admin_dir
        with self._locked():
            operator_git.protect(stream.project, stream.worktree, stream.admin_dir)
            if refresh_env and operator_git.is_closed(stream.worktree, stream.admin_dir):
                self._report("Your own git is switched off in its worktree until Compose has TOOLKIT_GIT_SETTINGS.")
            container_id = self._container.start(self._spec(), self._report, refresh_env)
            if stamp := self._view.update(container_id):
                code, output = self._capture(git_view.REFRESH)
                if code:
                    next_step = (
                        f"The image needs `sh` and `cp`. To start afresh, run `docker rm -f {self._container.name}`."
                    )
                    raise SandboxError("Cannot set up git in the container", output.strip(), next_step)
                self._view.mark_seen(stamp)
            return container_id

    def run(self, argv: Sequence[str]) -> int:
        self.start()
        decoders = {kind: codecs.getincrementaldecoder("utf-8")("replace") for kind in (1, 2)}
        partial = {1: "", 2: ""}

        def show(kind: int, data: bytes) -> None:
            *lines, partial[kind] = (partial[kind] + decoders[kind].decode(data)).split("\n")
            if len(partial[kind]) > _LONGEST_LINE:
                lines.append(partial[kind])
                partial[kind] = ""
            for line in lines:
                self._report(line.removesuffix("\r"))

        code = workspace_exec.execute(self._container.api, self._container.name, argv, show)
        for rest in filter(None, partial.values()):
            self._report(rest)
        if code == 137:
            self._report(f"It was killed, perhaps for passing `workspace.memoryMb` ({self._workspace['memoryMb']}).")
        return code

    def read(self, path: str) -> str:
        """The text of a small file in the container."""
        code, output = self._capture(["cat", path])
        if code:
            raise SandboxError(f"Cannot read {path} in the container", output.strip())
        return output

    def attach(self, argv: Sequence[str]) -> int:
        return workspace_exec.attach(self._container.api, self.start(), argv or _SHELL)

    @contextlib.contextmanager
    def frozen(self) -> Iterator[None]:
        """A running process could swap a folder for a symlink between git's check of a path and its use."""
        running = False
        try:
            with self._locked(), self._container.paused() as running:
                if blocker := stalls.find_blocker(self._stream.worktree):
                    raise blocker
                yield
        finally:
            if running:
                try:
                    self.start()
                except ToolkitError as error:  # It must not hide what happened above, and the next use tries again.
                    self._report(f"Warning: {error}")

    def require_no_stash(self, what: str) -> None:
        self._container.require_no_stash(git_view.STASH, what)

    def remove(self) -> None:
        with self._locked():
            self._container.remove()

    def _locked(self) -> AbstractContextManager[None]:
        return locks.hold(self._stream.private_dir / "container.lock")

    def _capture(self, argv: Sequence[str]) -> tuple[int, str]:
        output = bytearray()

        def keep(_: int, data: bytes) -> None:
            output.extend(data)
            if len(output) > _MOST_CAPTURED:
                raise SandboxError(f"`{argv[0]}` printed more than {_MOST_CAPTURED >> 20} MiB in the container")

        code = workspace_exec.execute(self._container.api, self._container.name, argv, keep)
        return code, output.decode(errors="replace")

    def _spec(self) -> WorkspaceSpec:
        workspace, worktree, mounts = self._workspace, self._stream.worktree, self._view.mounts()
        # A mount follows the file and not its name, so a folder that was made anew needs a new container.
        inodes = [path.stat().st_ino for path in (worktree, worktree / ".git", *mounts.values())]
        seed = self._view.seed()
        listed = {name: os.environ[name] for name in workspace["env"] if name in os.environ}
        return WorkspaceSpec(
            identity=json.dumps([workspace, self._build_context, list(mounts), list(seed), inodes]),
            image=self._image(),
            read_only=mounts,
            seed=seed,
            stash=git_view.STASH,
            env={"HOME": git_view.HOME, **listed},
            network=workspace["network"],
            memory_mb=workspace["memoryMb"],
            pids=workspace["pids"],
        )

    def _image(self) -> str | Build:
        if tree := self._build_context:
            name = posixpath.basename(self._workspace["dockerfile"])
            git = self._stream.project.git
            return Build(tree, lambda: git.output("archive", "--format=tar", tree), name, self._workspace["network"])
        return str(self._workspace["image"] or "") or default_build()
