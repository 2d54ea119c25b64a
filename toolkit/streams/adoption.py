"""Takes a stream's workspace from the integration branch's committed config: the only place that may decide it."""

import json
import posixpath
from dataclasses import replace

from toolkit.errors import ToolkitError
from toolkit.streams import files
from toolkit.streams.config import CONFIG_PATH, Config, load_config, parse_config
from toolkit.streams.process import Report
from toolkit.streams.record import Record
from toolkit.streams.stream import Stream


def committed_record(stream: Stream) -> tuple[Record, Config]:
    """The record that a stream made now would get, and the config that it comes from."""
    project = stream.project
    branch = project.integration_branch
    commit = project.branch_commit(branch)
    done = project.git.attempt("cat-file", "blob", f"{commit}:{CONFIG_PATH}")
    if done.code:
        raise ToolkitError(f"{CONFIG_PATH} is not committed on {branch}", "", "Commit it there, then try again.")
    source = f"{CONFIG_PATH} on {branch}"
    config = parse_config(files.decode(done.stdout, source), source)
    checkout = project.integration_checkout(branch)
    if load_config(checkout).workspace != config.workspace:
        why = f"`workspace` in {checkout / CONFIG_PATH} has an uncommitted change"
        raise ToolkitError(f"Cannot prepare {stream.slug}", why, f"Commit it on {branch}, or undo it.")
    if config.workspace is None:
        if project.checkout.parent != project.state / "worktree" and load_config(project.checkout).workspace:
            why = f"{project.checkout} asks for a container, but `workspace` is uncommitted on {branch}"
            raise ToolkitError(f"Cannot prepare {stream.slug}", why, "Commit it there.")
        return Record(branch, commit), config
    context = None
    if dockerfile := config.workspace.dockerfile:
        require_committed(stream, branch, commit, [dockerfile])
        context = project.git("rev-parse", f"{commit}:{posixpath.dirname(dockerfile)}")
    return Record(branch, commit, config.workspace.model_dump(by_alias=True), context), config


def require_committed(stream: Stream, branch: str, commit: str, paths: list[str]) -> None:
    names = "".join(f"{commit}:{path}\n" for path in paths).encode()
    kinds = stream.project.git("cat-file", "--batch-check=%(objecttype)", "--follow-symlinks", stdin=names).split("\n")
    for path, kind in zip(paths, kinds, strict=False):
        if kind != "blob":
            why = f"{path} is not a committed file on {branch}"
            raise ToolkitError(f"Cannot prepare {stream.slug}", why, "Write it and commit it there, then try again.")


def adopt(stream: Stream, report: Report) -> Record:
    """The stream's record with any later change to the committed config taken up, and shown."""
    new, _ = committed_record(stream)
    old = stream.record or Record(new.integration_branch, new.commit)
    if old.workspace is not None and new.workspace is None:
        report(
            f"The config no longer has `workspace`, but {stream.slug} keeps its container: what was written there must "
            "not run on the host. To move it, land its work, then remove it and create it again."
        )
        new = replace(new, workspace=old.workspace, build_context=old.build_context)
    before, after = _settings(old), _settings(new)
    if changed := [key for key in {**before, **after} if before.get(key) != after.get(key)]:
        report(f"Adopting from {new.integration_branch} at {new.commit[:12]}:")
        for key in changed:
            report(f"  {key}: {json.dumps(before.get(key))} -> {json.dumps(after.get(key))}")
    return replace(new, step=old.step, ended=old.ended, commit=new.commit if changed else old.commit)


def _settings(record: Record) -> dict[str, object]:
    workspace = {f"workspace.{key}": value for key, value in (record.workspace or {}).items()}
    return {"integrationBranch": record.integration_branch, **workspace, "Dockerfile's folder": record.build_context}
