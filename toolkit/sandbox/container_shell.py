"""Runs scripts in a container through shells that stay attached, since an exec costs fifty times more than a fork."""

import asyncio
import os
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

from toolkit.errors import SandboxError
from toolkit.sandbox.attach import AttachedStream
from toolkit.sandbox.engine import connect, engine_errors

if TYPE_CHECKING:
    import docker

Output = Callable[[bytes], None]

_WHAT = "Cannot run a command in the container"
_MOST_IDLE = 8

# The engine cannot kill an exec, but closes its stdin when we disconnect, even by dying. So `cat` stands before the
# shell and then kills the exec's whole process session, which also has the groups that programs like `timeout` split
# off. The traps are for scripts that end with `kill 0`. With seconds of grace in `$1`, the shell first gets the end of
# its input too, and exits once its script has finished.
_SUPERVISOR = r"""
stop() {
  for each in /proc/[0-9]*; do
    read -r stat <"$each/stat" || continue
    set -- ${stat##*) }
    [ "$4" = $$ ] && [ "$3" != $$ ] && kill -9 "-$3"
  done 2>/dev/null
  kill -9 0
}
trap : HUP INT TERM
{ trap '' HUP INT TERM; cat; [ "$1" = 0 ] || { exec >&-; sleep "$1"; }; stop; } |
  { trap : HUP INT TERM; sh -s $$; stop; }
"""
# `tk_left` tells whether the last script left a process that is in our session or could write to our output.
_PRELUDE = rb"""
trap : HUP INT TERM; exec 3>&2 2>/dev/null; tk_session=$1
tk_note() { set -- /proc/[0-9]*; tk_before=" $* "; }
tk_left() {
  for tk_each in /proc/[0-9]*; do
    case $tk_before in *" $tk_each "*) continue; esac
    read -r tk_stat <"$tk_each/stat" || continue
    set -- ${tk_stat##*) }
    [ "$1" = Z ] && continue
    [ "$4" = "$tk_session" ] || [ "$tk_each/fd/1" -ef /proc/$$/fd/1 ] || [ "$tk_each/fd/2" -ef /proc/$$/fd/3 ] && return
  done
  return 1
}
"""
_NO_BACKGROUND_JOBS = b"tk_note() { :; }; tk_left() { return 1; }\n"
_GRACE_SECONDS = 10
_STAY_FOR_BACKGROUND_JOBS = b"while tk_left; do sleep 2; done; exit\n"
_ENDING = re.compile(rb"(\d{3})([01])")
_ENDING_BYTES = 4


class ContainerShells:
    """As many shells as there are scripts at once. One that is lost, as when the container restarts, is replaced."""

    def __init__(self, container_id: str, *, brief: bool = False) -> None:
        """`brief` is for scripts that start no background job and end soon. When we cancel one or die, it sees the
        end of its stdin, and has some seconds to clear up before it is killed."""
        self._container_id = container_id
        self._brief = brief
        self._thread: ThreadPoolExecutor | None = None
        self._client: docker.DockerClient | None = None
        self._opening: set[asyncio.Task[_Shell]] = set()
        self._all: set[_Shell] = set()
        self._idle: list[_Shell] = []

    async def run(self, script: str, stdin: bytes, on_stdout: Output, on_stderr: Output) -> int:
        """Gives the exit code. Cancellation, or an exception from a callback, kills the script's processes."""
        while True:
            reused = bool(self._idle)
            shell = self._idle.pop() if reused else await self._open()
            job = _Job(shell.stream, stdin, on_stdout, on_stderr)
            try:
                status, left_processes = await shell.run(job, script)
            except BaseException as error:
                shell.stream.close()
                if isinstance(error, SandboxError) and reused and not job.started:
                    continue
                raise
            if left_processes:
                shell.stream.write(_STAY_FOR_BACKGROUND_JOBS)
            else:
                self._release(shell)
            return status

    async def aclose(self) -> None:
        if self._opening:
            await asyncio.wait(self._opening)
        self._idle.clear()
        for shell in list(self._all):
            shell.stream.close()
        if self._thread:
            self._thread.shutdown()
        if self._client:
            self._client.close()
        self._thread = self._client = None

    def _release(self, shell: "_Shell") -> None:
        if len(self._idle) < _MOST_IDLE and shell in self._all:
            self._idle.append(shell)
        else:
            shell.stream.close()

    async def _open(self) -> "_Shell":
        opening = asyncio.create_task(self._attach())
        self._opening.add(opening)
        opening.add_done_callback(self._opening.discard)
        try:
            return await asyncio.shield(opening)
        except asyncio.CancelledError:  # A thread cannot be cancelled, so its shell is kept for the next script.
            opening.add_done_callback(self._keep_unclaimed)
            raise

    def _keep_unclaimed(self, opening: "asyncio.Task[_Shell]") -> None:
        if not opening.cancelled() and not opening.exception():
            self._release(opening.result())

    async def _attach(self) -> "_Shell":
        self._thread = self._thread or ThreadPoolExecutor(1, "container-shell")
        shell = _Shell(await asyncio.get_running_loop().run_in_executor(self._thread, self._exec), self._forget)
        shell.stream.write(_PRELUDE + _NO_BACKGROUND_JOBS * self._brief)
        self._all.add(shell)
        return shell

    def _exec(self) -> Any:
        self._client = self._client or connect()
        with engine_errors(_WHAT):
            command = ["sh", "-c", _SUPERVISOR, "sh", str(_GRACE_SECONDS if self._brief else 0)]
            created = self._client.api.exec_create(self._container_id, command, stdin=True)
            return self._client.api.exec_start(created["Id"], socket=True)

    def _forget(self, shell: "_Shell") -> None:
        self._all.discard(shell)
        if shell in self._idle:
            self._idle.remove(shell)


