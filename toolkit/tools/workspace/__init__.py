"""File and shell tools, written once over `Workspace`, with a host and a container back end."""

from toolkit.tools.workspace.container import ContainerWorkspace
from toolkit.tools.workspace.host import HostWorkspace
from toolkit.tools.workspace.interface import Workspace
from toolkit.tools.workspace.toolset import workspace_tools

__all__ = ["ContainerWorkspace", "HostWorkspace", "Workspace", "workspace_tools"]
