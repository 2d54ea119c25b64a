"""A stream as the place where the workspace tools act."""

from dataclasses import dataclass

from toolkit.streams.process import Report
from toolkit.streams.runner import container_of
from toolkit.streams.stream import Stream
from toolkit.tools.workspace import ContainerWorkspace, HostWorkspace, Workspace


@dataclass(frozen=True)
class StreamWorkspace:
    workspace: Workspace
    contained: bool
    """If so, every tool may be offered. On the host, the user's `allow` decides."""
    place: str
    """Changes when the container or the worktree is made anew, so that an earlier `workspace` is of no more use."""


def stream_workspace(project: str, slug: str, report: Report = lambda _: None) -> StreamWorkspace:
    """Starts the stream's container if it is not running. The caller closes the workspace."""
    stream = Stream.find(slug, project)
    stream.verify(rebasing=True)
    if not stream.contained:
        place = f"{stream.worktree}:{stream.worktree.stat().st_ino}"
        return StreamWorkspace(HostWorkspace(stream.worktree), False, place)
    container = container_of(stream, report)
    return StreamWorkspace(ContainerWorkspace(container.name, stream.worktree), True, container.start())
