"""Show each stream's phase, commits ahead and behind, changed files and container, and the landing lock."""

import argparse
from typing import Any

from toolkit.cli import options, terminal

EXAMPLES = """
codeless status
codeless status --json
"""


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_json(parser)
    options.add_project(parser)


def run(args: argparse.Namespace) -> None:
    from toolkit.streams.project import Project
    from toolkit.streams.status import project_status

    status = project_status(Project.discover(args.project))
    if args.json:
        terminal.json_value(status)
        return
    streams, lock = status["streams"], status["lock"]
    if streams:
        terminal.table([("STREAM", "PHASE", "AHEAD", "BEHIND", "CHANGED", "CONTAINER", "CHANGE"), *map(_row, streams)])
    else:
        terminal.data("No streams. Run `codeless create SLUG`.")
    for stream in streams:
        if stream["problem"]:
            terminal.data(f"{stream['slug']}: {stream['problem']}")
    if lock:
        owner, base = lock["owner"] or "unknown", lock["base"] or "unknown"
        state = "running" if lock["running"] else "stopped: land again, or run `codeless unlock`"
        terminal.data(f"Landing lock: owner {owner}, base {base} ({state})")


def _row(stream: dict[str, Any]) -> tuple[str, ...]:
    changed, change = stream["changedFiles"], stream["change"]
    counts = [stream["ahead"], stream["behind"], None if changed is None else len(changed)]
    return (
        stream["slug"],
        stream["phase"],
        *("?" if count is None else str(count) for count in counts),
        stream["container"] or "none (host)",
        f"{change['number']} {change['title']}" if change else "",
    )
