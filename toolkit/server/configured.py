"""An engine that follows a project's settings."""

from typing import TYPE_CHECKING, Any

from toolkit.codemode.engine import CodeMode
from toolkit.settings import Settings
from toolkit.tools.registry import Registry

if TYPE_CHECKING:  # Pi's start may wait for this module, and has no use for the project's tools.
    from toolkit.tools.project import ProjectTools


def engine_for(tools: "ProjectTools", registry: Registry, **options: Any) -> CodeMode:
    """`options` are those of `CodeMode` that the settings do not decide."""
    engine = CodeMode(registry, isolation=tools.settings.isolation, project=tools.project, **options)
    apply_settings(engine, tools.settings)
    return engine


def apply_settings(engine: CodeMode, settings: Settings) -> None:
    """Everything but the isolation, which holds for the engine's life."""
    engine.max_sessions = settings.max_sessions
    engine.max_result_bytes = settings.max_result_bytes
    engine.idle_seconds = settings.session_idle_seconds
