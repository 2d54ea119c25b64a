"""Lifts the image blocks out of a Cell's result, so that a model sees pictures instead of base64."""

import base64
import re
from typing import Any

from toolkit.codemode.abridge import is_cut
from toolkit.errors import ToolkitError

_MOST_IMAGES = 20
# The formats that models take. Any other stays in the result, as data.
_SIGNATURES = {
    "image/png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
}


def lift_images(result: dict[str, Any]) -> list[dict[str, Any]]:
    """Gives the images in `result`, and leaves in each one's place its number among them, as `attachment`."""
    images: list[dict[str, Any]] = []
    unvisited: list[tuple[str, Any]] = [("data", result.get("data"))]
    while unvisited:
        path, value = unvisited.pop()
        if isinstance(value, dict) and _is_image_block(value):
            if image := _checked(value, path):
                images.append(image)
                del value["data"]
                value.update(mimeType=image["mimeType"], attachment=len(images))
            if len(images) > _MOST_IMAGES:
                raise ToolkitError(f"The result has more than {_MOST_IMAGES} images", next_step="Return fewer at once.")
        elif isinstance(value, dict):
            unvisited += reversed([(f"{path}.{k}", v) for k, v in value.items() if isinstance(v, dict | list)])
        elif isinstance(value, list):
            unvisited += reversed([(f"{path}[{i}]", v) for i, v in enumerate(value) if isinstance(v, dict | list)])
    return images


def _is_image_block(value: dict[str, Any]) -> bool:
    return value.get("type") == "image" and all(isinstance(value.get(key), str) for key in ("data", "mimeType"))


def _checked(block: dict[str, Any], path: str) -> dict[str, Any] | None:
    """One broken image in a conversation makes a model's API refuse every later request, so none may pass."""
    if is_cut(block["data"]):
        return None  # The preview of a result over max_result_bytes, which says so itself.
    what, remedy = f"Cannot return the image at {path[:200]}", "Return the block as the tool gave it."
    try:
        content = base64.b64decode("".join(block["data"].split()), validate=True)
    except ValueError:
        raise ToolkitError(what, "its `data` is not valid base64", remedy) from None
    for kind, signature in _SIGNATURES.items():
        if signature.match(content):
            return {"type": "image", "data": base64.b64encode(content).decode(), "mimeType": kind}
    if block["mimeType"] in _SIGNATURES:
        raise ToolkitError(what, f"its `data` is not {block['mimeType']}", remedy)
    return None
