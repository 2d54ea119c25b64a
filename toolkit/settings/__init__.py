"""Settings: the global and project TOML files, how they merge, and which project files are trusted."""

from toolkit.settings.loading import load_settings
from toolkit.settings.model import Settings

__all__ = ["Settings", "load_settings"]
