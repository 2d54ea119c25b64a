"""The state of every stream, for about the price of one `git status` each. It changes nothing and takes no lock."""

import contextlib
import os
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import Any

from toolkit.errors import ToolkitError
from toolkit.streams import land_lock
from toolkit.streams.changed_files import parse_paths, status_arguments
from toolkit.streams.changes import active_change, latest_change
from toolkit.streams.git import Git, run_batch
from toolkit.streams.project import SLUG, Project
from toolkit.streams.proposal import read_proposal
from toolkit.streams.stream import Stream

_HEADER = re.compile(rb"# branch\.(\w+) ([^\0]*)\0")


def project_status(project: Project) -> dict[str, Any]:
    streams = list_streams(project)
    present, commands, contained = [], [], []
    for stream in streams:
        with contextlib.suppress(ToolkitError):  # Its own row says what is wrong.
            contained += [stream.slug] if stream.contained else []
            commands.append(_status_command(stream))
            present.append(stream)
    shards = min(os.cpu_count() or 1, 8, len(commands))
    with ThreadPoolExecutor(shards or 1) as pool:
        batches = [pool.submit(run_batch, commands[shard::shards]) for shard in range(shards)]
        containers = _container_states(project, contained)
        outputs = {
            stream.slug: output
            for shard, batch in enumerate(batches)
            for stream, output in zip(present[shard::shards], batch.result(), strict=True)
        }
    lock = land_lock.read(project)
    return {
        "streams": [
            _describe(stream, outputs.get(stream.slug), containers.get(stream.slug), lock) for stream in streams
        ],
        "lock": lock and {**asdict(lock), "running": land_lock.is_running(project)},
    }


def list_streams(project: Project) -> list[Stream]:
    folders = [*project.state.glob("stream/*"), *project.private_dir.glob("*")]
    streams = [Stream(project, slug) for slug in sorted({path.name for path in folders}) if SLUG.fullmatch(slug)]
    return [stream for stream in streams if stream.exists()]


def _status_command(stream: Stream) -> tuple[Git, list[str]]:
    # With the integration branch posing as the upstream, the same call counts commits ahead and behind.
    prefix = f"branch.{stream.branch}"
    git = stream.git.with_settings(
        {f"{prefix}.remote": ".", f"{prefix}.merge": f"refs/heads/{stream.integration_branch}"}
    )
    return git, [*status_arguments(git), "--branch", "--ahead-behind"]


def _container_states(project: Project, contained: list[str]) -> dict[str, str]:
    if not contained:
        return {}
    from toolkit.sandbox.workspace_container import container_states

    try:
        return dict.fromkeys(contained, "absent") | container_states(str(project.common_dir))
    except ToolkitError:
        return dict.fromkeys(contained, "engine unreachable")


def _describe(
    stream: Stream, output: bytes | None, container: str | None, lock: land_lock.LandLock | None
) -> dict[str, Any]:
    row: dict[str, Any] = {
        "slug": stream.slug,
        "branch": stream.branch,
        "worktree": str(stream.worktree),
        "phase": "broken",
    }
    row |= {
        "ahead": None,
        "behind": None,
        "changedFiles": None,
        "container": container,
        "change": None,
        "problem": None,
    }
    try:
        if change := active_change(stream):
            row["change"] = change.to_dict()
        headers = {key.decode(): os.fsdecode(value) for key, value in _HEADER.findall(output or b"")}
        row["ahead"], row["behind"] = _ahead_behind(stream, headers)
        if headers.get("head") != stream.branch or not (stream.worktree / ".git").exists():
            stream.verify(rebasing=True)
        # If the batch failed, running it alone says why.
        row["changedFiles"] = parse_paths(output or stream.git.output(*status_arguments(stream.git)))
        row["phase"] = _phase(stream, row, lock)
    except (ToolkitError, OSError) as error:
        row["problem"] = str(error)
    return row


def _ahead_behind(stream: Stream, headers: dict[str, str]) -> tuple[int, int]:
    if "ab" in headers and (headers["head"], headers["upstream"]) == (stream.branch, stream.integration_branch):
        counts = headers["ab"]
    else:
        sides = f"{stream.ref}...refs/heads/{stream.integration_branch}"
        counts = stream.project.git("rev-list", "--left-right", "--count", sides, "--")
    ahead, behind = (abs(int(count)) for count in counts.split())
    return ahead, behind


def _phase(stream: Stream, row: dict[str, Any], lock: land_lock.LandLock | None) -> str:
    record = stream.record
    if stream.rebase_dir():
        return "conflicted"
    if lock and lock.owner == stream.slug:
        return "landing"
    if record and record.step != "ready":
        return "creating"
    if row["changedFiles"]:
        return "implementing"
    if row["ahead"]:
        return "committed"
    if row["change"]:
        return "approved"
    return "proposed" if _has_new_proposal(stream) else "planning"


def _has_new_proposal(stream: Stream) -> bool:
    try:
        proposal = read_proposal(stream.proposal_path)
    except ToolkitError:
        return False
    latest = latest_change(stream)
    return latest is None or latest.sha256 != proposal.sha256
