"""The JSON lines between the stream extension and Python.

It sends `{id, op, input}`, and later perhaps `{id, cancel}`. We answer with any number of `{id, output}`, then
`{id, result}` or `{id, error}`.
"""

import contextlib
import json
import os
import sys


def send(request_id: int, **fields: object) -> None:
    """Pi may have gone, and clean-up must still run."""
    rest = memoryview(json.dumps({"id": request_id, **fields}).encode() + b"\n")
    with contextlib.suppress(ConnectionError):
        while rest:
            rest = rest[os.write(sys.stdout.fileno(), rest) :]
