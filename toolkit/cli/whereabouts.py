"""Says where a Session is that the orchestrator does not know: in another engine, or in a checkpoint."""

import shlex

from toolkit.codemode.checkpoints import Checkpoints
from toolkit.errors import ToolkitError
from toolkit.server.beacons import all_sessions, session_id_for


def whereabouts(project: str, reference: str) -> str | None:
    try:
        sessions = all_sessions(project)
        session_id = session_id_for(reference, sessions)
        if held := next((each for each in sessions if each["sessionId"] == session_id), None):
            owner = f"the {held['front']} engine in process {held['pid']}"
            return f"That Session belongs to {owner}. From here, `toolkit transcript` and `toolkit watch` can show it"
        Checkpoints(project).find(reference)
    except ToolkitError:
        return None
    return f"That Session has ended. `toolkit restore {shlex.quote(reference)}` starts one from its checkpoint"
