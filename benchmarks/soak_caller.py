"""One of the soak's callers. Each Cell gives back its Session's secret, its own number and what its tools said."""

import random
import time
from typing import Any

from benchmarks.soak_faults import Faults
from benchmarks.soak_orchestrator import Orchestrator
from benchmarks.soak_site import Findings, Violation

CELLS = "Cells answered correctly"
DEATHS = "Sessions lost to a killed container"
_KINDS = {"plain": 800, "calls": 60, "upstream": 50, "throws": 30, "long": 20, "large": 10, "polled": 20, "command": 2}
_ENDINGS = {"cancel": 6, "cancel in mid-Cell": 2, "timeout": 2}


class _Died(Exception):
    pass


class Caller:
    def __init__(self, orchestrator: Orchestrator, faults: Faults, findings: Findings, rng: random.Random) -> None:
        self.latencies: list[float] = []
        self._orchestrator, self._faults, self._findings, self._rng = orchestrator, faults, findings, rng
        self._id = self._secret = ""
        self._created, self._number = 0.0, 0

    def open(self) -> None:
        """Makes sure that it has a Session. Each is named, or it could be reclaimed before its second Cell."""
        while not self._id:
            self._findings.check_time()
            self._secret, self._created, self._number = f"{self._rng.getrandbits(64):x}", time.monotonic(), 0
            script = f"const secret = '{self._secret}'; let number = 0; secret"
            answer = self._orchestrator.ask("exec", script=script, name=self._secret)
            self._id = answer["sessionId"]
            try:
                self._expect(answer, self._secret)
                self._findings.count("Sessions created and ended")
            except _Died:
                time.sleep(0.2)

    def run_cell(self) -> None:
        """Returns when one more Cell has been answered correctly, in a new Session if this one has died."""
        while True:
            self._findings.check_time()
            self.open()
            try:
                self._cell(*self._rng.choices(list(_KINDS), list(_KINDS.values())))
                return self._findings.count(CELLS)
            except _Died:
                continue

    def close(self) -> None:
        [ending] = self._rng.choices(list(_ENDINGS), list(_ENDINGS.values()))
        try:
            if ending == "timeout":
                answer = self._exec("for (;;) {}", timeoutMs=20)
            else:
                if ending == "cancel in mid-Cell":
                    self._exec("await tools.sleep({ms: 600000})", wait=False)
                self._orchestrator.ask("cancel", session=self._id)
                answer = self._orchestrator.ask("result", session=self._id)
            self._expect_failure(answer, "timeout" if ending == "timeout" else "cancellation", "")
        except _Died:
            pass
        self._id = ""

    def _cell(self, kind: str) -> None:
        self._number += 1
        mark, began = f"{self._secret}/{self._number}", time.monotonic()
        start = "const mark = `${secret}/${++number}`;"
        if kind == "plain":
            self._expect(self._exec(f"{start} mark"), mark)
            self.latencies.append(time.monotonic() - began)
        elif kind == "calls":
            calls = "await Promise.all([2, 0, 1].map(ms => tools.sleep({ms}).then(() => mark + ms)))"
            self._expect(self._exec(start + calls), [f"{mark}{ms}" for ms in (2, 0, 1)])
        elif kind == "upstream":
            server = self._rng.choice(sorted(self._orchestrator.servers))
            call = f"async n => (await tools.{server}_echo({{message: mark + n}})).content[0].text"
            answer = self._exec(f"{start} await Promise.all([0, 1].map({call}))")
            if "error" in answer and self._faults.excuses_call(server, began):
                self._expect_failure(answer, "script", f"MCP server '{server}'")
                self._findings.count("Calls lost to a killed server")
            else:
                self._expect(answer, [f"Echo: {mark}{n}" for n in (0, 1)])
        elif kind == "throws":
            self._expect_failure(self._exec(f"{start} throw new Error(mark)"), "script", mark)
        elif kind == "long":  # All Sessions share the worker that compiles long Cells.
            self._expect(self._exec(f"{start} /* {'.' * 2000} */ [mark, '{mark}' as string]"), [mark, mark])
        elif kind == "large":
            self._expect(self._exec(f"{start} mark.repeat(15000)"), mark * 15000)
        elif kind == "command":
            self._expect(self._orchestrator.run("exec", "--session", self._id, f"{start} mark"), mark)
        else:
            answers = [self._exec(f"{start} await tools.sleep({{ms: 5}}); mark", wait=False)]

            def is_done() -> bool:
                if answers[-1]["result"] == "pending":
                    answers.append(self._orchestrator.ask("result", session=self._id))
                return answers[-1]["result"] != "pending"

            self._findings.wait_until(is_done, "a polled Cell has ended")
            self._expect(answers[-1], mark)

    def _exec(self, script: str, **fields: Any) -> dict[str, Any]:
        return self._orchestrator.ask("exec", script=script, session=self._id, **fields)

    def _expect(self, answer: dict[str, Any], data: object) -> None:
        if answer != {"result": "success", "sessionId": self._id, "data": data}:
            self._explain(answer, str(data))

    def _expect_failure(self, answer: dict[str, Any], code: str, text: str) -> None:
        error = answer.get("error", {})
        if (answer["sessionId"], error.get("code")) != (self._id, code) or text not in error["message"]:
            self._explain(answer, f"a failure ({code}) with {text!r}")

    def _explain(self, answer: dict[str, Any], wanted: str) -> None:
        """The one other answer allowed is that the Session died. Deaths are later set against the kills."""
        if (answer["sessionId"], answer.get("error", {}).get("code")) != (self._id, "runtime"):
            raise Violation(f"Session {self._id} should have given {wanted[:200]}, not {str(answer)[:600]}")
        if self._faults.excuses_session(self._created):
            self._findings.count("Sessions lost or refused while the engine was down")
            # If only the compiler of long Cells could not start, the Session itself may still be alive.
            self._orchestrator.ask("cancel", session=self._id)
        else:
            self._findings.count(DEATHS)
            self._findings.progress(answer["error"]["message"])
        self._id = ""
        raise _Died
