"""The checks that stand before a role's first prompt."""

from toolkit.agents.launch import Launch
from toolkit.agents.panes.herdr import establish_identity, inside_herdr
from toolkit.errors import ToolkitError


def activate(launch: Launch, prompt: str, name: str | None, tools: list[str], selection: dict[str, str]) -> None:
    """Compares what the session is with what was launched."""
    what, again = f"Cannot activate the {launch.role}", f"Quit Pi, and run `codeless open {launch.slug}`."
    command = launch.prompt.partition(" ")[0]
    if not prompt.startswith(f"{command} "):
        raise ToolkitError(what, f"its first prompt must be {command}")
    if name != launch.session_name:
        raise ToolkitError(what, f"the session is named {name or 'nothing'}, not {launch.session_name}", again)
    if selection != launch.selection:
        got = "{provider}/{model}, thinking {thinking}".format(**selection)
        raise ToolkitError(what, f"it needs {launch.describe_selection()}, but Pi selected {got}", again)
    if inactive := [tool for tool in launch.tools if tool not in tools]:
        raise ToolkitError(what, f"these tools are not active: {', '.join(inactive)}", "Check `piExtensions`.")
    if inside_herdr():
        establish_identity(launch)
