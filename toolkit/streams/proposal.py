"""`change.md`: the change that the planner proposes next."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from toolkit.errors import ToolkitError
from toolkit.streams import files
from toolkit.streams.markdown import split_fences

SECTIONS = ["Why", "Change", "Acceptance", "Decisions"]
PLACEHOLDER_TITLE = "No current proposal"
PLACEHOLDER = f"# {PLACEHOLDER_TITLE}\n" + "".join(f"\n## {section}\n" for section in SECTIONS)


@dataclass(frozen=True)
class Proposal:
    title: str
    text: str
    """Without a BOM and with LF line ends: exactly what approval stores."""

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()


def read_proposal(path: Path) -> Proposal:
    try:
        return parse_proposal(files.read_text(path), path)
    except FileNotFoundError:
        raise _invalid(path, "it does not exist") from None


def parse_proposal(text: str, source: object) -> Proposal:
    first = re.match(r"#[ \t]+(\S.*)", text)
    if not first:
        raise _invalid(source, "its first line is not `# <title>`")
    title = first[1].strip()
    if title == PLACEHOLDER_TITLE:
        raise _invalid(source, "it still has the placeholder's title")
    if "”" in title:
        raise _invalid(source, "its title holds ”, which ends a title in the journal")
    headings = [line[2:].strip() for line in split_fences(text)[0] if line.startswith(("## ", "##\t"))]
    found = [heading for heading in headings if heading in SECTIONS]
    if found != SECTIONS:
        raise _invalid(source, f"its sections are: {', '.join(found) or 'none'}")
    return Proposal(title, text)


def _invalid(source: object, why: str) -> ToolkitError:
    sections = ", ".join(f"`## {section}`" for section in SECTIONS)
    return ToolkitError(
        f"{source} is not a proposal", why, f"Write `# <title>`, then {sections}, once each and in order."
    )
