"""Shortens a result that is over `max_result_bytes`, to JSON that says what was left out."""

from typing import Any

from toolkit.codemode.wire import dump_json

SMALLEST_LIMIT = 256
_MARKER_BYTES = 40


def is_cut(text: str) -> bool:
    return text.endswith(" more characters")


def abridge(value: Any, size: int, limit: int, binding: str = "$_") -> dict[str, Any]:
    note = f"The result has {size} bytes, over the limit of {limit}. The whole of it is in the binding {binding}"
    room = limit - len(dump_json({"abridged": note, "preview": None}))
    # Escapes make a string's JSON longer than its characters, so the first try may not fit.
    budget = room
    while budget >= _MARKER_BYTES:
        preview = _preview(value, budget)
        if len(dump_json(preview)) <= room:
            return {"abridged": note, "preview": preview}
        budget //= 2
    return {"abridged": note, "preview": None}


def _preview(value: Any, budget: int) -> Any:
    if isinstance(value, str):
        keep = max(0, budget - _MARKER_BYTES)
        return value if len(value) <= budget else f"{value[:keep]}… {len(value) - keep} more characters"
    if isinstance(value, list):
        return _preview_items(value, budget - _MARKER_BYTES)
    return _preview_properties(value, budget - _MARKER_BYTES) if isinstance(value, dict) else value


def _preview_items(items: list[Any], budget: int) -> list[Any]:
    kept: list[Any] = []
    for item in items:
        size = len(dump_json(item)) + 1
        if size > budget:
            if not kept and budget > _MARKER_BYTES:
                kept.append(_preview(item, budget))
            break
        kept.append(item)
        budget -= size
    return kept if len(kept) == len(items) else [*kept, f"… {len(items) - len(kept)} more items"]


def _preview_properties(properties: dict[str, Any], budget: int) -> dict[str, Any]:
    kept: dict[str, Any] = {}
    for index, (key, item) in enumerate(properties.items()):
        # A fair share for each, so that one large property does not crowd out the small ones after it.
        share = max(budget // (len(properties) - index), 2 * _MARKER_BYTES)
        shown = item if len(dump_json(item)) <= share else _preview(item, min(share, budget))
        budget -= len(dump_json({key: shown}))
        if budget < 0:
            return {**kept, "…": f"{len(properties) - index} more keys"}
        kept[key] = shown
    return kept
