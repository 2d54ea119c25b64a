"""What a settings file may hold."""

import difflib
import re
from typing import Annotated, Any, Literal, Self, TypeVar

import pydantic
from pydantic import AfterValidator, Field

from toolkit.errors import SettingsError
from toolkit.settings.patterns import compile_pattern

Exposure = Literal["direct-only", "codemode-only", "direct-and-codemode"]
Isolation = Literal["auto", "docker", "process"]

_Model = TypeVar("_Model", bound=pydantic.BaseModel)
_Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
_BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")


def _valid_pattern(pattern: str) -> str:
    compile_pattern(pattern)
    return pattern


def _valid_server_name(name: str) -> str:
    if not _BARE_KEY.fullmatch(name):
        raise ValueError("a server's name holds only letters, digits, '_' and '-'")
    return name


class Table(pydantic.BaseModel):
    """A table of settings. Nothing is coerced, and an unknown key is an error."""

    model_config = pydantic.ConfigDict(strict=True, extra="forbid", frozen=True)


class Rule(Table):
    pattern: Annotated[str, AfterValidator(_valid_pattern)]
    exposure: Exposure


class Server(Table):
    """An upstream MCP server, as written: `${VAR}` is expanded when it starts."""

    command: str = ""
    args: list[str] = Field(default=[], repr=False)
    env: dict[str, str] = Field(default={}, repr=False)
    cwd: str = ""
    url: str = Field(default="", repr=False)
    headers: dict[str, str] = Field(default={}, repr=False)
    read_only: bool = False
    enabled: bool = True
    startup_timeout_seconds: _Seconds = 60

    @pydantic.model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if self.command and (self.url or self.headers):
            raise ValueError("`url` and `headers` do not go with `command`")
        if self.url and (self.args or self.env or self.cwd):
            raise ValueError("`args`, `env` and `cwd` do not go with `url`")
        if self.enabled and not (self.command or self.url):
            raise ValueError("it needs a `command` or a `url`")
        return self


class Settings(Table):
    isolation: Isolation = "auto"
    max_sessions: Annotated[int, Field(ge=1)] = 8
    max_result_bytes: Annotated[int, Field(ge=256)] | None = None
    session_idle_seconds: _Seconds = 24 * 60 * 60
    orchestrator_idle_seconds: _Seconds = 600
    allow: list[Literal["write", "edit", "bash", "secrets"]] = []
    tools: list[Rule] = []
    servers: dict[Annotated[str, AfterValidator(_valid_server_name)], Server] = {}


def validate(model: type[_Model], values: Any, source: str) -> _Model:
    """Checks `values`, naming `source` and the key in an error. pydantic's own text would echo secrets."""
    try:
        return model.model_validate(values)
    except pydantic.ValidationError as error:
        problems = [f"{key_name(each['loc'])}: {_reason(each)}" for each in error.errors()[:5]]
        raise SettingsError(f"Invalid settings in {source}", "; ".join(problems), "Correct it and try again.") from None


def key_name(path: tuple[str | int, ...]) -> str:
    """A key as users write it, such as `tools[0].pattern`."""
    parts = (
        f"[{part}]" if isinstance(part, int) else f".{part}" if _BARE_KEY.fullmatch(part) else f'."{part}"'
        for part in path
        if part != "[key]"
    )
    return "".join(parts).removeprefix(".") or "the file"


def _reason(problem: Any) -> str:
    path = problem["loc"]
    if problem["type"] == "extra_forbidden":
        table = Settings if len(path) == 1 else Server if path[0] == "servers" else Rule
        near = difflib.get_close_matches(str(path[-1]), table.model_fields, n=1)
        return f"there is no such key (did you mean {near[0]}?)" if near else "there is no such key"
    if problem["type"] in ("model_type", "dict_type"):
        return "it should be a table"
    if problem["type"] == "missing":
        return "it is missing"
    return str(problem["msg"]).removeprefix("Value error, ").replace("Input should", "it should")
