"""A cancelled job or a closed terminal ends a command as Ctrl-C does: with its clean-up and its report."""

import signal
from types import FrameType

_ENDINGS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


def end_as_on_ctrl_c() -> None:
    has_come = False

    def interrupt(number: int, frame: FrameType | None) -> None:
        nonlocal has_come
        # `timeout` and a shell that hangs up each send two, and the second would cut the clean-up short.
        if not has_come:
            has_come = True
            # A server has a handler of its own, and a background job ignores Ctrl-C.
            own = signal.getsignal(signal.SIGINT)
            (own if callable(own) else signal.default_int_handler)(number, frame)

    for number in _ENDINGS:
        if signal.getsignal(number) == signal.SIG_DFL:  # not under `nohup`
            signal.signal(number, interrupt)
