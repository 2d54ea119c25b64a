"""Takes a Cell from its TypeScript to the code that a worker runs, and a position in that code back to the source."""

import asyncio
import re
from dataclasses import dataclass
from typing import Any

from tree_sitter import Node

from toolkit.codemode import hints, positions, syntax, wire
from toolkit.codemode.connection import Worker
from toolkit.codemode.pool import Pool
from toolkit.codemode.result import Failure, shut_down
from toolkit.codemode.rewrite import Refused, Rewritten, rewrite

MAX_CELL_BYTES = 1024 * 1024
# Deno's compiler aborts the process on deep nesting, of brackets, arrows or anything else. The shortest Cell known to
# do so has over 2,000 bytes. Longer ones than this are therefore compiled in a worker that holds no Session.
_HARMLESS_BYTES = 1500
_COMPILE_SECONDS = 20
_INLINE_REWRITE_BYTES = 16 * 1024
_FENCE = re.compile(r"[\s\ufeff]*(`{3,}|~{3,})[ \t]*(?:typescript|javascript|tsx?|jsx?)?[ \t]*\r?\n", re.IGNORECASE)


@dataclass(slots=True)
class Compiled:
    javascript: bytes
    mappings: str | None
    """`None` when `javascript` has the source's own positions."""
    rewritten: Rewritten

    def place(self, line: int, column: int) -> str:
        """ " at cell:4:3" for a position in the rewritten code, or nothing if it is unknown."""
        if line < 1 or column < 1:
            return ""
        body = self.rewritten.code.partition(b"\n")[2]
        offset = self.rewritten.source_offset(positions.offset_at(body, line, column))
        return _place(self.javascript, self.mappings, offset)


def source_bytes(script: str) -> bytes:
    """The Cell without a Markdown fence around it, at the same lines. Refuses one that is too large."""
    # Half a surrogate pair becomes an escape, which means the same in the strings where it can stand.
    if (
        len(script) > MAX_CELL_BYTES
        or len(source := _unfenced(script).encode(errors="backslashreplace")) > MAX_CELL_BYTES
    ):
        raise Failure("script", "The Cell is over the limit of 1 MiB. Split it, or read its data through a tool")
    return source


def needs_spare(source: bytes) -> bool:
    """Whether the Cell is compiled in the worker that all Sessions share, which has its own time limit."""
    return len(source) > _HARMLESS_BYTES


class Compiler:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._spare: Worker | None = None
        self._turn = asyncio.Lock()

    async def compile(self, source: bytes, worker: Worker, *, thorough: bool = False) -> Compiled:
        """`thorough` has Deno reprint the code, which gives syntax errors a position and makes semicolons explicit."""
        # TypeScript that is also valid JavaScript means something else only with type arguments, as in `f<T>(x)`.
        if not thorough and len(source) <= _HARMLESS_BYTES and not (b"<" in source and b">" in source):
            program = syntax.parse(source)
            if not syntax.is_misread(source, program):
                return _rewritten(source, None, program)
        javascript, mappings = await self._strip(source, worker, thorough)

        def finish() -> Compiled | None:
            program = syntax.parse_valid(javascript)
            if mappings is None and syntax.is_misread(javascript, program):
                return None
            return _rewritten(javascript, mappings, program)

        compiled = await asyncio.to_thread(finish) if len(javascript) > _INLINE_REWRITE_BYTES else finish()
        if compiled is None and thorough:
            raise wire.ProtocolError("a transform without its source map")
        return compiled or await self.compile(source, worker, thorough=True)

    def close(self) -> None:
        if self._spare:
            self._spare.end(shut_down())

    async def _strip(self, source: bytes, worker: Worker, thorough: bool) -> tuple[bytes, str | None]:
        if needs_spare(source):
            answer = await self._ask_spare(source, thorough)
        else:
            answer = await worker.ask(wire.STRIP, source, thorough)
        match answer:
            case {"code": str(code), "mappings": str(mappings)}:
                return code.encode(errors="backslashreplace"), mappings
            case {"code": str(code)}:
                return code.encode(errors="backslashreplace"), None
            case {"error": str(message), "line": int(line), "column": int(column)}:
                raise Failure("script", f"{message[:2000]} at cell:{line}:{column}{hints.for_syntax(message, source)}")
            case {"error": str(message)}:
                raise Failure("script", message[:2000])
        raise wire.ProtocolError("a malformed answer")

    async def _ask_spare(self, source: bytes, thorough: bool) -> Any:
        async with self._turn:
            # The worker may have died of something else, so only a second death is blamed on the Cell.
            for _ in range(2):
                if self._spare is None or self._spare.ended:
                    self._spare = await self._pool.take()
                try:
                    async with asyncio.timeout(_COMPILE_SECONDS):
                        return await self._spare.ask(wire.STRIP, source, thorough)
                except BaseException as error:
                    self.close()
                    if isinstance(error, TimeoutError):
                        break
                    if not isinstance(error, Failure):
                        raise
        raise Failure("script", "The Cell is nested too deeply, or is too complex, to compile. Flatten or split it")


def _rewritten(javascript: bytes, mappings: str | None, program: Node) -> Compiled:
    try:
        return Compiled(javascript, mappings, rewrite(javascript, program, from_transform=mappings is not None))
    except Refused as refusal:
        raise Failure(
            "script", f"SyntaxError: {refusal.message}{_place(javascript, mappings, refusal.offset)}"
        ) from None
    except LookupError:
        raise Failure("script", "SyntaxError: A declaration uses syntax that is not supported") from None


def _unfenced(script: str) -> str:
    opening = _FENCE.match(script)
    if opening and (body := script[opening.end() :].rstrip()).endswith(opening[1]):
        return "\n" * opening[0].count("\n") + body.removesuffix(opening[1])
    return script


def _place(javascript: bytes, mappings: str | None, offset: int) -> str:
    position: tuple[int, int] | None = positions.position_at(javascript, offset)
    if position and mappings is not None:
        position = positions.through_source_map(mappings, *position)
    return f" at cell:{position[0]}:{position[1]}" if position else ""
