"""Ties a command's life to ours, on the host or in a container."""

from collections.abc import Sequence

_SCRIPT = """read _ || exit; exec 3<&0
(read _ <&3; kill -KILL 0) >/dev/null 2>&1 & watcher=$!
(exec "$@") </dev/null 3<&-; code=$?; kill $watcher; exit $code"""


def watched(argv: Sequence[str]) -> list[str]:
    """`argv`, to be started as the leader of a process group, with a stdin that the caller holds open.

    It begins when it reads one line. If stdin then closes, as it does even on `kill -9`, the whole group is killed.
    """
    return ["sh", "-c", _SCRIPT, "sh", *argv]
