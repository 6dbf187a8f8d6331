"""Does independent work side by side."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

#: How many requests are under way at once. The session keeps ten connections open.
WIDTH = 10


def in_parallel[T, R](function: Callable[[T], R], items: Iterable[T], width: int = WIDTH) -> list[R]:
    """After an error nothing more begins, and after Ctrl-C nothing is waited for."""
    pool, is_interrupted = ThreadPoolExecutor(width), False
    try:
        return list(pool.map(function, items))
    except KeyboardInterrupt:
        is_interrupted = True
        raise
    finally:
        pool.shutdown(wait=not is_interrupted, cancel_futures=True)
