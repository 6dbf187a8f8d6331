"""The destinations that need the installed package. `runtime.destinations` finds this module by name."""

import asyncio
import weakref
from collections.abc import Sequence

from wxokit.runtime.destinations import Destination, Event, is_collector, to_log, warn

from . import open_store
from .batching import Batching, Committing
from .urls import StoreError, is_database


def destination(setting: str, token: str) -> Destination:
    if is_database(setting):
        return _to_database(setting)
    if is_collector(setting):
        return _to_collector(setting, token)
    if setting.lower() != "otlp":
        # The value is not repeated, since it may be a URL with a password.
        warn("WXOKIT_TRACE is not `log`, `off`, `otlp`, a .jsonl path, a database or a collector's URL")
        return to_log
    try:
        from .otlp import Exporter

        return Batching(Exporter())
    except ImportError:
        warn("WXOKIT_TRACE=otlp needs OpenTelemetry. Install wxokit with its `otlp` extra")
    except (ValueError, RuntimeError) as error:
        warn(f"OpenTelemetry refuses its OTEL_* settings ({type(error).__name__})")
    return to_log


def _to_database(url: str) -> Destination:
    try:
        store = open_store(url)
    except StoreError as error:
        problem = str(error)

        def refuse(events: Sequence[Event]) -> None:
            raise StoreError(problem)

        # Not plainly the log: whoever named a database counts on `write_audit` to raise.
        return Committing(refuse)

    writer = Committing(store.append, store.close)
    weakref.finalize(writer, store.close)
    return writer


def _to_collector(url: str, token: str) -> Destination:
    from wxokit.runtime.collector import ToCollector

    at_once = ToCollector(url, token)
    later = Batching(at_once.send)

    def write(event: Event) -> None:
        # A server's event loop must not wait on the network, least of all for a collector that it serves itself.
        (later if asyncio._get_running_loop() else at_once)(event)

    return write
