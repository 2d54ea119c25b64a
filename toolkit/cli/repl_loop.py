"""The loop of `toolkit repl`, and the Session that it talks to."""

import argparse
import contextlib
import sys
from itertools import takewhile
from typing import Any

from toolkit.cli import drawing, failures, results, terminal
from toolkit.cli.repl_syntax import piped_cells
from toolkit.errors import ToolkitError
from toolkit.presentation.lines import dotted, span, state
from toolkit.server import client
from toolkit.server.beacons import all_sessions, session_id_for

_HELP = """\
Enter      runs a Cell that looks complete; on a second empty line, any Cell
Alt-Enter  adds a line
Tab        completes tools, their parameters and bindings
Ctrl-R     searches the history
Ctrl-C     clears the input, or cancels the running Cell and with it the Session
Ctrl-D     leaves
.tools  .bindings  .help  .exit"""
_SESSION_SURVIVES = ("script", "serialization", "busy")


class Repl:
    def __init__(self, project: str, args: argparse.Namespace) -> None:
        self._project = project
        self._fields = {"name": args.name, "timeoutMs": args.timeout_ms, "stream": args.stream}
        self._session: str | None = None
        self._owns_session = not (args.name or args.session)
        self._told: set[str] = set()
        if reference := args.session or args.name:
            live = [each for each in all_sessions(project) if each["state"] != "ended"]
            found = session_id_for(reference, [each for each in live if args.session or each["name"] == args.name])
            self._session = found if any(each["sessionId"] == found for each in live) else None
            if args.session and not self._session:
                raise ToolkitError(f"There is no live Session {reference!r}", next_step="See `toolkit sessions`.")

    def run(self) -> int:
        if sys.stdin is None:
            raise ToolkitError("Cannot read Cells", "stdin is closed", "Run this in a terminal, or pipe Cells in.")
        try:
            if sys.stdin.isatty() and sys.stdout.isatty():
                return self._converse()
            # As in a script, a Cell must not run after one that it may depend on has failed.
            return int(not all(map(self._obey, takewhile(_stays, piped_cells()))))
        finally:
            if self._owns_session and self._session:
                self._ask("cancel")

    def tools(self) -> dict[str, list[str]]:
        return self._ask("tool_names", start=True) or {}

    def bindings(self) -> dict[str, str]:
        answer = self._ask("bindings") if self._session else None
        return {each["name"]: each["shape"] for each in (answer or {}).get("data", ())}

    def _converse(self) -> int:
        from toolkit.cli.repl_prompt import Prompt

        # This starts the orchestrator, so that the first Cell finds a warm Session.
        client.request(self._project, "tool_names", {}, self._notify, start=True)
        terminal.status("TypeScript Cells in one Session. Type .help for the keys; Ctrl-D leaves.")
        prompt = Prompt(self._project, self.tools, self.bindings)
        while (cell := prompt.read()) is not None and _stays(cell):
            try:
                self._obey(cell)
            except KeyboardInterrupt:
                continue
            except ToolkitError as error:
                terminal.status(f"toolkit: {error}")
        return 0

    def _obey(self, cell: str) -> bool:
        match cell.strip():
            case "":
                pass
            case ".help":
                terminal.status(_HELP)
            case ".tools":
                terminal.table([(f"{name}({{{', '.join(keys)}}})",) for name, keys in self.tools().items()])
            case ".bindings":
                terminal.table(list(self.bindings().items()) or [("No bindings yet.",)])
            case _:
                return self._evaluate(cell)
        return True

    def _evaluate(self, cell: str) -> bool:
        fields = {**self._fields, "script": cell, "session": None if self._fields["name"] else self._session}
        try:
            result = results.run_cell(self._project, fields, self._notify)
        except KeyboardInterrupt:
            self._forget_session()
            said = span("The Session ended with its Cell. The next Cell starts a new one.", "muted")
            drawing.draw([[], dotted(state("cancelled"), said)], sys.stderr)
            raise
        # Before the output, since Ctrl-C may cut a long one short.
        error, before = result.get("error"), self._session
        if not error or error["code"] in _SESSION_SURVIVES:
            self._session = result["sessionId"]
        elif before:
            self._forget_session()
        results.show_output(result)
        if error:
            failures.show(result, cell)
        if before and not self._session:
            terminal.status("The next Cell starts a new Session.")
        return not error

    def _forget_session(self) -> None:
        self._session, self._owns_session = None, not self._fields["name"]

    def _notify(self, notice: str) -> None:
        """The orchestrator repeats its standing warnings for every Cell."""
        if notice not in self._told:
            self._told.add(notice)
            results.notify(notice)

    def _ask(self, command: str, *, start: bool = False) -> Any:
        with contextlib.suppress(ToolkitError, client.NotRunning):
            return client.request(self._project, command, {"session": self._session}, lambda _: None, start=start)
        return None


def _stays(cell: str) -> bool:
    return cell.strip() != ".exit"
