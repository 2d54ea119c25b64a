"""What `grep`, `find` and `ls` found, as text that fits a model's context."""

from collections.abc import Iterator
from typing import Any

_DEFAULT_LIMITS = {"matches": 100, "paths": 1000, "entries": 500}
_LONGEST_LINE = 500
_LONGEST_TEXT = 50_000


def listing(found: dict[str, Any], limit: float | None) -> str:
    kind = next(key for key in _DEFAULT_LIMITS if key in found)
    items, shown, size = found[kind], [], 0
    for item in items[: max(1, int(limit or _DEFAULT_LIMITS[kind]))]:
        text = "\n".join(line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}…" for line in _lines(item))
        size += len(text) + 1
        if size > _LONGEST_TEXT:
            break
        shown.append(text)
    if len(shown) < len(items):
        shown.append(f"[{len(shown)} of {len(items)} {kind}. Narrow the search, or raise `limit`.]")
    if skipped := found.get("skipped"):
        shown.append(f"[{len(skipped)} could not be read, such as {skipped[0]}]")
    return "\n".join(shown) or f"No {kind}"


def _lines(item: str | dict[str, Any]) -> Iterator[str]:
    if isinstance(item, str):
        yield item
    elif "name" in item:
        yield item["name"] + ("/" if item["type"] == "directory" else "")
    else:
        before = item.get("before", [])
        for number, text in enumerate([*before, item["text"], *item.get("after", [])], item["line"] - len(before)):
            mark = ":" if number == item["line"] else "-"
            yield f"{item['path']}{mark}{number}{mark} {text}"
