"""A cancelled job or a closed terminal ends a command as Ctrl-C does: with its clean-up and its report."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

#: Seconds from the signal until the process is killed. The gateway's calls get ten of them.
GRACE = 20


@contextmanager
def ending_as_on_ctrl_c() -> Iterator[None]:
    if sys.platform == "win32":
        yield
    else:
        has_come = False

        def interrupt(number: int, frame: FrameType | None) -> None:
            nonlocal has_come
            # `timeout` and a shell that hangs up each send two, and the second would cut the clean-up short.
            if not has_come:
                has_come = True
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(GRACE)
                # A server has a handler of its own, and a background job ignores Ctrl-C.
                own = signal.getsignal(signal.SIGINT)
                (own if callable(own) else signal.default_int_handler)(number, frame)

        def on_discarded(discarded: "sys.UnraisableHookArgs") -> None:
            """Python drops what a finaliser raises, and a job is cancelled only once."""
            nonlocal has_come
            if discarded.exc_type is KeyboardInterrupt:
                has_come = False
                signal.signal(signal.SIGALRM, interrupt)
                signal.setitimer(signal.ITIMER_REAL, 0.01)
            else:
                sys.__unraisablehook__(discarded)

        sys.unraisablehook = on_discarded
        # One that is ignored, as under `nohup`, stays so.
        numbers = [each for each in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(each) == signal.SIG_DFL]
        for number in numbers:
            signal.signal(number, interrupt)
        try:
            yield
        except Exception:
            if not has_come:
                raise
            # The terminal may have gone, or the signal came in the middle of a library's work.
            raise SystemExit(1) from None
        finally:
            for number in numbers:
                signal.signal(number, signal.SIG_IGN if has_come else signal.SIG_DFL)
