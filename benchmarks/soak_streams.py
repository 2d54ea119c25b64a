"""The soak of streams: they all land changes at once, while their commands are killed at random."""

import json
import os
import random
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.soak_developer import Developer, git
from benchmarks.soak_site import Findings, temporary_files
from toolkit.sandbox.engine import connect
from toolkit.sandbox.workspace_container import PROJECT_LABEL


@dataclass(frozen=True)
class Plan:
    streams: int
    changes: int
    kill_chance: float
    """For each command."""


FULL = Plan(streams=8, changes=100, kill_chance=0.35)
SHORT = Plan(streams=2, changes=4, kill_chance=0.4)

# It keeps its own account of the commits that passed, in an ignored file, which is all that a container can write.
_CHECK = "! grep -rq BROKEN work && mkdir -p cache && git rev-parse HEAD >>cache/passed"


def soak(plan: Plan, seed: int, image: str | None, home: Path, findings: Findings) -> None:
    rng, root = random.Random(seed), home / "project"
    slugs = [f"s{number}" for number in range(plan.streams)]
    developers = [Developer(root, slug, plan.kill_chance, findings, random.Random(rng.random())) for slug in slugs]
    on_host = plan.streams // 2 if image else plan.streams
    findings.figures["Streams"] = f"{on_host} on the host, {plan.streams - on_host} in containers"
    _make_repository(root, slugs)
    try:
        # A stream keeps the workspace that it was created with.
        for group, workspace in (developers[:on_host], None), (developers[on_host:], image):
            _configure(root, workspace)
            findings.at_once(each.create for each in group)
        start = git(root, "rev-parse", "HEAD")
        findings.at_once(each.approve for each in developers)
        shares = [len(range(number, plan.changes, plan.streams)) for number in range(plan.streams)]
        findings.at_once(partial(each.land_changes, share) for each, share in zip(developers, shares, strict=True))
        _audit(root, start, developers, findings)
        findings.at_once(each.remove for each in developers)
        findings.expect(git(root, "branch", "--list", "stream/*") == "", "A stream's branch outlived `remove`")
        findings.expect_none(partial(_debris, root), "Worktrees, locks or temporary files in the repository")
        findings.expect_none(partial(temporary_files, home), "Temporary files")
    finally:
        if image:
            findings.expect(not (left := _remove_containers(root)), f"Containers and volumes left: {left}")


def _audit(root: Path, start: str, developers: list[Developer], findings: Findings) -> None:
    history = [line.split(" ", 1) for line in git(root, "log", "--format=%H %s", f"{start}..main").splitlines()]
    landed, wanted = Counter(title for _, title in history), Counter(t for each in developers for t in each.titles)
    findings.figures["Commits on the integration branch"] = len(history)
    findings.expect(landed == wanted, f"Changes lost: {list(wanted - landed)}; doubled: {list(landed - wanted)}")
    findings.expect(git(root, "status", "--porcelain") == "", "The integration checkout differs from its branch")
    findings.expect(git(root, "log", "--oneline", "-SBROKEN", "--", "work") == "", "A broken change landed")
    git(root, "fsck", "--no-dangling")
    for each in developers:
        passed = (each.worktree / "cache/passed").read_text().split()
        journal = (each.documents / "planner.md").read_text()
        findings.expect((root / each.file).read_text().splitlines() == each.titles, f"{each.file} is not whole")
        for commit, title in history:
            if title in each.titles:
                number = f"{each.titles.index(title) + 1:03}"
                metrics = json.loads((root / f".codeless/state/metrics/{each.slug}/{number}.json").read_text())
                changed = set(git(root, "show", "--format=", "--name-only", commit).split()) - {"shared.txt"}
                findings.expect(commit in passed, f"{title} landed as {commit}, which did not pass the check")
                findings.expect(changed == {each.file}, f"{title} changed {changed}")
                findings.expect(journal.count(commit) == 1, f"The journal has {title} {journal.count(commit)} times")
                findings.expect(metrics["landedCommit"] == commit, f"The metrics of {title} name another commit")


def _debris(root: Path) -> list[str]:
    patterns = [".codeless/state/worktree/*", ".codeless/state/.land-lock*", ".git/worktrees/*"]
    patterns += [".codeless/state/**/*.tmp", ".git/codeless/**/*.tmp"]
    return [str(path.relative_to(root)) for pattern in patterns for path in root.glob(pattern)]


def _remove_containers(root: Path) -> list[str]:
    """Gives the names of this repository's containers and volumes, which should have been none."""
    api, ours = connect(remember=False).api, {"label": f"{PROJECT_LABEL}={root / '.git'}"}
    containers = [each["Id"] for each in api.containers(all=True, filters=ours)]
    volumes = [each["Name"] for each in api.volumes(filters=ours)["Volumes"] or []]
    for container in containers:
        api.remove_container(container, force=True)
    for volume in volumes:
        api.remove_volume(volume)
    return containers + volumes


def _make_repository(root: Path, slugs: list[str]) -> None:
    os.environ |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    names = [f"prompts/{name}.md" for name in ("change", "implement", "review", "commit")]
    names += [f"todo/{slug}.md" for slug in slugs] + [f"src/{number}.txt" for number in range(200)]
    for name in (*names, "shared.txt", "work/README"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{name}\n")
    (root / ".gitignore").write_text("/.codeless/state/\n/cache/\n")
    (root / ".codeless").mkdir()
    git(root, "init", "-qb", "main")
    git(root, "config", "user.name", "Soak")
    git(root, "config", "user.email", "soak@example.com")


def _configure(root: Path, image: str | None) -> None:
    role = {"provider": "none", "model": "none", "thinking": "off"}
    config = {"integrationBranch": "main", "directions": "todo", "prompts": "prompts", "install": ["true"]}
    config |= {"check": ["sh", "-c", _CHECK], "planner": role, "implementer": role}
    config |= {"workspace": {"image": image, "network": False}} if image else {}
    (root / ".codeless/config.json").write_text(json.dumps(config))
    git(root, "add", "-A")
    git(root, "commit", "--allow-empty", "-qm", "Configure streams")
