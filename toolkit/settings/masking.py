"""Hides what may be a secret when settings are shown."""

import re
from typing import Any

from toolkit.settings.variables import HIDDEN, REFERENCE

_SECRET_WORD = r"(?:token|secret|passw|pwd|key|auth|credential|header)"
_SECRET_FLAG = re.compile(rf"-H|--?[\w-]*{_SECRET_WORD}[\w-]*", re.IGNORECASE)
# In each, the first group stays and the second is the secret.
_SECRET_PARTS = [
    re.compile(r"(://)([^/\s]+)(?=@)"),
    re.compile(r"([?&][^=&?\s]+=)([^&\s]+)"),
    re.compile(rf"({_SECRET_WORD}[\w-]{{0,40}}\"?(?:=|:(?!-)) *)([^&]+)", re.IGNORECASE),
    re.compile(r"((?<![\w{-]))((?=[\w-]*\d)[\w-]{20,})"),
]


def masked(settings: dict[str, Any]) -> dict[str, Any]:
    """`settings` without the values of `env` and `headers`, or the parts of `url` and `args` that look like keys."""
    return settings | {"servers": {name: _server(each) for name, each in settings.get("servers", {}).items()}}


def _server(server: dict[str, Any]) -> dict[str, Any]:
    shown = dict(server)
    for table in server.keys() & {"env", "headers"}:
        shown[table] = {name: _whole(value) for name, value in server[table].items()}
    if "url" in server:
        shown["url"] = _parts(server["url"])
    if args := server.get("args"):
        shown["args"] = [
            _whole(each) if _SECRET_FLAG.fullmatch(before) and not each.startswith("--") else _parts(each)
            for before, each in zip(["", *args], args, strict=False)
        ]
    return shown


def _whole(value: str) -> str:
    """A reference to a variable is no secret, and is what a reader wants to check."""
    return value if REFERENCE.sub(lambda found: found[2] or "", value).strip() in ("", "Bearer") else HIDDEN


def _parts(text: str) -> str:
    for pattern in _SECRET_PARTS:
        text = pattern.sub(lambda found: found[1] + _whole(found[2]), text)
    return text
