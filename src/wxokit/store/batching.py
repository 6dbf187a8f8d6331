"""Takes events off a call's path: they wait in a bounded queue, and a thread delivers them in batches."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from weakref import WeakSet

from wxokit.runtime.destinations import AuditError, Event, to_log, warn

from .urls import StoreError

#: Past this many waiting events, further ones go to the log.
CAPACITY = 10_000
#: How long an event waits for others, in seconds: after a lull, and while they keep coming.
LINGER, BUSY_LINGER = 0.02, 0.2
_TURN_LIMIT = 15.0

_writers: "WeakSet[Batching]" = WeakSet()
_forking = threading.Lock()
_paused = ExitStack()


class Batching:
    """`deliver` raises if the events did not arrive. They then go to the log."""

    def __init__(
        self, deliver: Callable[[Sequence[Event]], None], disconnect: Callable[[], None] = lambda: None
    ) -> None:
        self._deliver = deliver
        self._disconnect = disconnect
        self._warned = False
        self.start_afresh()
        _writers.add(self)

    def start_afresh(self) -> None:
        """Also in a fork, which has none of the parent's threads and leaves the parent its events."""
        self._waiting: deque[Event] = deque()
        self._delivering = threading.Lock()
        self._running = threading.Lock()

    def __call__(self, event: Event) -> None:
        if len(self._waiting) >= CAPACITY:
            self._give_up([event], f"{CAPACITY} events are waiting for the destination in WXOKIT_TRACE")
            return
        self._waiting.append(event)
        if self._running.acquire(blocking=False):
            self._start()

    def flush(self) -> None:
        with suppress(AuditError):
            self._drain()

    @contextmanager
    def paused(self) -> Iterator[None]:
        with self._delivering:
            self._disconnect()
            yield

    def _start(self) -> None:
        # Once the main thread has ended, Python refuses a new one, or does not wait for it.
        if threading.main_thread().is_alive():
            with suppress(RuntimeError):
                # No daemon, and it ends when idle: so a process that exits waits for its events, and no longer.
                threading.Thread(target=self._run, name="wxokit-events", daemon=False).start()
                return
        self._run(0, 0)

    def _run(self, linger: float = LINGER, busy_linger: float = BUSY_LINGER) -> None:
        while True:
            try:
                while self._waiting:
                    time.sleep(linger)
                    self.flush()
                    linger = busy_linger
            finally:
                self._running.release()
            # An event that came just before the release has started no thread.
            if not self._waiting or not self._running.acquire(blocking=False):
                return

    def _drain(self, *own: Event) -> None:
        """Deliver all that waits, and these with it."""
        if not self._delivering.acquire(timeout=_TURN_LIMIT):
            raise self._give_up(own, f"The destination in WXOKIT_TRACE has been busy for {_TURN_LIMIT:g} s")
        batch = [*(self._waiting.popleft() for _ in range(len(self._waiting))), *own]
        try:
            if batch:
                self._deliver(batch)
                self._warned = False
        except Exception as error:  # noqa: BLE001 - whatever went wrong, the events must reach the log
            problem = str(error) if isinstance(error, StoreError) else f"Writing events raised {type(error).__name__}"
            raise self._give_up(batch, problem) from None
        finally:
            self._delivering.release()

    def _give_up(self, events: Sequence[Event], problem: str) -> AuditError:
        if not self._warned:
            self._warned = True
            warn(problem)
        for event in events:
            to_log(event)
        return AuditError(f"The audit event was not committed. {problem}")


class Committing(Batching):
    """For a database, where `write_audit` waits."""

    def commit(self, event: Event) -> None:
        self._drain(event)


def flush() -> None:
    """Deliver the events that this process has queued. It is needed only before a signal or `os._exit` ends it."""
    for writer in list(_writers):
        writer.flush()


def _before_fork() -> None:
    """No delivery may be half done, and no connection open: SQLite's locks do not pass to a child."""
    _forking.acquire()
    for writer in list(_writers):
        _paused.enter_context(writer.paused())


def _after_fork() -> None:
    _paused.close()
    _forking.release()


def _in_the_child() -> None:
    _after_fork()
    for writer in _writers:
        writer.start_afresh()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_in_the_child)
