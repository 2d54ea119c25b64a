"""The nine Cell workloads, interleaved with Pi's codemode library and Monty. Needs Docker, Node and npm."""

import argparse
import asyncio
import contextlib
import os
import subprocess
import time
from collections import defaultdict
from statistics import median

import docker.utils.socket

from benchmarks import runtimes
from benchmarks.workloads import CHAIN_FLOOR_MS, Tools, Workload, payload_scale, workloads
from toolkit.codemode.engine import WORKER
from toolkit.sandbox.engine import connect
from toolkit.sandbox.launch import deno_path
from toolkit.sandbox.session_image import ensure_image


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="bench cells", description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--scale", type=float, default=1, help="multiplies calls, bytes, records and updates")
    parser.add_argument("--only", default="", help="run the workloads whose title holds this text")
    args = parser.parse_args(argv)
    runtimes.install_peers()
    asyncio.run(_compare([each for each in workloads(args.scale) if args.only in each.title], args.rounds, args.scale))


async def _compare(chosen: list[Workload], rounds: int, scale: float) -> None:
    tools = Tools(scale)
    async with contextlib.AsyncExitStack() as stack:
        contenders = {
            "Container": await stack.enter_async_context(runtimes.toolkit(tools, "docker")),
            "Attach": await stack.enter_async_context(runtimes.toolkit(tools, "docker", "attach")),
            "Subprocess": await stack.enter_async_context(runtimes.toolkit(tools, "process")),
            "Pi": await stack.enter_async_context(runtimes.pi(payload_scale(scale))),
            "Monty": await stack.enter_async_context(runtimes.monty(tools)),
        }
        print(f"| Work (ms) | {' | '.join(contenders)} | Container is | Target | Holds |")
        print("|---" * (len(contenders) + 4) + "|")
        for workload in chosen:
            samples = defaultdict(list)
            for _ in range(rounds):
                for name, run in contenders.items():
                    samples[name].append(median([await _checked(run, workload, name) for _ in range(workload.repeats)]))
            print(_row(workload, {name: median(each) for name, each in samples.items()}), flush=True)
    print(f"\nThe variable's floor: a bare Deno updates a global 10,000,000 times in {_global_floor():.0f} ms.")
    print(f"The attach stream's floor: a shell in a container echoes 1,000 lines in {_attach_floor():.0f} ms.")


def _global_floor() -> float:
    program = """globalThis.count = 0;
        const run = () => { const start = performance.now(); for (let i = 0; i < 1e7; i++) count += i;
            return performance.now() - start };
        console.log(Array.from({length: 9}, run).join(" "))"""
    return median(map(float, subprocess.check_output([deno_path(), "eval", "--ext=js", program]).split()))


def _attach_floor() -> float:
    api = connect().api
    image = ensure_image(api, api.info(), WORKER, print)
    echo = ["/bin/sh", "-c", 'while read -r line; do echo "$line"; done']
    host = api.create_host_config(network_mode="none", log_config={"type": "none"})
    container = api.create_container(image, entrypoint=echo, stdin_open=True, host_config=host)
    try:
        stream = api.attach_socket(container, params={"stdin": 1, "stdout": 1, "stream": 1})
        api.start(container)

        def thousand() -> float:
            start = time.perf_counter()
            for _ in range(1000):
                os.write(stream.fileno(), b"\n")
                docker.utils.socket.read_exactly(stream, 9)
            return (time.perf_counter() - start) * 1000

        return median(thousand() for _ in range(9))
    finally:
        api.remove_container(container, force=True)


async def _checked(run: runtimes.Run, workload: Workload, name: str) -> float:
    elapsed, value = await run(workload)
    if value != workload.expected:
        raise SystemExit(f"{name} got {workload.title!r} wrong: {str(value)[:300]}")
    return elapsed


def _row(workload: Workload, ms: dict[str, float]) -> str:
    peer = min("Pi", "Monty", key=ms.__getitem__) if workload.against == "faster" else workload.against
    ratio = {**ms, "floor": CHAIN_FLOOR_MS}[peer] / ms["Container"]
    if peer == "floor":
        standing, target = f"{1 / ratio - 1:.0%} over the floor", f"{1 / workload.times_faster - 1:.0%}"
    else:
        standing, target = f"{ratio:.1f}x {peer}", f"{workload.times_faster:g}x"
    times = [f"{each:.2f}" if each < 10 else f"{each:.0f}" for each in ms.values()]
    holds = "yes" if ratio >= workload.times_faster else "NO"
    return f"| {' | '.join([workload.title, *times, standing, target, holds])} |"
