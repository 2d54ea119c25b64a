"""`planner.md`: the planner's notes, among which we record each change's approval and its end."""

import os
import re
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from toolkit.errors import ToolkitError
from toolkit.streams import files
from toolkit.streams.markdown import split_fences

_APPROVED = re.compile(r"Approved `changes/(\d{3})\.md` — “([^”]*)” \(`sha256:([0-9a-f]{64})`\)\.")
_ENDED = re.compile(r"(Landed|Abandoned) `changes/(\d{3})\.md`(?: as `([0-9a-f]+)`)?\.")


@dataclass(frozen=True)
class Approval:
    title: str
    sha256: str


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.text = files.read_text(path) if path.exists() else ""
        self.approvals: dict[int, Approval] = {}
        self.endings: dict[int, str] = {}
        """`landed` or `abandoned`, by change number."""
        self.landed_commits: dict[int, str] = {}
        for line in split_fences(self.text)[0]:
            if approved := _APPROVED.fullmatch(line):
                approval = Approval(approved[2], approved[3])
                if self.approvals.setdefault(int(approved[1]), approval) != approval:
                    why = f"it approves two different texts as change {approved[1]}"
                    raise ToolkitError(f"Cannot use {path}", why, "Delete the wrong entry.")
            elif ended := _ENDED.fullmatch(line):
                self.endings[int(ended[2])] = ended[1].lower()
                if ended[3]:
                    self.landed_commits[int(ended[2])] = ended[3]

    def record_approval(self, number: int, title: str, sha256: str) -> None:
        self._append("Change approved", f"Approved `changes/{number:03}.md` — “{title}” (`sha256:{sha256}`).")

    def record_landing(self, number: int | None, commit: str) -> None:
        entry = (
            f"Landed `changes/{number:03}.md` as `{commit}`." if number else f"Landed `{commit}` without an approval."
        )
        if entry not in self.text:
            self._append("Change landed", entry)

    def record_abandonment(self, number: int, reason: str) -> None:
        # Quoted, so that the reason can pass for no entry of its own.
        quoted = "".join(f"\n> {line}" for line in reason.splitlines())
        self._append("Change abandoned", f"Abandoned `changes/{number:03}.md`." + (quoted and f"\n{quoted}"))

    def _append(self, heading: str, body: str) -> None:
        """Adds an entry in one write, so that it is whole, and an editor's changes to the rest are kept."""
        unclosed = split_fences(self.text)[1]
        entry = "\n" if self.text and not self.text.endswith("\n") else ""
        entry += f"{unclosed}\n" if unclosed else ""
        entry += f"\n## {date.today().isoformat()} — {heading}\n\n{body}\n"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a+b") as file:
            file.seek(0)
            line_end = "\r\n" if file.readline().endswith(b"\r\n") else "\n"
            file.write(entry.replace("\n", line_end).encode(errors="replace"))
            file.flush()
            os.fsync(file.fileno())
        self.text += entry