class _Shell:
    def __init__(self, raw_socket: Any, on_close: Callable[["_Shell"], None]) -> None:
        self._job: _Job | None = None
        self._on_close = on_close
        self._lost = False
        self.stream = AttachedStream(raw_socket, self._stdout, self._stderr, self._closed)

    async def run(self, job: "_Job", script: str) -> tuple[int, bool]:
        self._job = job
        try:
            if self._lost:
                self._closed()
            self.stream.write(job.wrap(script))
            return await job.ended
        finally:
            self._job = None

    def _stdout(self, data: bytes) -> None:
        if self._job:
            self._job.receive(self._job.stdout, data)

    def _stderr(self, data: bytes) -> None:
        if self._job:
            self._job.receive(self._job.stderr, data)

    def _closed(self) -> None:
        self._lost = True
        self._on_close(self)
        if self._job and not self._job.ended.done():
            why = "its shell ended, so the container has stopped, has no `sh`, or killed it"
            self._job.ended.set_exception(SandboxError(_WHAT, why, "Check the container, and try again."))


class _Job:
    """One script. A random mark opens its stdout and closes both outputs; the exit code follows the last one."""

    def __init__(self, stream: AttachedStream, stdin: bytes, on_stdout: Output, on_stderr: Output) -> None:
        self._stream, self._stdin, self._on_stdout = stream, stdin, on_stdout
        self._word = os.urandom(12).hex()
        self._mark = b"\x1e" + self._word.encode()
        self.stdout = MarkedOutput(self._mark, lambda data: None)
        self.stderr = MarkedOutput(self._mark, on_stderr)
        self.started = False
        self.ended: asyncio.Future[tuple[int, bool]] = asyncio.get_running_loop().create_future()

    def wrap(self, script: str) -> bytes:
        mark = rf"\036{self._word}"
        body = f"(exec 2>&3 3>&-; {script}\n)"
        if self._stdin:  # Whatever the script leaves unread must not reach the shell as commands.
            body = f"head -c {len(self._stdin)} | {{ {body}; tk_status=$?; cat >/dev/null; exit $tk_status; }}"
        else:
            body += " </dev/null"
        # The shell reads ahead, so stdin is sent only once the opening mark shows that all of this has been read.
        return os.fsencode(
            f"{{ tk_note; printf '{mark}'; {body}; tk_status=$?; tk_left; "
            f"printf '{mark}%03d%d' $tk_status $?; printf '{mark}' >&3; }}\n"
        )

    def receive(self, output: "MarkedOutput", data: bytes) -> None:
        if self.ended.done():
            return
        try:
            output.feed(data)
            if not self.started and (rest := self.stdout.after) is not None:
                self.started = True
                self.stdout = MarkedOutput(self._mark, self._on_stdout)
                self.stdout.feed(rest)
                if self._stdin:
                    self._stream.write(self._stdin)
        except Exception as error:
            self.ended.set_exception(error)
            return
        if self.stderr.after is not None and len(after := self.stdout.after or b"") >= _ENDING_BYTES:
            if ending := _ENDING.match(after):
                self.ended.set_result((int(ending[1]), ending[2] == b"0"))
            else:
                self.ended.set_exception(SandboxError(_WHAT, "its shell's answer makes no sense"))


class MarkedOutput:
    """Hands on what comes before `mark` as it arrives, holding back only what may be the start of the mark."""

    def __init__(self, mark: bytes, deliver: Output) -> None:
        self._mark, self._deliver = mark, deliver
        self._held = b""
        self.after: bytes | None = None
        """What came with the mark or just after it, once the mark has come."""

    def feed(self, data: bytes) -> None:
        if self.after is not None:
            self.after += data[: max(_ENDING_BYTES - len(self.after), 0)]
            return
        data, found, after = (self._held + data).partition(self._mark)
        self._held = b""
        if found:
            self.after = after
        elif (at := data.rfind(self._mark[:1], -len(self._mark))) >= 0 and self._mark.startswith(data[at:]):
            data, self._held = data[:at], data[at:]
        if data:
            self._deliver(data)
