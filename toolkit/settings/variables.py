"""Expands `${VAR}` and `${VAR:-default}` in a server's settings, and keeps the values out of messages."""

import os
import re

from toolkit.errors import SettingsError
from toolkit.settings.model import Server

REFERENCE = re.compile(r"\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}", re.ASCII)
HIDDEN = "<hidden>"
NOT_SET = "which is not set"
# Shorter values, such as `1` or `dev`, are no secrets, and hiding them would garble every message.
_SHORTEST_SECRET = 4


class Expanded:
    """A server's settings with the environment's values put in."""

    def __init__(self, written: Server) -> None:
        self._stand_ins: dict[str, str] = {}
        self.server = written.model_copy(
            update={
                "command": os.path.expanduser(self._expand("command", written.command)),
                "cwd": os.path.expanduser(self._expand("cwd", written.cwd)),
                "url": self._expand("url", written.url),
                "args": [self._expand("args", each) for each in written.args],
                "env": {name: self._expand(f"env.{name}", value) for name, value in written.env.items()},
                "headers": {name: self._expand(f"headers.{name}", value) for name, value in written.headers.items()},
            }
        )
        for value in (*self.server.env.values(), *self.server.headers.values(), self.server.url):
            self._stand_ins.setdefault(value, HIDDEN)
            self._stand_ins.setdefault(value.removeprefix("Bearer "), HIDDEN)

    def redact(self, text: str) -> str:
        """`text` without the value of any variable, `env` entry or header."""
        secrets = sorted((each for each in self._stand_ins if len(each) >= _SHORTEST_SECRET), key=len, reverse=True)
        if not secrets:
            return text
        return re.sub("|".join(map(re.escape, secrets)), lambda found: self._stand_ins[found[0]], text)

    def _expand(self, key: str, text: str) -> str:
        def value_of(reference: re.Match[str]) -> str:
            name, default = reference.groups()
            value = os.environ.get(name)
            if not value and default is not None:
                return default
            if value is None:
                raise SettingsError(f"its `{key}` uses ${{{name}}}, {NOT_SET}")
            self._stand_ins[value] = f"${{{name}}}"
            return value

        return REFERENCE.sub(value_of, text)
