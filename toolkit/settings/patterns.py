"""Globs over tool names, in minimatch's dialect: `*`, `?`, `[a-z]`, `{a,b}`, `@(a|b)` and a leading `!`."""

import re
from collections.abc import Callable
from functools import lru_cache

_LONGEST = 1000
_MOST_ALTERNATIVES = 1000
_CLOSERS = {"{": "}", "(": ")"}
_TOKEN = re.compile(r"\\.|\[[!^]?+\]?+(?:\[:\w+:\]|\\.|[^\]])*+\]|.", re.DOTALL)


@lru_cache(maxsize=1024)
def compile_pattern(pattern: str) -> Callable[[str], bool]:
    """A case-sensitive test of whole names. Raises `ValueError`, with the reason, for an invalid pattern."""
    from wcmatch import _wcparse, fnmatch

    _check_syntax(pattern)
    # A name is no path: a rule for `*` must also hold for a tool with a slash or a leading dot in its name.
    flags = fnmatch.CASE | fnmatch.FORCEUNIX | fnmatch.DOTMATCH | fnmatch.BRACE | fnmatch.EXTMATCH
    try:
        return fnmatch.compile(
            pattern, flags=flags | fnmatch.NEGATE | fnmatch.NEGATEALL, limit=_MOST_ALTERNATIVES
        ).match
    except _wcparse.PatternLimitException:
        raise ValueError(f"it has more than {_MOST_ALTERNATIVES} alternatives") from None
    except (re.error, RecursionError):
        raise ValueError("it is not a valid glob") from None


def _check_syntax(pattern: str) -> None:
    """Glob libraries read a stray bracket as a plain character, so a mistyped rule would silently protect nothing."""
    if not pattern.strip():
        raise ValueError("it is empty")
    if pattern != pattern.strip():
        raise ValueError("it begins or ends with a space")
    if len(pattern) > _LONGEST:
        raise ValueError(f"it is longer than {_LONGEST} characters")
    unclosed: list[str] = []
    for token in _TOKEN.findall(pattern):
        if token in _CLOSERS:
            unclosed.append(token)
        elif token == "[":
            raise ValueError("its '[' is never closed")
        elif token == "\\":
            raise ValueError("it ends with a backslash")
        elif token in _CLOSERS.values() and (not unclosed or _CLOSERS[unclosed.pop()] != token):
            raise ValueError(f"its {token!r} closes nothing")
        elif token[0] == "[" and any(low > high for low, high in re.findall(r"(\w)-(\w)", token)):
            raise ValueError("a range in it runs backwards")
    if unclosed:
        raise ValueError(f"its {unclosed[-1]!r} is never closed")
