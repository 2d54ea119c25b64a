"""What one MCP client, or one bearer token, is offered: an engine of its own over the project's tools."""

import json
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any, TypeVar

import orjson

from toolkit.codemode.engine import CodeMode
from toolkit.errors import SettingsError, ToolkitError
from toolkit.server.configured import apply_settings, engine_for
from toolkit.server.model_definitions import INPUT_SCHEMAS
from toolkit.server.model_images import sound_block
from toolkit.server.model_tools import ModelTools, Reply
from toolkit.tools.project import ProjectTools
from toolkit.tools.registry import Registry
from toolkit.tools.tool import Tool

_Json = TypeVar("_Json")


class McpTools(ModelTools):
    """Takes and gives MCP's JSON shapes."""

    def __init__(self, codemode: CodeMode, registry: Registry, project: ProjectTools) -> None:
        super().__init__(codemode, registry)
        self.project = project
        self._listing: list[dict[str, Any]] = []
        self._listed_from: tuple[object, ...] = ()

    def listing(self) -> list[dict[str, Any]]:
        """The `codemode_*` tools, then those exposed directly. It is the same object until something changes."""
        sources = (self.registry.in_cells, self.project.notices)
        if not self._listed_from or any(new is not old for new, old in zip(sources, self._listed_from, strict=True)):
            self._listed_from = sources
            listing = _encodable(self.definitions() + [_definition(tool) for tool in self.registry.direct.values()])
            if listing != self._listing:
                self._listing = listing
        return self._listing

    def input_schema(self, name: str) -> Mapping[str, Any] | None:
        tool = self.registry.direct.get(name)
        return tool.input_schema if tool else INPUT_SCHEMAS.get(name)

    async def call_tool(self, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            if name not in INPUT_SCHEMAS:
                return await self._call_directly(name, arguments)
            reply = await self.call(name, arguments)
        except ToolkitError as error:
            reply = Reply.of(str(error), True)
        except Exception as error:  # The library would turn it into a bare "internal error".
            reply = Reply.of(f"{name} failed: {type(error).__name__}: {error}", True)
        return {"content": reply.content, "isError": reply.is_error}

    async def _call_directly(self, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        self.project.reload()
        result = await self.registry.call(name, arguments, direct=True)
        content, data = list(map(sound_block, result.content)), result.structured_content
        if data is not None and not content:
            content = Reply.of(json.dumps(data, ensure_ascii=False)).content
        # Before 2026-07-28, structured content has to be an object.
        return _encodable({"content": content, **({"structuredContent": data} if isinstance(data, dict) else {})})

    async def prepare(self, script: str | None) -> None:
        await self.project.refresh(script)
        settings = self.project.settings
        apply_settings(self.codemode, settings)
        if script is not None and settings.isolation == "docker" and self.codemode.isolation != "docker":
            raise SettingsError(
                "Cannot run the Cell",
                "the settings now ask for a container, but this server started without one",
                "Restart the MCP server.",
            )

    def servers(self) -> Mapping[str, str]:
        return {
            name: "" if server.listed else "failed" if server.failure else "starting"
            for name, server in self.project.servers.items()
        }

    def notices(self) -> Sequence[str]:
        return self.project.notices

    def more_may_come(self) -> bool:
        return any(not (server.listed or server.settings.read_only) for server in self.project.servers.values())


@asynccontextmanager
async def open_tools(
    project: ProjectTools, registry: Registry, notify: Callable[[str], None], token: str = ""
) -> AsyncIterator[McpTools]:
    """Starts an engine, whose Sessions nobody else can reach and which end with it. Checkpoints go by `token`."""
    async with engine_for(project, registry, front="mcp", checkpoint_scope=token, notify=notify) as codemode:
        yield McpTools(codemode, registry, project)


def _encodable(value: _Json) -> _Json:
    """`value` with `?` for each half of an emoji, which UTF-8 cannot carry and which would end the connection."""
    try:
        orjson.dumps(value)
    except TypeError:
        value = json.loads(json.dumps(value, ensure_ascii=False, default=dict).encode(errors="replace"))
    return value


def _definition(tool: Tool) -> dict[str, Any]:
    definition = {"name": tool.name, "description": tool.description}
    extras: dict[str, Any] = {"inputSchema": {**tool.input_schema, "type": "object"}}
    if tool.output_schema and tool.output_schema.get("type") == "object":
        extras["outputSchema"] = tool.output_schema
    if tool.annotations:
        extras["annotations"] = tool.annotations
    return definition | extras
