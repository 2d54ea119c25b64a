"""What confines a worker, and what is left when things are killed."""

import asyncio
import gc
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import eventually
from toolkit import CodeMode
from toolkit.errors import SandboxError
from toolkit.sandbox import isolation
from toolkit.sandbox.engine import connect
from toolkit.sandbox.launch import DENO_VERSION
from toolkit.sandbox.reaper import OWNER_LABEL


def container_of(docker_client, notebook):
    return docker_client.containers.get(notebook.codemode.live[notebook.id].worker.sandbox._id)


def processes_with(text):
    listing = subprocess.run(["ps", "-axww", "-o", "stat=,command="], capture_output=True, text=True).stdout
    return [line for line in listing.splitlines() if text in line and not line.startswith("Z")]


async def test_the_container_is_locked_down(start, docker_client, monkeypatch, tmp_path):
    monkeypatch.setenv("HOST_SECRET", "s3cret")
    (tmp_path / "config.json").write_text(json.dumps({"proxies": {"default": {"httpProxy": "http://u:s3cret@p"}}}))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    notebook = await start("docker")
    await notebook.value("1")
    container = container_of(docker_client, notebook)
    host = container.attrs["HostConfig"]
    assert (host["NetworkMode"], host["ReadonlyRootfs"], host["CapDrop"]) == ("none", True, ["ALL"])
    assert (host["SecurityOpt"], host["LogConfig"]["Type"]) == (["no-new-privileges"], "none")
    assert (host["Memory"], host["MemorySwap"], host["NanoCpus"], host["PidsLimit"]) == (2**29, 2**29, 10**9, 128)
    assert "s3cret" not in json.dumps(container.attrs)
    assert [(each["Destination"], each["RW"]) for each in container.attrs["Mounts"]] in ([("/channel", False)], [])
    script = 'while read -r line; do echo "$line"; done </proc/self/status; echo /channel/*; echo >/x'
    seen = container.exec_run(["/bin/sh", "-c", script]).output.decode()
    for expected in [
        "Uid:\t65534",
        "CapBnd:\t0000000000000000",
        "NoNewPrivs:\t1",
        "/channel/*",
        "Read-only file system",
    ]:
        assert expected in seen


async def test_a_killed_container_fails_only_its_session(start, docker_client):
    notebook = await start("docker")
    await notebook.value("1")
    running = asyncio.create_task(notebook.error("await tools.hold()", "runtime"))
    await notebook.tools.started.wait()
    container_of(docker_client, notebook).kill()
    assert "container was killed" in await running
    await notebook.tools.cancelled.wait()
    assert (await notebook.codemode.execute("2")).data == 2


async def test_nothing_is_left_after_the_block(docker_client):
    async with CodeMode(isolation="docker") as codemode:
        await codemode.execute("for (;;);", wait=False)
        await codemode.execute("1")
        reaper = codemode.pool._provider._reaper
    assert docker_client.containers.list(all=True, filters={"label": f"{OWNER_LABEL}={reaper.owner}"}) == []
    assert processes_with(reaper.owner) == []


SPINNING_HOST = """
import asyncio, os, signal, sys
from toolkit import CodeMode

async def main():
    async def spinning():
        reaper = codemode.pool._provider._reaper
        if sys.argv[2] == "reaper too":
            reaper._process.kill()
        print(reaper.owner, flush=True)

    async with CodeMode([spinning], isolation=sys.argv[1]) as codemode:
        await codemode.execute("1")
        while sys.argv[2] == "reaper too" and not codemode.pool.is_full:
            await asyncio.sleep(0.05)
        await codemode.execute("await tools.spinning(); for (;;);", session_id=next(iter(codemode.live)))

asyncio.run(main())
"""


@pytest.mark.parametrize("also", ["host alone", "reaper too"])
def test_kill_9_of_the_host_leaves_no_worker_even_a_spinning_one(request, kind, also):
    client = None if kind == "process" else request.getfixturevalue("docker_client")
    command = [sys.executable, "-c", SPINNING_HOST, "docker" if client else "process", also]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as host:
        owner = host.stdout.readline().strip()

        def left():
            labelled = {"label": f"{OWNER_LABEL}={owner}"}
            return client.api.containers(all=True, filters=labelled) if client else processes_with(owner)

        assert owner and left()
        os.kill(host.pid, signal.SIGKILL)
    eventually(lambda: not left(), seconds=60)


