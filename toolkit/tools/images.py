"""The image formats that models take."""

import re

# A text can begin with "GIF89a" too, but holds no NUL.
_SIGNATURE = re.compile(
    rb"(?P<png>\x89PNG\r\n\x1a\n)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a(?=.*?\0))|(?P<webp>RIFF....WEBPVP8)", re.S
)
IMAGE_TYPES = tuple(f"image/{name}" for name in _SIGNATURE.groupindex)


def image_type(data: bytes) -> str | None:
    match = _SIGNATURE.match(data)
    return match and f"image/{match.lastgroup}"
