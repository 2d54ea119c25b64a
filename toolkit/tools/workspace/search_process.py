"""The process that answers a `SearchPool`, over the socket that is its stdin."""

import contextlib
import gc
import marshal
import os
import signal
import socket
import sys
import warnings
from typing import Any

from toolkit.errors import ToolError
from toolkit.tools.workspace.container_files import ContainerTree
from toolkit.tools.workspace.grep import grep
from toolkit.tools.workspace.host_tree import HostTree
from toolkit.tools.workspace.paths import printable
from toolkit.tools.workspace.search_pool import HEADER_BYTES, frame
from toolkit.tools.workspace.walk import Tree, walk


def serve() -> None:
    warnings.simplefilter("ignore")  # `re` warns about patterns, on the engine's stderr.
    gc.set_threshold(100_000)
    channel = socket.socket(fileno=0)
    incoming = channel.makefile("rb")

    def receive() -> Any:
        return marshal.loads(incoming.read(int.from_bytes(incoming.read(HEADER_BYTES))))

    def collect(script: str, stdins: list[bytes]) -> bytes:
        channel.sendall(frame(("collect", (script, stdins))))
        return bytes(receive())

    # Matching is interrupted by signals, so this works in the middle of an endless match too.
    signal.signal(signal.SIGALRM, _end_if_orphaned)
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            root, job, query = receive()
            signal.setitimer(signal.ITIMER_REAL, 1, 1)
            try:
                reply: Any = "done", _answer(HostTree(root) if root else ContainerTree(collect), job, **query)
            except ToolError as error:
                reply = "error", error.args
            except OSError as error:
                reply = "error", ("The search failed", str(error))
            signal.setitimer(signal.ITIMER_REAL, 0)
            channel.sendall(frame(reply))


def _answer(tree: Tree, job: str, start: str, is_file: bool, secrets: bool, glob: str, **query: Any) -> dict[str, Any]:
    skipped: list[str] = []
    paths = walk(tree, start, is_file, glob, skipped, secrets=secrets, symlinks=job == "find")
    result: dict[str, Any]
    if job == "find":
        result = {"paths": [path if path.isascii() else printable(path) for path in paths]}
    else:
        result = {"matches": grep(tree, paths, skipped, **query)}
    if skipped:
        result["skipped"] = sorted({printable(path) or "." for path in skipped})
    return result


def _end_if_orphaned(*_: object) -> None:
    if os.getppid() != int(sys.argv[1]):
        os.killpg(0, signal.SIGKILL)
