"""A stream as the place where the workspace tools act."""

from dataclasses import dataclass

from toolkit.streams.process import Report
from toolkit.streams.stream import Stream
from toolkit.tools.workspace import ContainerWorkspace, HostWorkspace, Workspace


@dataclass(frozen=True)
class StreamWorkspace:
    workspace: Workspace
    contained: bool
    """If so, every tool may be offered. On the host, the user's `allow` decides."""


def stream_workspace(project: str, slug: str, report: Report = lambda _: None) -> StreamWorkspace:
    """Starts the stream's container if it is not running. The caller closes the workspace."""
    stream = Stream.find(slug, project)
    stream.verify(rebasing=True)
    if not stream.contained:
        return StreamWorkspace(HostWorkspace(str(stream.worktree)), contained=False)
    from toolkit.streams.container import ContainerRunner

    container = ContainerRunner(stream, report)
    container.start()
    return StreamWorkspace(ContainerWorkspace(container.name, stream.worktree), contained=True)
