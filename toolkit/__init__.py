"""Persistent TypeScript Cells in locked-down containers, and parallel agent streams on one repository."""

__version__ = "0.1.0"

# Exported lazily, because every command imports this package and most need none of it. Importing `typing` for its
# own flag would take a tenth of a warm command.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from toolkit.codemode.engine import CodeMode
    from toolkit.codemode.result import CodeModeResult
    from toolkit.errors import ToolError, ToolkitError
    from toolkit.tools.tool import Tool, ToolResult
    from toolkit.tools.workspace import HostWorkspace, workspace_tools

__all__ = [
    "CodeMode",
    "CodeModeResult",
    "HostWorkspace",
    "Tool",
    "ToolError",
    "ToolResult",
    "ToolkitError",
    "workspace_tools",
]
_MODULES = {
    "CodeMode": "codemode.engine",
    "CodeModeResult": "codemode.result",
    "HostWorkspace": "tools.workspace",
    "Tool": "tools.tool",
    "ToolError": "errors",
    "ToolResult": "tools.tool",
    "ToolkitError": "errors",
    "workspace_tools": "tools.workspace",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'toolkit' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"toolkit.{_MODULES[name]}"), name)
