"""An engine that follows a project's settings."""

from collections.abc import Callable

from toolkit.codemode.engine import CodeMode
from toolkit.settings import Settings
from toolkit.tools.project import ProjectTools
from toolkit.tools.registry import Registry


def engine_for(tools: ProjectTools, registry: Registry, front: str, notify: Callable[[str], None]) -> CodeMode:
    engine = CodeMode(registry, isolation=tools.settings.isolation, project=tools.project, front=front, notify=notify)
    apply_settings(engine, tools.settings)
    return engine


def apply_settings(engine: CodeMode, settings: Settings) -> None:
    """Everything but the isolation, which holds for the engine's life."""
    engine.max_sessions = settings.max_sessions
    engine.idle_seconds = settings.session_idle_seconds