async def test_an_engine_that_fails_is_an_error_never_a_downgrade(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")
    async with CodeMode() as codemode:
        error = (await codemode.execute("1")).error
    assert error.code == "runtime"
    assert "Cannot reach the Docker engine" in error.message


async def test_auto_falls_back_only_where_no_engine_was_ever_seen(monkeypatch, tmp_path):
    for variable in ["DOCKER_HOST", "DOCKER_CONTEXT"]:
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr("toolkit.sandbox.engine._USUAL_SOCKETS", (str(tmp_path / "docker.sock"),))
    said = []
    async with CodeMode(notify=said.append) as codemode:
        assert (await codemode.execute("1")).data == 1
    assert said == [isolation.FALLBACK_NOTICE]
    for sign in [tmp_path / "docker.sock", Path(os.environ["XDG_STATE_HOME"], "toolkit", "engine-used")]:
        sign.touch()
        assert CodeMode().isolation == "docker"
        sign.unlink()


async def test_an_engine_that_cannot_see_our_folders_gets_the_attach_channel(start, monkeypatch):
    import docker.types

    def elsewhere(target, source, **options):
        return docker.types.Mount(target, f"/not-on-the-engine{source}", **options)

    monkeypatch.setattr("toolkit.sandbox.container.Mount", elsewhere)
    notebook = await start("docker")
    assert await notebook.value("1") == 1
    assert (await notebook.codemode.live[notebook.id].worker.sandbox.limits())["channel"] == "attach stream"


# Workers that misbehave, as one would that had been taken over. `send` writes a frame, and runs on the first Cell.
WORKER = """
const input = Deno.openSync(Deno.args[0] + "/in"), output = Deno.openSync(Deno.args[0] + "/out", {write: true});
function send(kind, text, length = text.length) {
  const frame = new Uint8Array(9 + text.length);
  new DataView(frame.buffer).setUint32(0, length, true);
  frame[4] = kind;
  frame.set(new TextEncoder().encode(text), 9);
  for (let sent = 0; sent < frame.length;) sent += output.writeSync(frame.subarray(sent));
}
send(1, JSON.stringify({protocol: 1, deno: "%s", granted: []}));
for (const bytes = new Uint8Array(65536);;) {
  const text = new TextDecoder().decode(bytes.subarray(0, input.readSync(bytes)));
  if (text.includes("let a: number")) send(2, "{}");
  else if (text.includes("warmUp")) send(5, "");
  else if (text.includes("__cell")) { %s }
}
"""
MISDEEDS = {
    "send(5, '', 2 ** 31)": "a frame of 2147483648 bytes",
    "send(99, '')": "unexpected frame",
    "send(5, '{')": "invalid JSON",
    "send(5, '[NaN]')": "invalid JSON",
    "send(5, '['.repeat(1e5) + ']'.repeat(1e5))": "invalid JSON",
    'send(6, \'{"code": "timeout", "message": "", "line": 1, "column": 1}\')': "malformed failure",
    "send(3, '[[1, 2, 3]]')": "malformed call",
    "send(3, JSON.stringify(Array(5000).fill([1, 'hold', {}])))": "too many calls",
    "for (;;) send(3, JSON.stringify([[1, 'echo', {a: 'x'.repeat(4e6)}], [3, 'hold', {}]]))": "too many calls",
    "send(3, '[[1, \"hold\", {}]]'); send(5, '1')": "unexpected frame",
    "for (;;) send(4, '\"x\"')": "too much console",
}


@pytest.mark.parametrize("misdeed", MISDEEDS)
async def test_the_host_trusts_nothing_that_a_worker_sends(start, monkeypatch, tmp_path, misdeed):
    (tmp_path / "main.ts").write_text(WORKER % (DENO_VERSION, misdeed))
    monkeypatch.setattr("toolkit.codemode.engine.WORKER", tmp_path)
    assert MISDEEDS[misdeed] in await (await start()).error("1", "runtime", timeout_ms=60_000)


async def test_another_deno_is_refused(start, monkeypatch, tmp_path):
    (tmp_path / "main.ts").write_text(WORKER % ("2.9.4", ""))
    monkeypatch.setattr("toolkit.codemode.engine.WORKER", tmp_path)
    assert "2.9.4" in await (await start()).error("1", "runtime")


async def test_the_outer_realm_has_no_permission_left(start, monkeypatch, tmp_path):
    """Even code that escaped the guest realm could do nothing. This worker runs its Cells outside it."""
    import shutil

    from toolkit.codemode.engine import WORKER as real

    worker = Path(shutil.copytree(real, tmp_path / "worker"))
    attempts = """[() => Deno.readTextFileSync(import.meta.filename), () => Deno.writeTextFileSync("x", ""),
      () => Deno.openSync(Deno.args[0] + "/in"), () => Deno.env.get("HOME"), () => Deno.hostname(),
      () => Deno.listen({hostname: "127.0.0.1", port: 0}), () => new Deno.Command("/bin/sh").outputSync(),
      () => Deno.dlopen("x", {})].map((attempt) => { try { attempt() } catch (error) { return error.name } })"""
    main = worker / "main.ts"
    main.write_text(
        main.read_text().replace("channel.send(kind, text)", f"channel.send(5, JSON.stringify({attempts}))")
    )
    monkeypatch.setattr("toolkit.codemode.engine.WORKER", worker)
    assert await (await start()).value("1") == ["NotCapable"] * 8


def test_failed_connections_hold_no_descriptor(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")
    gc.collect()
    before, errors = len(os.listdir("/dev/fd")), []
    for _ in range(20):
        with pytest.raises(SandboxError) as caught:
            connect()
        errors.append(caught.value)
    assert len(os.listdir("/dev/fd")) < before + 10
