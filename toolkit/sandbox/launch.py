"""The command that starts a worker, in a container and in a subprocess alike, and what its last words mean."""

import re
import signal

from toolkit.errors import SandboxError

DENO_VERSION = "2.9.5"
HEAP_MIB = 128
STACK_KIB = 1024
CONTAINER_MEMORY_MIB = 512
# Deno reserves about 500 MiB of this before it uses any.
PROCESS_DATA_MIB = 1024

# Deno finds no cache there, and cannot make one.
ENVIRONMENT = {"DENO_DIR": "/dev/null/deno", "DENO_NO_UPDATE_CHECK": "1", "NO_COLOR": "1"}

_OFFLINE = ["--no-prompt", "--no-config", "--no-lock", "--no-remote", "--no-npm", "--no-code-cache", "--quiet"]
_FLAGS = [
    *_OFFLINE,
    *("--deny-net", "--deny-env", "--deny-sys", "--deny-run", "--deny-ffi", "--deny-import"),
    f"--v8-flags=--max-old-space-size={HEAP_MIB},--max-semi-space-size=4,--stack-size={STACK_KIB},"
    "--disallow-code-generation-from-strings,--no-compilation-cache,--expose-gc-as=__gc",
]
# The lifeline: the host holds the other end of stdin and never writes. However the host dies, the read returns, and a
# shell that shares nothing with Deno kills it, even if it spins.
_WATCH_STDIN = "exec 3<&0; { read -r _ <&3; kill -s KILL 0; } &"
LIFELINE_COMMAND = ["/bin/sh", "-c", "read -r _; kill -s KILL -- -1"]
"""The same for a container whose stdin is its channel, to be run beside the worker."""

_KEPT_STDERR_BYTES = 4096


def worker_command(deno: str, worker: str, channel: str | None, *, limit_data: bool, scratch: str = "") -> list[str]:
    """`channel` is the folder of the FIFOs. Without it, the worker uses its standard streams.

    With a `scratch` folder the worker is the type checker, which runs no Cell but must start `deno check`.
    """
    steps = ["ulimit -c 0; ulimit -s 8192 2>/dev/null;"]
    if limit_data:
        steps.append(f"ulimit -d {PROCESS_DATA_MIB * 1024} 2>/dev/null;")
    if channel:
        steps.append(_WATCH_STDIN)
    steps.append('"$@"; echo "exit status $?" >&2; kill -s KILL 0')
    run = ["/bin/sh", "-c", " ".join(steps), "sh", deno, "run"]
    if scratch:
        folders = [scratch, channel] if channel else [scratch]
        paths = ",".join(each.replace(",", ",,") for each in folders)
        grants = ["--allow-run", f"--allow-read={paths}", f"--allow-write={paths}", "--deny-net", "--deny-import"]
        return [*run, *_OFFLINE, *grants, f"{worker}/check.ts", *folders]
    command = [*run, *_FLAGS]
    if not channel:
        return [*command, "--deny-read", "--deny-write", f"{worker}/main.ts"]
    # Deno splits these lists at commas, unless they are doubled.
    listed = channel.replace(",", ",,")
    return [*command, f"--allow-read={listed}/in", f"--allow-write={listed}/out", f"{worker}/main.ts", channel]


class LastWords:
    """The bounded stderr of a worker."""

    def __init__(self) -> None:
        self._first = b""
        self._last = b""

    def add(self, data: bytes) -> None:
        self._first += data[: _KEPT_STDERR_BYTES - len(self._first)]
        self._last = (self._last + data)[-_KEPT_STDERR_BYTES:]

    def cause(self) -> str | None:
        """Why Deno ended, or `None` if the shell around it did not live to say."""
        text = self._first.decode(errors="replace")
        if "JavaScript out of memory" in text or "JavaScript heap out of memory" in text:
            return f"it ran out of memory (the JavaScript heap holds {HEAP_MIB} MiB)"
        if "out of memory" in text or "memory allocation of" in text:
            return "it ran out of memory"
        found = re.search(rb"exit status (\d+)\n$", self._last)
        if not found:
            return None
        status = int(found[1])
        if status == 128 + signal.SIGKILL:
            return "Deno was killed, most likely because it ran out of memory"
        said = next((line.strip() for line in text.splitlines() if re.search(r"\w", line)), "")
        return f"Deno exited with status {status}" + ("" if said.startswith("exit status") else f" ({said[:300]})")


def deno_path() -> str:
    """The binary of the pinned `deno` package."""
    import deno

    try:
        return str(deno.find_deno_bin())
    except FileNotFoundError as error:
        raise SandboxError("Cannot find Deno", "the `deno` package has no binary", "Reinstall the toolkit.") from error
