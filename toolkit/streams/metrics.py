"""One record for each change: when it was dispatched, each attempt, and when it landed.

They are observations. Failing to write one gives a warning, and never stops a dispatch or a landing.
"""

import json
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from toolkit.errors import ToolkitError
from toolkit.streams import files, locks
from toolkit.streams.process import Report
from toolkit.streams.stream import Stream

Metric = dict[str, Any]


def record_dispatch(stream: Stream, number: int, report: Report) -> None:
    """Notes the first dispatch of a change. Later ones keep that time."""
    _update(stream, number, report, lambda metric: metric.setdefault("dispatchedAt", now()))


def record_attempt(
    stream: Stream,
    number: int,
    report: Report,
    *,
    attempt_id: str,
    outcome: str,
    tokens: int | None = None,
    cost: float | None = None,
    **details: object,
) -> None:
    """Notes one run of the implementer, replacing any note of the same id. `None` means "not measured".

    `cost` is in US dollars. `details` are stored beside the rest, such as `startedAt` or `model`.
    """
    attempt = {"outcome": outcome, "tokens": tokens, "cost": cost, "recordedAt": now(), **details}
    measured = {key: value for key, value in attempt.items() if value is not None}
    _update(stream, number, report, lambda metric: metric.setdefault("attempts", {}).update({attempt_id: measured}))


def record_landing(stream: Stream, number: int, commit: str, report: Report) -> None:
    def note(metric: Metric) -> None:
        if metric.get("landedCommit") != commit:
            metric.update(landedAt=now(), landedCommit=commit)

    _update(stream, number, report, note)


def has_landed(stream: Stream, number: int) -> bool:
    try:
        return bool(read_metric(_path(stream, number)).get("landedCommit"))
    except (OSError, ToolkitError):
        return False


def read_metric(path: Path) -> Metric:
    try:
        metric = json.loads(files.read_text(path))
        for key in {"dispatchedAt", "landedAt"} & metric.keys():
            datetime.fromisoformat(metric[key])
        if all(isinstance(attempt, dict) for attempt in metric.get("attempts", {}).values()):
            return dict(metric)
    except (ValueError, TypeError, AttributeError):
        pass
    raise ToolkitError(f"{path} is not a metrics record")


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _path(stream: Stream, number: int) -> Path:
    return stream.project.state / "metrics" / stream.slug / f"{number:03}.json"


def _update(stream: Stream, number: int, report: Report, edit: Callable[[Metric], object]) -> None:
    path = _path(stream, number)
    try:
        with locks.hold(stream.private_dir / "metrics.lock"):
            metric = read_metric(path) if path.exists() else {"stream": stream.slug, "change": f"{number:03}"}
            edit(metric)
            files.replace(path, json.dumps(metric, indent=2) + "\n")
    except (OSError, ToolkitError) as error:
        report(f"Warning: metrics were not recorded: {error}")
