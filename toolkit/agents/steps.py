"""The planner's life-cycle tools. Each call is a process of its own, so that it can be interrupted like a command."""

import contextlib
import json
import os
import signal
import sys
import threading
from collections import deque
from functools import partial
from pathlib import Path
from typing import Any

from toolkit.agents import consent, interrupts
from toolkit.agents.dispatch import dispatch
from toolkit.agents.launch import Launch
from toolkit.agents.preflight import prepare_planner
from toolkit.agents.role_config import load_role_config
from toolkit.agents.wire import send
from toolkit.errors import ToolkitError
from toolkit.streams import approval, commit, landing
from toolkit.streams.changes import active_change, require_active
from toolkit.streams.handoff import catch_up, prepare_next, template_call
from toolkit.streams.process import Report
from toolkit.streams.proposal import read_proposal

_LINES_KEPT = 60
_LONGEST_LINE = 500
_LONGEST_REPORT = 20_000

Result = dict[str, Any]


class Steps:
    """The parameters are the tools' own, so they are spelt as in TypeScript."""

    def __init__(self, launch: Launch, session: str, report: Report) -> None:
        again = f"Quit Pi, and run `codeless open {launch.slug}`."
        if session != launch.session_name:
            why = f"it is named {session or 'nothing'}, not {launch.session_name}"
            raise ToolkitError("This session is not the planner", why, again)
        self._launch, self._report = launch, report
        self._stream = approval.stream_of_planner(session, launch.worktree)
        if self._stream.contained and not launch.contained:
            why = f"{launch.slug} now has a container, but this planner's tools still act on the host"
            raise ToolkitError("This planner is out of date", why, again)

    def approve(self, confirmed: str | None = None) -> Result:
        stream = self._stream
        proposal, active = read_proposal(stream.proposal_path), active_change(stream)
        if active is None:
            # Other streams land while a proposal is discussed, and a planner has no other way to catch up.
            with stream.busy():
                stream.verify()
                catch_up(stream, self._report)
        elif active.title != proposal.title:
            raise approval.one_at_a_time(stream, active)  # Before the operator reads it in vain.
        consent.require_approval(stream, proposal, confirmed)
        change = approval.approve(stream, confirmed).to_dict()
        return {"text": json.dumps(change, ensure_ascii=False), "details": change}

    def dispatch(self, changePath: str, feedback: str | None = None) -> Result:
        path = self._path(changePath)
        attempt = dispatch(self._stream, path, self._report, feedback)
        text = f"The implementer settled ({attempt.describe_usage()}), and a review request follows. It reported:"
        review = template_call("review", path)
        return {
            "text": f"{text}\n\n{attempt.text[-_LONGEST_REPORT:]}",
            "details": {"changePath": str(path)},
            "prompt": review,
        }

    def commit(self, message: str) -> Result:
        require_active(self._stream)
        made = commit.commit(self._stream, message, self._report)
        return {"text": f"Committed {made}", "details": {"commit": made}}

    def land(self, confirmed: str | None = None) -> Result:
        stream = self._stream
        change, tip = require_active(stream), stream.project.branch_commit(stream.branch)
        fork = stream.project.git("merge-base", stream.integration_commit(), tip)
        gate = partial(consent.require_workflow_consent, stream, confirmed)
        # First without the landing lock, which nobody should hold while a person reads. Then again on what will land,
        # since resolving a conflict can change any file.
        gate(fork, tip)
        landed = landing.land(stream, self._report, gate)
        details = {"changePath": str(change.path), "landedCommit": landed}
        return {"text": f"Landed {change.path} on {stream.integration_branch} as {landed}", "details": details}

    def next(self, changePath: str, landedCommit: str) -> Result:
        prepare_next(self._stream, self._path(changePath), landedCommit, self._report)
        launch = prepare_planner(self._stream, load_role_config(self._stream))
        if (launch.extensions, launch.codemode) != (self._launch.extensions, self._launch.codemode):
            raise ToolkitError("`piExtensions` or `codemode` has changed", "only a new Pi can follow that")
        launch.write()
        return {"sessionName": launch.session_name, "activation": launch.activation}

    def _path(self, given: str) -> Path:
        return Path(os.path.realpath(self._stream.worktree / given.removeprefix("@")))


def main(path: str) -> None:
    request = json.loads(sys.stdin.buffer.readline())
    recent: deque[str] = deque(maxlen=_LINES_KEPT)

    def report(line: str) -> None:
        recent.append(line[:_LONGEST_LINE])
        send(request["id"], output=recent[-1])

    def await_cancellation() -> None:
        with contextlib.suppress(ConnectionError):
            os.read(sys.stdin.fileno(), 1)  # A cancellation, or the end of Pi.
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)

    given = request["input"]
    try:
        with interrupts.as_keyboard_interrupt():
            threading.Thread(target=await_cancellation, daemon=True).start()
            result = getattr(Steps(Launch.read(path), given.pop("session"), report), request["op"])(**given)
        send(request["id"], result=result)
    except consent.Question as question:
        send(request["id"], result={"question": question.fields})
    except (ToolkitError, OSError, ValueError) as error:
        # The planner needs a failed check's or hook's output to ask for the right fix.
        send(request["id"], error="\n".join([*(recent if request["op"] in ("commit", "land") else []), str(error)]))
    except KeyboardInterrupt:
        send(request["id"], error="Interrupted. See `codeless status` before going on.")


if __name__ == "__main__":
    main(sys.argv[1])
