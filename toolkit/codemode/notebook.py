"""Questions to a worker between Cells: its bindings, and their snapshot. None of them runs guest code."""

from typing import Any

from toolkit.codemode import wire
from toolkit.codemode.connection import Worker
from toolkit.codemode.result import Failure

_PIECE_CHARACTERS = 512 * 1024
# No honest snapshot of a 128 MiB heap is larger.
_MAX_SNAPSHOT_BYTES = 512 * 1024 * 1024


async def list_bindings(worker: Worker) -> list[dict[str, Any]]:
    return _records(await _ask(worker, "bindings"), name=str, kind=str, shape=str, bytes=int)


async def keep_last_value(worker: Worker) -> str:
    """Puts the value of the Cell that has just ended in a binding, and names it: `$__` if the Cell used `$_`."""
    return "$__" if await _ask(worker, "keep") == "$__" else "$_"


async def save(worker: Worker) -> tuple[bytes, list[str], list[dict[str, str]]]:
    """The snapshot, the names that it holds, and the bindings that it leaves out."""
    snapshot = bytearray()
    while len(snapshot) <= _MAX_SNAPSHOT_BYTES:
        match await _ask(worker, "save", first=not snapshot):
            case {"text": str(text), "bindings": bindings}:
                found = _records(bindings, name=str, reason=str)
                snapshot += text.encode(errors="replace")
                kept = [each["name"] for each in found if not each["reason"]]
                return bytes(snapshot), kept, [each for each in found if each["reason"]]
            case {"text": str(text)} if text:
                snapshot += text.encode(errors="replace")
            case _:
                break
    raise wire.ProtocolError("a malformed snapshot")


async def load(worker: Worker, snapshot: bytes) -> None:
    text = snapshot.decode()
    for start in range(0, len(text), _PIECE_CHARACTERS):
        end = start + _PIECE_CHARACTERS
        await _ask(worker, "load", text=text[start:end], last=end >= len(text))


async def _ask(worker: Worker, question: str, **fields: Any) -> Any:
    measure_heap = fields.get("first", False)
    match await worker.ask(wire.QUERY, wire.dump_json({"ask": question, **fields}), measure_heap):
        case {"answer": answer}:
            return answer
        case {"error": str(error)}:
            raise Failure("serialization", f"Cannot {question.replace('bindings', 'list')} the bindings: {error[:500]}")
    raise wire.ProtocolError("a malformed answer")


def _records(found: Any, **types: type) -> list[dict[str, Any]]:
    if not isinstance(found, list) or not all(
        isinstance(each, dict) and {key: type(value) for key, value in each.items()} == types for each in found
    ):
        raise wire.ProtocolError("a malformed list of bindings")
    return found
