"""Assembles a project's tools from its settings, and keeps them current."""

import asyncio
import os
import re
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple, Self

from toolkit.errors import ToolError, ToolkitError
from toolkit.settings.loading import load, watched_files
from toolkit.settings.model import Exposure, Settings
from toolkit.tools.exposure import exposure_by_rules
from toolkit.tools.registry import RESERVED_NAMES, Registry
from toolkit.tools.settings_guard import guard_settings
from toolkit.tools.sleep import sleep_tool
from toolkit.tools.tool import Tool
from toolkit.tools.upstream import Upstream
from toolkit.tools.workspace import HostWorkspace, Workspace, workspace_tools

# How long a starting server may delay those who want the whole list. A call to one of its tools waits for longer.
_PATIENCE_SECONDS = 5.0
_LOOKS_AT_ALL_TOOLS = re.compile(r"""\btools\b(?!\.\w|\[["'][^"']*["']\])""")
_MOST_TOOL_NOTICES = 5
_ALLOWED_IN_A_CONTAINER = ("write", "edit", "bash", "secrets")


class _View(NamedTuple):
    workspace: Workspace | None
    contained: bool
    default_exposure: Exposure


class ProjectTools:
    """`sleep`, the workspace tools and the upstream servers' tools, as an async context manager."""

    def __init__(
        self,
        project: str,
        *,
        default_exposure: Exposure = "direct-and-codemode",
        notify: Callable[[str], None] = lambda notice: None,
    ) -> None:
        self.project = project
        self.settings = Settings()
        self.servers: dict[str, Upstream] = {}
        self.notices: list[str] = []
        """The warnings that hold now. `notify` hears of each once, as it appears."""
        self._default_exposure: Exposure = default_exposure
        self._rule_for = exposure_by_rules([], None)
        self._notify = notify
        too_wide = os.path.realpath(project) in ("/", os.path.realpath(os.path.expanduser("~")))
        self._host = None if too_wide else HostWorkspace(project)
        self._views: dict[_View, Registry] = {}
        self._watched = watched_files(project)
        self._stamps: object = None
        self._error: ToolkitError | None = None
        self._settings_notices: list[str] = []
        self._left_out: dict[str, str] = {}
        self._stopping: set[asyncio.Task[None]] = set()
        self.registry = self.registry_with_default(default_exposure)

    async def __aenter__(self) -> Self:
        self.reload()
        return self

    async def __aexit__(self, *_: object) -> None:
        for name in list(self.servers):
            self._stop(name)
        try:
            if self._host:
                await self._host.aclose()
        finally:
            if self._stopping:
                await asyncio.wait(self._stopping)

    async def refresh(self, script: str | None = None, *, patience: float = _PATIENCE_SECONDS) -> None:
        """`reload`, then a short wait for servers that are starting: given a Cell's `script`, for those it may use."""
        self.reload()
        for server in [each for each in self.servers.values() if not each.listed]:
            if script is None or f"{server.name}_" in script or _LOOKS_AT_ALL_TOOLS.search(script):
                await server.wait_for_first_list(patience)

    def reload(self) -> None:
        """Applies any change of the settings. While they are invalid it raises, and no tool can be called."""
        stamps = [_stamp(path) for path in self._watched]
        if stamps != self._stamps:
            self._stamps = stamps
            try:
                loaded = load(self.project)
            except ToolkitError as error:
                self._error = error
            else:
                self._error = None
                self._settings_notices = loaded.notices
                self._apply(loaded.settings)
            self._publish()
        if self._error:
            raise self._error.with_traceback(None)

    def registry_for(self, workspace: Workspace | None, contained: bool) -> Registry:
        """The same tools, but with the workspace tools acting on `workspace`: all of them, if it is `contained`."""
        return self._registry(_View(workspace, contained, self._default_exposure))

    def registry_with_default(self, exposure: Exposure) -> Registry:
        """The same tools, for a front end that gives `exposure` to those that no rule matches."""
        return self._registry(_View(self._host, False, exposure))

    def release(self, workspace: Workspace) -> None:
        """Stops keeping the registries of `workspace` current, and empties them."""
        for view in [view for view in self._views if view.workspace is workspace]:
            self._views.pop(view).replace([], self._rule_for)

    def _registry(self, view: _View) -> Registry:
        if view not in self._views:
            self._views[view] = Registry()
            self._views[view].find_missing = self._find_missing
            self._publish()
        return self._views[view]

    def _apply(self, settings: Settings) -> None:
        self.settings = settings
        self._rule_for = exposure_by_rules(settings.tools, None)
        wanted = {name: server for name, server in settings.servers.items() if server.enabled}
        for name in [name for name, server in self.servers.items() if server.settings != wanted.get(name)]:
            self._stop(name)
        self.servers = {
            name: self.servers.get(name) or Upstream(name, server, self.project, self._publish)
            for name, server in wanted.items()
        }

    def _stop(self, name: str) -> None:
        task = asyncio.create_task(self.servers.pop(name).aclose())
        self._stopping.add(task)
        task.add_done_callback(self._stopping.discard)

    def _publish(self) -> None:
        upstream = self._upstream_tools()
        problems = [str(self._error)] if self._error else self._settings_notices
        failures = [server.failure for server in self.servers.values() if server.failure]
        before, self.notices = self.notices, [*problems, *failures, *_first_few(list(self._left_out.values()))]
        for view, registry in self._views.items():
            self._fill(registry, view, upstream)
        for notice in self.notices:
            # An error is raised to each caller instead.
            if notice not in before and not self._error:
                self._notify(notice)

    def _fill(self, registry: Registry, view: _View, upstream: list[Tool]) -> None:
        allow = [*self.settings.allow, *(_ALLOWED_IN_A_CONTAINER if view.contained else ())]
        own = guard_settings(workspace_tools(view.workspace, allow), view.workspace.root) if view.workspace else []
        rule_for = self._rule_for
        # Until the settings have been read, and while they are invalid, nothing is known to be allowed.
        tools = [] if self._error or self._stamps is None else [*own, sleep_tool, *upstream]
        registry.replace(tools, lambda name: rule_for(name) or view.default_exposure)

    def _upstream_tools(self) -> list[Tool]:
        """A name that two tools claim reaches neither, so it never depends on which server was first."""
        offered = [(name, tool) for name, server in self.servers.items() for tool in server.tools]
        counts = Counter([*RESERVED_NAMES, *(tool.name for _, tool in offered)])
        owners: dict[str, list[str]] = {}
        for server, tool in offered:
            if counts[tool.name] > 1:
                owners.setdefault(tool.name, ["CodeMode"] * (tool.name in RESERVED_NAMES)).append(f"server {server!r}")
        self._left_out = {
            name: f"The tool {name[:100]!r} is left out: its definition is not valid MCP ({why[:200]}). "
            f"Update server {server.name!r}, or tell its maker."
            for server in self.servers.values()
            for name, why in server.invalid.items()
        }
        for name, (first, second, *_) in owners.items():
            clash = f"from {first} and {second}. Rename one, or its server."
            clash = clash if first != second else f"both from {first}. Update it, or tell its maker."
            self._left_out[name] = f"Two tools are named {name!r}, {clash}"
        return [tool for _, tool in offered if tool.name not in owners]

    async def _find_missing(self, name: str) -> None:
        if self._error:
            raise ToolError(str(self._error))
        if self._host and name in ("write", "edit", "bash") and name not in self.settings.allow:
            raise ToolError(f"There is no tool named {name!r}", next_step="The user can add it to the setting `allow`.")
        # `git_hub_x` may belong to `git_hub` or to `git`.
        owners = sorted((each for each in self.servers if name.startswith(f"{each}_")), key=len, reverse=True)
        for server in [self.servers[each] for each in owners]:
            await server.update()
            if name in self._left_out or any(tool.name == name for tool in server.tools):
                break
        if name in self._left_out:
            raise ToolError(self._left_out[name])


def _first_few(notices: list[str]) -> list[str]:
    more = len(notices) - _MOST_TOOL_NOTICES
    return notices[:_MOST_TOOL_NOTICES] + [f"{more} more tools are left out. A call to one says why."] * (more > 0)


def _stamp(path: str) -> tuple[int, ...] | None:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
