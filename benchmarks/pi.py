"""CodeMode inside real Pi: Cells against Pi's built-in `codemode` tool, and what the extension adds to Pi's start.

Needs Pi on PATH (scripts/test-tools). The model is a script on loopback.
"""

import argparse
import itertools
import statistics
import tempfile
import time
from pathlib import Path

from tests.pi.driver import Pi, cell
from tests.pi.scripted_model import ScriptedModel, call, say, text_of

_SPEED_TARGET = 2
_START_TARGET = 0.10
_READ = "tools.read({path: `${folder}/${i}.txt`})"
_IN_TURN = f"let n = 0; for (let i = 0; i < count; i++) n += text(await {_READ}).length; return n"
_AT_ONCE = f"return (await Promise.all(Array.from({{length: count}}, (_, i) => {_READ}))).map(text).join('').length"
_ORDERS = {"in turn": _IN_TURN, "at once": _AT_ONCE}
_COUNTS = (50, 500)
_LINES = {"small": 10, "large": 1000}
_LINE = "a line of a source file, 40 bytes long.\n"
# The same calls with no sandbox at all: what Pi's validation, hooks, events and `read` itself cost either side.
_FLOOR = """export default (pi) => pi.registerTool({
  name: "floor", label: "floor", description: "floor", parameters: {type: "object"},
  async execute(_id, {code}, _signal, _update, ctx) {
    const tools = {read: async (input) => (await ctx.executeTool("read", input)).result};
    const run = new (async () => {}).constructor("tools", code);
    return {content: [{type: "text", text: `${await run(tools)}`}]};
  },
});"""
_MANY_TOOLS = """export default (pi) => {
  for (let n = 0; n < COUNT; n++) pi.registerTool({
    name: `many_t${n}`, label: `t${n}`, description: `Gets thing ${n}`,
    parameters: {type: "object", properties: {id: {type: "integer", description: "Which one"}}},
    execute: async () => ({content: [{type: "text", text: `t${n}`}]}),
  });
};"""


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="pi", description=__doc__)
    parser.add_argument("--isolation", choices=["docker", "process"], default="docker")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--only", choices=["cells", "tools", "start"])
    args = parser.parse_args(argv)
    with tempfile.TemporaryDirectory() as folder, ScriptedModel() as model, Pi(model, Path(folder)) as pi:
        pi.env["TOOLKIT_ISOLATION"] = args.isolation
        for name, part in {"cells": _cells, "tools": _among_many_tools, "start": _starts}.items():
            if args.only in (None, name):
                part(pi, args.rounds)
                print()


