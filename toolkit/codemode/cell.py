"""The record of one Cell: what it was, what it called and printed, and how it ended."""

import time
from dataclasses import dataclass, field
from typing import Literal

from toolkit.codemode.result import CodeModeResult

MAX_RECORDED_CALLS = 50


@dataclass(slots=True)
class CallRecord:
    """A nested tool call. Its input and output are never kept."""

    name: str
    started: float = field(default_factory=time.monotonic)
    seconds: float = 0.0
    outcome: Literal["running", "completed", "failed", "cancelled"] = "running"


@dataclass(slots=True)
class Cell:
    ordinal: int
    source: str
    timeout_ms: int | None
    wait: bool
    started: float = field(default_factory=time.time)
    ended: float | None = None
    console: list[str] = field(default_factory=list)
    calls: list[CallRecord] = field(default_factory=list)
    """The first MAX_RECORDED_CALLS."""
    call_count: int = 0
    failed_call_count: int = 0
    interrupted: bool = False
    """Whether it is to stop where it next waits, so that its Session can be saved."""
    result: CodeModeResult | None = None
    result_bytes: int = 0
