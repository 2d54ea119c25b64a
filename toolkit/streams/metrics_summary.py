"""Adds up the metrics records. What was not measured is `None`, never zero."""

from collections import Counter
from datetime import UTC, datetime
from typing import Any

from toolkit.errors import ToolkitError
from toolkit.streams.metrics import Metric, read_metric
from toolkit.streams.process import Report
from toolkit.streams.project import Project


def summarize(project: Project, report: Report) -> dict[str, Any]:
    """Each stream's totals with its records, and the project's totals."""
    by_stream: dict[str, list[Metric]] = {}
    for path in sorted(project.state.glob("metrics/*/[0-9][0-9][0-9].json")):
        try:
            metric = read_metric(path)
        except (OSError, ToolkitError) as error:
            report(f"Warning: left out: {error}")
        else:
            by_stream.setdefault(path.parent.name, []).append(metric)
    return {
        "streams": [{"stream": slug, **_totals(found), "changes": found} for slug, found in by_stream.items()],
        "total": _totals([metric for found in by_stream.values() for metric in found]),
    }


def _totals(metrics: list[Metric]) -> dict[str, Any]:
    landed = [metric for metric in metrics if "landedAt" in metric]
    elapsed = [seconds for metric in landed if (seconds := _elapsed(metric)) is not None]
    attempts = [attempt for metric in metrics for attempt in metric.get("attempts", {}).values()]
    tokens, costs = _measured(attempts, "tokens"), _measured(attempts, "cost")
    return {
        "landed": len(landed),
        "notLanded": len(metrics) - len(landed),
        "measured": len(elapsed),
        "unavailable": len(landed) - len(elapsed),
        "totalSeconds": sum(elapsed) if elapsed else None,
        "averageSeconds": sum(elapsed) / len(elapsed) if elapsed else None,
        "attempts": len(attempts),
        "outcomes": dict(Counter(str(attempt.get("outcome", "unavailable")) for attempt in attempts)),
        "tokens": sum(tokens) if tokens else None,
        "tokensUnavailable": len(attempts) - len(tokens),
        "cost": sum(costs) if costs else None,
        "costUnavailable": len(attempts) - len(costs),
    }


def _elapsed(metric: Metric) -> float | None:
    if "dispatchedAt" not in metric:
        return None
    start, end = (datetime.fromisoformat(metric[key]).astimezone(UTC) for key in ("dispatchedAt", "landedAt"))
    return (end - start).total_seconds() if end >= start else None


def _measured(attempts: list[Metric], key: str) -> list[float]:
    return [attempt[key] for attempt in attempts if isinstance(attempt.get(key), int | float)]
