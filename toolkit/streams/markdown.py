"""The little that documents need of Markdown: telling prose from fenced code."""

import re

_FENCE = re.compile(r" {0,3}(`{3,}+(?!.*`)|~{3,})(.*)")


def split_fences(text: str) -> tuple[list[str], str]:
    """The lines outside code fences, without trailing space; and the fence still open at the end, if any."""
    prose, fence = [], ""
    for line in text.split("\n"):
        match = _FENCE.match(line)
        if not fence and match:
            fence = match[1]
        elif not fence:
            prose.append(line.rstrip())
        elif match and match[1].startswith(fence) and not match[2].strip():
            fence = ""
    return prose, fence