def _cells(pi: Pi, rounds: int) -> None:
    for size, lines in _LINES.items():
        (pi.project / size).mkdir()
        for number in range(max(_COUNTS)):
            (pi.project / size / f"{number}.txt").write_text(_LINE * lines)
    (floor := pi.agent / "floor.ts").write_text(_FLOOR)
    pi.start("--no-session", "--tools", "+codemode", "-e", floor)
    print("| `read` calls (ms) | No sandbox | Pi's codemode | New Session | Ratio | Next Cell | Ratio | 2x holds |")
    print("|---|---|---|---|---|---|---|---|")
    for count, size, order in itertools.product(_COUNTS, _LINES, _ORDERS):
        each = _LINES[size] * len(_LINE)
        script = f"const count = {count}, folder = '{size}'; {_ORDERS[order]}"
        # A longer Cell varies less, and needs fewer rounds.
        repeats = rounds if count == min(_COUNTS) else min(rounds, max(3, rounds // 3))
        bare, peer, new, following = _compare(pi, script, str(count * each), repeats)
        holds = "yes" if peer / max(new, following) >= _SPEED_TARGET else "no"
        figures = f"{peer:.0f} | {new:.0f} | {peer / new:.1f}x | {following:.0f} | {peer / following:.1f}x"
        print(f"| {count} of {each:,} B, {order} | {bare:.0f} | {figures} | {holds} |", flush=True)
    pi.stop()


def with_many_tools(pi: Pi, count: int, **settings: object) -> list[object]:
    """Pi's arguments for an extension with that many tools, none of which the model sees."""
    (extension := pi.agent / "many.ts").write_text(_MANY_TOOLS.replace("COUNT", str(count)))
    pi.configure(tools=[{"pattern": "many_*", "exposure": "codemode-only"}], **settings)
    return ["-e", extension]


def _among_many_tools(pi: Pi, rounds: int) -> None:
    (pi.project / "few.txt").write_text(_LINE)
    (floor := pi.agent / "floor.ts").write_text(_FLOOR)
    script = "return (await Promise.all(Array.from({length: 500}, () => tools.read({path: 'few.txt'})))).length"
    print("| 500 `read` calls at once (ms) | No sandbox | CodeMode |\n|---|---|---|")
    for count in (50, 500, 5000):
        pi.start("--no-session", "-e", floor, *with_many_tools(pi, count))
        bare, ours = _medians(pi, [call("floor", code=script), cell(script)], "500", 5)
        print(f"| Among {count:,} tools | {bare:.0f} | {ours:.0f} |", flush=True)
        pi.stop()
    pi.configure()


def _compare(pi: Pi, script: str, expected: str, rounds: int) -> list[float]:
    """The medians with no sandbox, in Pi's codemode, in a new Session and in a continued one."""
    theirs, ours = f"const text = r => r; {script}", f"const text = r => r.content[0].text; {script}"
    session = pi.answer(cell("0"))["sessionId"]
    steps = [call("floor", code=ours), call("codemode", code=theirs), cell(ours), cell(ours, sessionId=session)]
    medians = _medians(pi, steps, expected, rounds)
    pi.ask("new_session")
    return medians


def _medians(pi: Pi, steps: list[dict[str, object]], expected: str, rounds: int) -> list[float]:
    """Of each step, interleaved, after a round that warms up."""
    times = [[_time(pi, step, expected) for step in steps] for _ in range(rounds + 1)][1:]
    return [statistics.median(each) for each in zip(*times, strict=True)]


def _time(pi: Pi, step: dict[str, object], expected: str) -> float:
    time.sleep(0.5)  # A model takes longer than this to write a Cell. Both sides refill their pools meanwhile.
    pi.events.clear()
    [result] = pi.play(step)
    if expected not in text_of(result):
        raise SystemExit(f"Wrong result: {text_of(result)[:500]}")
    return last_call_ms(pi)


def last_call_ms(pi: Pi) -> float:
    """Pi's own measure of the model's latest tool call."""
    return float([event for event in pi.events if event["type"] == "tool_execution_end"][-1]["durationMs"])


def _starts(pi: Pi, rounds: int) -> None:
    entry, aside = pi.agent / "extensions/toolkit-codemode", pi.agent / "aside"
    plans = pi.agent / "cache/toolkit-codemode-plans.json"
    samples: dict[str, list[tuple[float, float]]] = {"without": [], "first": [], "usual": []}
    for _ in range(rounds):
        entry.rename(aside)
        samples["without"].append(_start(pi))
        aside.rename(entry)
        plans.unlink(missing_ok=True)
        samples["first"].append(_start(pi))
        samples["usual"].append(_start(pi))
    print("| Pi's start (ms) | Without | With | Added | Under 10% | With, after tools or settings changed | Added |")
    print("|---|---|---|---|---|---|---|")
    for index, moment in enumerate(["Until it takes a prompt", "Until the model is asked"]):
        without, first, usual = (statistics.median(each[index] for each in times) for times in samples.values())
        added = usual / without - 1
        holds = "yes" if added < _START_TARGET else "no"
        print(f"| {moment} | {without:.0f} | {usual:.0f} | {added:.0%} | {holds} ", end="")
        print(f"| {first:.0f} | {first / without - 1:.0%} |")


def _start(pi: Pi) -> tuple[float, float]:
    asked = []

    def note(request: object) -> object:
        asked.append(time.perf_counter())
        return say("done")

    time.sleep(1.5)  # The last run's containers are still being removed.
    began = time.perf_counter()
    pi.start("--no-session").ask("get_state")
    ready = time.perf_counter()
    pi.play(note)
    pi.stop()
    return (ready - began) * 1000, (asked[0] - began) * 1000
