"""Keeps Ctrl-C and its like from leaving a file, or a set of them, half written."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_ENDINGS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def uninterrupted() -> Iterator[None]:
    """A signal takes effect once the block has ended. Only the main thread is ever interrupted."""
    came: list[int] = []
    numbers = _ENDINGS if threading.current_thread() is threading.main_thread() else []
    handlers = {number: signal.signal(number, lambda number, _: came.append(number)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for number in came:
            signal.raise_signal(number)
