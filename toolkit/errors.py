"""One error shape for everything that the toolkit refuses: what, why, and the next step."""


class ToolkitError(Exception):
    """A refusal or failure that the user can act on. Front ends show it without a traceback."""

    exit_code = 1

    def __init__(self, what: str, why: str = "", next_step: str = "") -> None:
        super().__init__(what, why, next_step)
        self.what = what
        self.why = why
        self.next_step = next_step

    def __str__(self) -> str:
        message = f"{self.what}: {self.why}" if self.why else self.what
        return f"{message.rstrip('.')}. {self.next_step}" if self.next_step else message


class UsageError(ToolkitError):
    """The command was called wrongly."""

    exit_code = 2


class SettingsError(ToolkitError):
    """A settings file is unreadable or invalid."""


class SandboxError(ToolkitError):
    """The Docker engine, an image, a container or the Deno process failed."""


class ToolError(ToolkitError):
    """A tool call failed. A Cell can catch it, as `CodeModeToolError`."""
