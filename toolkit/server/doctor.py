"""Finds out which isolation and limits are in force, by starting a Session and looking at it."""

from collections.abc import Callable
from typing import Any

from toolkit import __version__
from toolkit.codemode import wire
from toolkit.codemode.compiler import MAX_CELL_BYTES
from toolkit.codemode.engine import CodeMode
from toolkit.errors import ToolkitError
from toolkit.sandbox import launch
from toolkit.sandbox.engine import engine_address
from toolkit.server import client
from toolkit.settings.loading import load


async def examine(project: str, notify: Callable[[str], None]) -> dict[str, Any]:
    """`facts` by name, `warnings`, and the `problem` that keeps Cells from running, if there is one."""
    report: dict[str, Any] = {"facts": {"version": __version__, "project": project}, "warnings": [], "problem": None}
    try:
        await _examine(project, report, notify)
    except ToolkitError as error:
        report["problem"] = str(error)
    return report


async def _examine(project: str, report: dict[str, Any], notify: Callable[[str], None]) -> None:
    facts = report["facts"]
    connection = client.connect(client.socket_path(project))
    facts["orchestrator"] = "running" if connection else "not running (it starts on demand)"
    if connection:
        connection.close()
    loaded = load(project)
    report["warnings"] += loaded.notices
    facts["allowed beyond reading"] = ", ".join(loaded.settings.allow) or "nothing"
    facts["max sessions"] = str(loaded.settings.max_sessions)
    engine = CodeMode(isolation=loaded.settings.isolation, project=project, front="doctor", notify=notify)
    facts["isolation"] = engine.isolation + (" (no Docker engine was found)" if engine.fell_back else "")
    if engine.isolation == "docker":
        facts["engine address"] = engine_address()
    async with engine:
        result = await engine.execute("Deno.version.deno", timeout_ms=30_000)
        worker = None if result.error else engine.live[result.session_id].worker
        if worker is None:
            raise ToolkitError(result.error.message.removesuffix(" Run `toolkit doctor`.") if result.error else "")
        facts |= await worker.sandbox.limits()
    # A worker that reports any permission, or another Deno, is refused before it gets a Cell.
    facts["deno"] = f"{result.data}, with no permission granted"
    facts["heap and stack"] = f"{launch.HEAP_MIB} MiB and {launch.STACK_KIB >> 10} MiB"
    facts["largest Cell and message"] = f"{MAX_CELL_BYTES >> 20} MiB and {wire.MAX_MESSAGE_BYTES >> 20} MiB"
