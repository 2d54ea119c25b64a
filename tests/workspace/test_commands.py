import asyncio
import fcntl
import subprocess
import sys

import pytest

from tests.support import eventually
from toolkit.errors import ToolError

# The lock shows from outside any container whether the process lives. It leaves its group, as `timeout` does.
HOLD_LOCK = """python3 -c '
import fcntl, os, time
os.setpgid(0, 0) if os.path.isdir("/proc") and not os.path.exists("stay") else None
lock = open("lock", "w"); fcntl.flock(lock, fcntl.LOCK_EX); open("held", "w").close()
while True: print("noise", flush=True); time.sleep(0.01)'"""


def is_free(root):
    with open(root / "lock") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


async def until(condition):
    await asyncio.to_thread(eventually, condition)


async def test_a_commands_outcome_is_data(tools, root):
    assert await tools.bash(command="pwd; printf 'é\\377' >&2; cat; cd /; export X=1; exit 3") == {
        "exitCode": 3,
        "stdout": f"{root}\n",
        "stderr": "é\ufffd",
    }
    assert (await tools.bash(command='printf "$PWD$X"'))["stdout"] == str(root)
    assert (await tools.bash(command="echo 'unclosed"))["exitCode"] == 2
    assert await tools.bash(command="kill -9 $$") == {"exitCode": 137, "stdout": "", "stderr": ""}
    assert (await tools.bash(command="kill 0"))["exitCode"] == 143
    assert (await tools.bash(command="seq 300000"))["stdout"].split() == [str(n + 1) for n in range(300_000)]
    with pytest.raises(ToolError, match="exceeds 8 MiB"):
        await tools.bash(command="yes")


async def test_commands_run_at_once(tools):
    meet = "touch {0}; until [ $(ls | wc -l) -eq 4 ]; do sleep 0.02; done; printf {0}"
    results = await asyncio.gather(*(tools.bash(command=meet.format(n)) for n in range(4)))
    assert [result["stdout"] for result in results] == list("0123")


async def test_output_streams_and_cancellation_kills_every_process(workspace, tools, root):
    output = []
    running = asyncio.create_task(workspace.run(f"{HOLD_LOCK} & wait", output.append, output.append))
    await until(lambda: b"noise" in b"".join(output))
    assert not is_free(root)
    running.cancel()
    await until(lambda: is_free(root))
    assert (await tools.bash(command="echo next"))["stdout"] == "next\n"


async def test_a_timeout_is_an_error(tools):
    with pytest.raises(ToolError, match="more than 50 ms"):
        await tools.bash(command="sleep 1000", timeoutMs=50)


async def test_a_background_job_lives_quietly_until_the_workspace_closes(workspace, tools, root):
    await tools.bash(command=f"touch stay; {HOLD_LOCK} &")
    await until((root / "held").exists)
    assert (await tools.bash(command="sleep 0.1; echo mine"))["stdout"] == "mine\n"
    assert not is_free(root)
    await workspace.aclose()
    await until(lambda: is_free(root))


def test_nothing_outlives_a_killed_engine(container_id, root):
    program = f"""
import asyncio
from toolkit.tools.workspace import *
workspace = ContainerWorkspace({container_id!r}, {str(root)!r}) if {container_id!r} else HostWorkspace({str(root)!r})
asyncio.run(workspace.run({f"{HOLD_LOCK} >/dev/null & wait"!r}, print, print))
"""
    with subprocess.Popen([sys.executable, "-c", program]) as engine:
        try:
            eventually((root / "held").exists)
        finally:
            engine.kill()
    eventually(lambda: is_free(root))
