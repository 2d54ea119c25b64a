"""What `execute`, `result` and `cancel` answer."""

from dataclasses import dataclass
from typing import Any, Literal

from toolkit.codemode.wire import dump_json

ErrorCode = Literal[
    "unknown", "busy", "capacity", "script", "serialization", "timeout", "cancellation", "termination", "runtime"
]


class Failure(Exception):
    """Why a Cell failed or was refused."""

    def __init__(self, code: ErrorCode, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Failure) and self.args == other.args

    def __hash__(self) -> int:
        return hash(self.args)

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


def shut_down() -> Failure:
    return Failure("cancellation", "CodeMode was shut down")


@dataclass(frozen=True, slots=True)
class CodeModeResult:
    result: Literal["success", "pending", "failed"]
    session_id: str
    data: Any = None
    has_data: bool = False
    """Tells a Cell that gave `null` from one that gave nothing."""
    error: Failure | None = None
    console: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()
    """What a person should know about the Session, such as that it was started afresh. Not part of the JSON."""

    @classmethod
    def failed(cls, session_id: str, failure: Failure, console: tuple[str, ...] = ()) -> "CodeModeResult":
        # A copy, because a raised failure holds the frames it passed through, and results are kept.
        return cls("failed", session_id, error=Failure(failure.code, failure.message), console=console)

    def to_dict(self) -> dict[str, Any]:
        fields: dict[str, Any] = {"result": self.result, "sessionId": self.session_id}
        if self.has_data:
            fields["data"] = self.data
        if self.error:
            fields["error"] = {"code": self.error.code, "message": self.error.message}
        if self.console:
            fields["console"] = list(self.console)
        return fields

    def to_json(self) -> bytes:
        return dump_json(self.to_dict())
