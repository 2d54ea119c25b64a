"""Show each stream's landed changes, time from dispatch to landing, attempts, tokens and cost."""

import argparse
from typing import Any

from toolkit.cli import options, terminal

EXAMPLES = """
codeless metrics
codeless metrics --json
"""


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_json(parser)
    options.add_project(parser)


def run(args: argparse.Namespace) -> None:
    from toolkit.streams.metrics_summary import summarize
    from toolkit.streams.project import Project

    summary = summarize(Project.discover(args.project), terminal.status)
    if args.json:
        terminal.json_value(summary)
        return
    heading = (
        "STREAM",
        "LANDED",
        "NOT LANDED",
        "MEASURED",
        "UNAVAILABLE",
        "TOTAL",
        "AVERAGE",
        "ATTEMPTS",
        "TOKENS",
        "COST",
    )
    rows = [_row(totals["stream"], totals) for totals in summary["streams"]]
    terminal.table([heading, *rows, _row("Project total", summary["total"])])


def _row(name: str, totals: dict[str, Any]) -> tuple[str, ...]:
    outcomes = ", ".join(f"{count} {outcome}" for outcome, count in totals["outcomes"].items())
    return (
        name,
        *(str(totals[key]) for key in ("landed", "notLanded", "measured", "unavailable")),
        _duration(totals["totalSeconds"]),
        _duration(totals["averageSeconds"]),
        outcomes or "unavailable",
        _sum("{:,}", totals["tokens"], totals["tokensUnavailable"]),
        _sum("${:.4f}", totals["cost"], totals["costUnavailable"]),
    )


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return "unavailable"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}h {minutes}m {rest}s" if hours else f"{minutes}m {rest}s" if minutes else f"{rest}s"


def _sum(form: str, value: float | None, missing: int) -> str:
    if value is None:
        return "unavailable"
    return form.format(value) + (f" ({missing} unavailable)" if missing else "")
