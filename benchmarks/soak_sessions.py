"""The soak of Sessions, in rounds: a calm one, one beside busy Sessions, and the rest under faults.

After each round every Session has ended, so what the orchestrator then holds can be compared with the round before.
"""

import itertools
import math
import random
import socket
import statistics
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.soak_caller import CELLS, DEATHS, Caller
from benchmarks.soak_engine import Engine
from benchmarks.soak_faults import CONTAINER_KILLS, Faults
from benchmarks.soak_orchestrator import Orchestrator
from benchmarks.soak_site import HANG_SECONDS, Findings, temporary_files
from toolkit.codemode.pool import WARM_WORKERS


@dataclass(frozen=True)
class Plan:
    at_once: int
    rounds: int
    sessions_a_round: int
    cells_a_session: int
    kills_a_round: int
    """Of containers, of upstream servers and of commands, each."""
    most_slowdown: float = 5
    """Of the median Cell, beside the busy Sessions."""
    most_growth_mib: float = 12
    """From the second round to the last."""


FULL = Plan(at_once=32, rounds=5, sessions_a_round=100, cells_a_session=200, kills_a_round=10)
# Too short to time, or to fill the orchestrator's records of ended Sessions.
SHORT = Plan(6, 3, sessions_a_round=6, cells_a_session=100, kills_a_round=2, most_slowdown=math.inf, most_growth_mib=60)

_BUSY_CELLS = ("for (;;) {}", "for (;;) await Promise.all(Array.from({length: 1000}, () => tools.sleep({ms: 0})))")
# Each of the orchestrator's threads may yet open its connection to the engine.
_SPARE_DESCRIPTORS = 8


def soak(plan: Plan, seed: int, home: Path, findings: Findings) -> None:
    socket.setdefaulttimeout(HANG_SECONDS)
    engine = Engine(home)
    if not engine.is_private:
        findings.figures["Faults: engine restarts"] = "left out: an engine of the soak's own needs root and dockerd"
    orchestrator = Orchestrator(home, plan.at_once + len(_BUSY_CELLS), findings)
    with engine.running():
        with orchestrator.running():
            _Rounds(plan, random.Random(seed), orchestrator, engine, findings).run()
        findings.expect_none(engine.containers, "Containers")
        findings.expect_none(engine.volumes, "Volumes")
        findings.expect_none(orchestrator.survivors, "Processes")
        findings.expect_none(partial(temporary_files, home), "Temporary files")


class _Rounds:
    def __init__(
        self, plan: Plan, rng: random.Random, orchestrator: Orchestrator, engine: Engine, findings: Findings
    ) -> None:
        self._plan, self._rng, self._orchestrator, self._engine = plan, rng, orchestrator, engine
        self._findings = findings
        self._faults = Faults(orchestrator, engine, findings, random.Random(rng.random()))
        self._medians: list[float] = []
        self._memory: list[float] = []
        self._descriptors: list[int] = []

    def run(self) -> None:
        plan, findings = self._plan, self._findings
        self._round([])
        self._round_beside_busy_sessions()
        for number in range(plan.rounds - 2):
            faults = [self._faults.kill_container, self._faults.kill_server, self._faults.kill_command]
            faults = faults * plan.kills_a_round + [self._faults.kill_mcp_client] * (plan.kills_a_round // 5 or 1)
            if number == (plan.rounds - 2) // 2 and self._engine.is_private:
                faults.append(self._faults.restart_engine)
            self._rng.shuffle(faults)
            self._round(faults)
        findings.figures |= {
            "Sessions at once": plan.at_once,
            "Median Cell by round, ms": ", ".join(f"{each * 1000:.1f}" for each in self._medians),
            "Orchestrator's RSS after each round, MiB": ", ".join(f"{each:.0f}" for each in self._memory),
            "Its descriptors": ", ".join(map(str, self._descriptors)),
        }
        findings.expect(findings.counts[DEATHS] <= findings.counts[CONTAINER_KILLS], "Sessions died without a cause")
        findings.expect(self._medians[1] <= self._medians[0] * plan.most_slowdown, "Busy Sessions starved the others")
        findings.expect(self._memory[-1] <= self._memory[1] + plan.most_growth_mib, "Memory did not level off")
        # A worker that is still starting or being removed holds several for a moment.
        most = self._descriptors[0] + _SPARE_DESCRIPTORS
        findings.expect_none(lambda: list(range(most, self._orchestrator.descriptors())), "Descriptors")

    def _round_beside_busy_sessions(self) -> None:
        busy = [self._orchestrator.ask("exec", script=each, wait=False)["sessionId"] for each in _BUSY_CELLS]

        def cancel_busy_sessions() -> None:
            for session in busy:
                answer = self._orchestrator.ask("result", session=session)
                self._findings.expect(answer["result"] == "pending", f"A busy Session did not last: {answer}")
                self._orchestrator.ask("cancel", session=session)

        self._round([], cancel_busy_sessions)

    def _round(self, faults: list[Callable[[], None]], afterwards: Callable[[], None] = lambda: None) -> None:
        plan, findings = self._plan, self._findings
        rngs = [random.Random(self._rng.random()) for _ in range(plan.at_once)]
        callers = [Caller(self._orchestrator, self._faults, findings, rng) for rng in rngs]
        findings.at_once(caller.open for caller in callers)
        live = [each for each in self._orchestrator.run("sessions") if each["state"] != "ended"]
        findings.expect(len(live) >= plan.at_once, f"Only {len(live)} Sessions were live at once")
        tickets, dealt, first = itertools.count(len(callers)), threading.Event(), findings.counts[CELLS]

        def call(caller: Caller) -> None:
            while True:
                for _ in range(plan.cells_a_session):
                    caller.run_cell()
                is_last = next(tickets) >= plan.sessions_a_round
                while is_last and not dealt.wait(0.05):  # Every fault is to meet live Sessions.
                    caller.run_cell()
                caller.close()
                if is_last:
                    return

        def deal() -> None:
            gap = plan.sessions_a_round * plan.cells_a_session / (len(faults) + 1)
            for number, fault in enumerate(faults, 1):
                findings.wait_until(lambda due=first + number * gap: findings.counts[CELLS] >= due, "Cells run again")
                fault()
            dealt.set()

        findings.at_once([deal, *(partial(call, caller) for caller in callers)])
        afterwards()
        self._medians.append(statistics.median(each for caller in callers for each in caller.latencies))
        self._measure_at_rest()

    def _measure_at_rest(self) -> None:
        findings = self._findings
        live = [each for each in self._orchestrator.run("sessions") if each["state"] != "ended"]
        findings.expect(not live, f"Sessions outlived their callers: {live}")
        # The warm workers stay, and the one that compiles long Cells.
        findings.expect_none(lambda: self._engine.containers()[WARM_WORKERS + 1 :], "Containers of ended Sessions")
        self._memory.append(self._orchestrator.resident_mib())
        self._descriptors.append(self._orchestrator.descriptors())
        findings.progress(f"Round {len(self._memory)} of {self._plan.rounds}: {findings.counts[CELLS]:,} Cells so far")
