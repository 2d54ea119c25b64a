"""Asks every engine that this user runs in a project, whichever front end holds it."""

import contextlib
import json
import os
from collections.abc import Iterable
from typing import Any

from toolkit.errors import UsageError
from toolkit.locations import project_runtime_dir
from toolkit.server.client import connect, exchange

_ANSWER_SECONDS = 5


def ask_engines(project: str, question: str, **fields: Any) -> list[Any]:
    """The answers of the engines that have one."""
    folder = project_runtime_dir(project)
    line = json.dumps({"ask": question, **fields}).encode() + b"\n"
    answers = []
    for name in sorted(os.listdir(folder)):
        if name.startswith("engine-") and (connection := connect(os.path.join(folder, name))):
            connection.settimeout(_ANSWER_SECONDS)  # An engine stopped with Ctrl-Z accepts, and never answers.
            with contextlib.closing(connection), contextlib.suppress(TimeoutError):
                answers += [json.loads(reply) for reply in exchange(connection, line)]
    return answers


def all_sessions(project: str) -> list[dict[str, Any]]:
    """Summaries of all Sessions, the most recently used last."""
    found = [session for sessions in ask_engines(project, "sessions") for session in sessions]
    return sorted(found, key=lambda session: session["lastUsed"])


def session_id_for(reference: str, sessions: Iterable[dict[str, Any]]) -> str:
    """The ID that a name or a unique prefix stands for. Anything unknown comes back unchanged."""
    sessions = sorted(sessions, key=lambda session: (session["state"] != "ended", session["lastUsed"]))
    if named := [session for session in sessions if session["name"] == reference]:
        return str(named[-1]["sessionId"])
    matches = [session["sessionId"] for session in sessions if reference and session["sessionId"].startswith(reference)]
    if len(matches) > 1:
        raise UsageError(f"{reference!r} begins {len(matches)} Session IDs", next_step="Give more of the ID.")
    return str(matches[0]) if matches else reference
