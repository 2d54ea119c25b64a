"""Type-checks Cells, one at a time, in a sandbox that holds no Session."""

import asyncio
import re
from collections.abc import Mapping, Sequence

from toolkit.codemode import check_report, notebook, wire
from toolkit.codemode.cell import Cell
from toolkit.codemode.check_program import EarlierCell, History, declared_names, program_for
from toolkit.codemode.check_report import OPENING, Finding
from toolkit.codemode.compiler import Compiler, source_bytes
from toolkit.codemode.connection import Worker
from toolkit.codemode.result import Failure, shut_down
from toolkit.errors import ToolkitError
from toolkit.sandbox.interface import Provider
from toolkit.tools.registry import Registry

CHECK_SECONDS = 30.0
_IDLE_SECONDS = 300
_HISTORY_CHARACTERS = 256 * 1024
_MAY_DECLARE = re.compile(r"\b(?:const|let|var|function|class|enum|namespace|module|type|interface)\b")
_TOO_COMPLEX = f"{OPENING} ran out of time or memory, so nothing ran. Simplify or split the Cell, or run it unchecked"


async def binding_kinds(worker: Worker) -> dict[str, str]:
    return {each["name"]: each["kind"] for each in await notebook.list_bindings(worker)}


class Checker:
    def __init__(self, provider: Provider, compiler: Compiler) -> None:
        self._provider = provider
        self._compiler = compiler
        self._worker: Worker | None = None
        self._turn = asyncio.Lock()
        self._expiry: asyncio.TimerHandle | None = None
        self._closed = False

    async def check(self, source: bytes, tools: Registry, bindings: Mapping[str, str], cells: Sequence[Cell]) -> None:
        """Raises the `script` failure that lists the Cell's errors. `cells` are those that its Session still holds."""
        async with self._turn:
            if self._expiry:
                self._expiry.cancel()
            try:
                errors = await self._errors(source, tools, bindings, cells)
            except asyncio.CancelledError:
                self._stop()
                raise
            except (Failure, ToolkitError, OSError, wire.ProtocolError) as error:
                if isinstance(error, Failure) and error.code != "runtime":
                    raise
                self._stop()
                why = error.message if isinstance(error, Failure) else error
                raise Failure("runtime", f"{OPENING} could not be made, so nothing ran. {why}") from None
            finally:
                self._expiry = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._stop)
        if errors:
            raise Failure("script", check_report.report(errors, source))

    async def aclose(self) -> None:
        self._closed = True
        self._stop()
        async with self._turn:  # A sandbox that is still starting must be gone before its provider closes.
            if self._expiry:
                self._expiry.cancel()

    async def _errors(
        self, source: bytes, tools: Registry, bindings: Mapping[str, str], cells: Sequence[Cell]
    ) -> list[Finding]:
        # Compiling it alone gives the syntax errors that running it would, and shows that its brackets balance.
        javascript = (await self._compiler.compile(source, await self._started())).javascript
        history = await self._history(bindings, cells)
        findings = await self._findings(source, tools, history)
        if findings is None and history.cells:
            # An earlier Cell may be what Deno cannot cope with, and must not spoil every later check.
            history = History(bindings, is_whole=False)
            findings = await self._findings(source, tools, history)
        if findings is None:
            raise Failure("script", _TOO_COMPLEX)
        return check_report.mistakes(findings, javascript, history)

    async def _history(self, bindings: Mapping[str, str], cells: Sequence[Cell]) -> History:
        earlier: list[EarlierCell] = []
        room = _HISTORY_CHARACTERS
        for cell in reversed(cells):
            error = cell.result.error if cell.result else None
            if not cell.result or (error and error.message.startswith(OPENING)) or not _MAY_DECLARE.search(cell.source):
                continue
            if (room := room - len(cell.source)) < 0:
                break
            try:
                source = source_bytes(cell.source)
                compiled = await self._compiler.compile(source, await self._started())
            except Failure:
                continue  # So it never ran.
            finished = not error or error.code == "serialization"
            earlier.append(EarlierCell(source.decode(), declared_names(compiled.javascript), finished))
        explained = {"$_", "$__"}.union(*(cell.names for cell in earlier))
        is_whole = room >= 0 and (not cells or cells[0].ordinal == 1) and bindings.keys() <= explained
        return History(bindings, earlier[::-1], is_whole)

    async def _findings(self, source: bytes, tools: Registry, history: History) -> list[Finding] | None:
        """`None` if Deno did not get through the program."""
        program = program_for(source.decode(), tools.in_cells.values(), history)
        worker = await self._started()
        try:
            async with asyncio.timeout(CHECK_SECONDS):
                answer = await worker.ask(wire.QUERY, program.text)
        except TimeoutError:
            self._stop()
            return None
        except Failure as failure:
            if "out of memory" not in failure.message:
                raise
            return None
        if answer["passed"]:
            return []
        findings = check_report.findings_in(answer["output"], program.lines_before)
        # Without its closing words the list may lack the Cell's own errors, which come last.
        if "error: Type checking failed" in answer["output"] or any(each.line > 0 for each in findings):
            return findings or None
        return None

    async def _started(self) -> Worker:
        if not self._closed and (self._worker is None or self._worker.ended):
            self._worker = await Worker.start(self._provider, checker=True)
        if self._closed or self._worker is None:
            self._stop()
            raise shut_down()
        return self._worker

    def _stop(self) -> None:
        if self._worker:
            self._worker.end(shut_down())
