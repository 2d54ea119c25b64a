"""Lifts the image blocks out of a Cell's result, so that a model sees pictures instead of base64."""

import base64
from typing import Any

from toolkit.codemode.abridge import is_cut
from toolkit.errors import ToolkitError
from toolkit.tools.images import IMAGE_TYPES, image_type

_MOST_IMAGES = 20


def lift_images(result: dict[str, Any]) -> list[dict[str, Any]]:
    """Gives the images in `result`, and leaves in each one's place its number among them, as `attachment`."""
    images: list[dict[str, Any]] = []
    unvisited: list[tuple[str, Any]] = [("data", result.get("data"))]
    while unvisited:
        path, value = unvisited.pop()
        if isinstance(value, dict) and _is_image_block(value):
            what, remedy = f"Cannot return the image at {path[:200]}", "Return the block as the tool gave it."
            # What is cut is the preview of a result over max_result_bytes, which says so itself.
            if not is_cut(value["data"]) and (image := _checked(value, what, remedy)):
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


def sound_block(block: dict[str, Any]) -> dict[str, Any]:
    """A block of a direct tool's result; in place of a broken image, a text that says so."""
    try:
        return block | (_checked(block, "An image was left out") or {}) if _is_image_block(block) else block
    except ToolkitError as error:
        return {"type": "text", "text": str(error)}


def _is_image_block(value: dict[str, Any]) -> bool:
    return value.get("type") == "image" and all(isinstance(value.get(key), str) for key in ("data", "mimeType"))


def _checked(block: dict[str, Any], what: str, remedy: str = "") -> dict[str, Any] | None:
    """The image as models take it, or `None` if it has another format.

    One broken image in a conversation makes a model's API refuse every later request, so none may pass.
    """
    try:
        content = base64.b64decode("".join(block["data"].split()), validate=True)
    except ValueError:
        raise ToolkitError(what, "its `data` is not valid base64", remedy) from None
    if kind := image_type(content):
        return {"type": "image", "data": base64.b64encode(content).decode(), "mimeType": kind}
    if block["mimeType"] in IMAGE_TYPES:
        raise ToolkitError(what, f"its `data` is not {block['mimeType']}", remedy)
    return None
