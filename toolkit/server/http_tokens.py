"""The bearer tokens that open the HTTP server."""

import hashlib
import os
import secrets

from filelock import FileLock

from toolkit.errors import SettingsError
from toolkit.locations import state_dir
from toolkit.settings.files import read_file, write_file


def bearer_tokens(project: str) -> list[str]:
    """Those in TOOLKIT_TOKEN, separated by commas; else the project's own, made on first use."""
    source, tokens = "TOOLKIT_TOKEN", given_tokens()
    if not tokens:
        source = token_file(project)
        with FileLock(f"{source}.lock"):
            tokens = (read_file(source) or b"").decode(errors="replace").split()
            if not tokens:
                tokens = [secrets.token_urlsafe(32)]
                write_file(source, f"{tokens[0]}\n".encode())
    if not all(token.isascii() and token.isprintable() for token in tokens):
        raise SettingsError(f"Cannot use the token in {source}", "a token holds only printable ASCII")
    return tokens


def given_tokens() -> list[str]:
    return list(dict.fromkeys(os.environ.get("TOOLKIT_TOKEN", "").replace(",", " ").split()))


def token_file(project: str) -> str:
    return os.path.join(state_dir("tokens"), hashlib.sha256(os.fsencode(project)).hexdigest()[:16])
