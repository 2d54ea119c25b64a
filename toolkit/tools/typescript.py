"""Writes text from tools into TypeScript source so that it stays text."""

import json
import re
from typing import Any

_IDENTIFIER = re.compile(r"[A-Za-z_$][A-Za-z0-9_$]*")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def literal(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text if text.isprintable() else json.dumps(value, default=str)


def member_name(name: str) -> str:
    # Unquoted, a method called `new` would declare a constructor.
    return name if _IDENTIFIER.fullmatch(name) and name != "new" else literal(name)


def comment(text: str, indent: str) -> str:
    """A doc comment and its line break, or nothing for no text."""
    text = text.replace("*/", "*\\/").replace("@ts-", "\\@ts-")
    lines = [_CONTROLS.sub(" ", line).rstrip() for line in text.strip().splitlines() if line.strip()]
    return f"{indent}/** " + f"\n{indent} * ".join(lines) + " */\n" if lines else ""
