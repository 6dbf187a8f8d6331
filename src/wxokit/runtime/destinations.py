"""Where events go: `WXOKIT_TRACE` names the place. No destination ever fails a call."""

import logging
import os
import sys
import threading
from collections.abc import Callable
from functools import lru_cache
from importlib import import_module
from time import monotonic
from typing import Any

from pydantic_core import to_json

from .redaction import Redactor

Event = dict[str, Any]
#: One that can wait until an event is safe also has `commit(event)`, which raises `AuditError` if it is not.
Destination = Callable[[Event], None]

# The platform keeps the last 20 KB of a call's log.
LOG_LINE_LIMIT = 4_000
MORE_REPAIRS = {"path": "", "rule": "cut", "from": "more repairs were made"}
_PAYLOADS = ("input", "output", "data", "error")

logger = logging.getLogger("wxokit.trace")
if logger.level == logging.NOTSET:
    logger.setLevel(logging.INFO)


class AuditError(Exception):
    """`write_audit` could not commit its event to the database."""


def warn(problem: object) -> None:
    _log(logging.WARNING, f"{str(problem).rstrip('.')}. Events go to the log.")


def to_log(event: Event) -> None:
    if logger.isEnabledFor(logging.INFO):
        _log(logging.INFO, _log_line(event))


def _log(level: int, line: str) -> None:
    if logger.hasHandlers():
        logger.log(level, line)
    else:
        logging.StreamHandler(sys.stderr).emit(logging.makeLogRecord({"msg": line}))


def _log_line(event: Event) -> str:
    """The event as JSON, with its values cut further and further until it fits."""
    line = to_json(event)
    for size in (2_000, 800, 300, 100):
        if len(line) <= LOG_LINE_LIMIT:
            return line.decode()
        shrink, limits = Redactor().clean, {"text_limit": size // 2, "value_limit": size}
        smaller = event | {name: shrink(event[name], **limits) for name in _PAYLOADS if event.get(name)}
        if event["error"]:
            smaller["error"] = {name: shrink(text, **limits) for name, text in event["error"].items()}
        kept = [
            fix | {"from": shrink(fix["from"], text_limit=40, value_limit=100)}
            for fix in event["repairs"][: size // 200]
        ]
        smaller["repairs"] = kept + [MORE_REPAIRS] * (len(kept) < len(event["repairs"]))
        line = to_json(smaller)
    if len(line) > LOG_LINE_LIMIT:
        names = {name: event[name][:100] for name in ("event", "case_id", "tool", "domain") if event[name]}
        line = to_json(smaller | names | {name: {"[cut]": "too large"} for name in _PAYLOADS[:3] if event.get(name)})
    return line.decode()


class EventFile:
    """Appends each event as one write, so that threads and processes can share the file."""

    def __init__(self, path: str) -> None:
        self._descriptor = -1
        self._path = os.path.abspath(os.path.expanduser(path))
        self._lock = threading.Lock()
        self._warned = False
        self._next_look = 0.0

    def append(self, event: Event) -> None:
        line = to_json(event) + b"\n"
        try:
            with self._lock:
                if monotonic() >= self._next_look:
                    self._keep_open()
                written = os.write(self._descriptor, line)
                while written < len(line):
                    written += os.write(self._descriptor, line[written:])
        except OSError as error:
            if not self._warned:
                self._warned = True
                warn(f"Cannot write {self._path} ({error.strerror})")
            to_log(event)

    def _keep_open(self) -> None:
        """Open the file, or open it again if it was deleted: writes to it would succeed, and be lost."""
        if self._descriptor < 0 or not os.fstat(self._descriptor).st_nlink:
            self._close()
            os.makedirs(os.path.dirname(self._path), exist_ok=True)
            flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0)
            self._descriptor = os.open(self._path, flags, 0o600)
        # Looking costs as much as writing, so a burst of events shares one look.
        self._next_look = monotonic() + 0.001

    def _close(self, close: Callable[[int], None] = os.close) -> None:
        descriptor, self._descriptor = self._descriptor, -1
        if descriptor >= 0:
            close(descriptor)

    __del__ = _close


def is_event_file(setting: str) -> bool:
    return setting.lower().endswith(".jsonl") and "://" not in setting


def is_collector(setting: str) -> bool:
    return setting.lower().startswith(("http://", "https://"))


@lru_cache(maxsize=1)
def destination(setting: str, token: str = "") -> Destination | None:
    """The destination that a value of `WXOKIT_TRACE` names, or None for `off`. `token` is a collector's."""
    setting = setting.strip()
    if setting.lower() == "off":
        return None
    if setting.lower() in ("", "log"):
        return to_log
    if is_event_file(setting):
        return EventFile(setting).append
    # A built tool holds this module under another name, and nothing of the package that supplies the rest.
    if __name__ == "wxokit.runtime.destinations":
        supplied: Destination = import_module("wxokit.store.destinations").destination(setting, token)
        return supplied
    if is_collector(setting):
        from .collector import ToCollector

        return ToCollector(setting, token)
    # The value is not repeated, since it may be a URL with a password.
    warn("In a built tool, WXOKIT_TRACE can be `log`, `off`, a .jsonl path or a collector's URL")
    return to_log
