"""Lets a closed terminal or a polite kill unwind a command as Ctrl-C does, so that it stops what it started."""

import contextlib
import signal
from collections.abc import Iterator


@contextlib.contextmanager
def as_keyboard_interrupt() -> Iterator[None]:
    before = {number: signal.signal(number, signal.default_int_handler) for number in (signal.SIGTERM, signal.SIGHUP)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
