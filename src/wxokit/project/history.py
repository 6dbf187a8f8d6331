"""Where the commands that run in a project keep its events."""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from wxokit.runtime.destinations import Event, is_event_file
from wxokit.store import StoreError, is_database, normalise_url, open_store
from wxokit.store.jsonl import EventFile
from wxokit.store.sqlite import find_if_current
from wxokit.store.urls import sqlite_path

from .config import Project
from .documents import shown
from .errors import ProjectError

if TYPE_CHECKING:
    from wxokit.store.database import Store


def own_database(project: Project) -> str:
    return normalise_url(str(project.state / "wxokit.db"))


def trace_setting(project: Project) -> str:
    """`WXOKIT_TRACE`, or else the project's own database."""
    return os.environ.get("WXOKIT_TRACE", "").strip() or own_database(project)


def event_file(project: Project) -> EventFile | None:
    """The `.jsonl` file that `WXOKIT_TRACE` names, if it names one."""
    if not is_event_file(setting := trace_setting(project)):
        return None
    return EventFile(_existing(Path(os.path.expanduser(setting))))


def earlier_file(project: Project) -> EventFile | None:
    """Where projects kept their events before they had a database. It counts as part of the project's own."""
    path = project.state / "trace.jsonl"
    is_own = is_database(setting := trace_setting(project)) and normalise_url(setting) == own_database(project)
    return EventFile(path) if is_own and path.is_file() else None


@contextmanager
def open_history(project: Project, progress: Callable[[str], None], *, create: bool = False) -> Iterator["Store"]:
    """The project's store, for a command: whatever goes wrong with it is a `ProjectError`."""
    if not is_database(setting := trace_setting(project)):
        raise ProjectError("WXOKIT_TRACE does not name a database. Unset it to use the project's own, or name one.")
    try:
        url, earlier = normalise_url(setting), earlier_file(project)
        if (path := sqlite_path(url)) and not create and not earlier:
            _existing(path)
        if url == own_database(project):
            project.make_state()
        with open_store(url) as store:
            if earlier:
                store.absorb(earlier)
                if earlier.skipped:
                    progress(
                        f"warning: {shown(earlier.path)}: passed over {earlier.skipped} lines that are not events."
                    )
            yield store
    except StoreError as error:
        raise ProjectError(str(error)) from None


def read_history(project: Project, progress: Callable[[str], None], identifier: str | None) -> tuple[str, list[Event]]:
    """The store's name, and the events that the identifier names there, or with none those of the last call."""
    with suppress(StoreError):
        path = sqlite_path(normalise_url(trace_setting(project)))
        is_ready = path and os.path.isfile(path) and not earlier_file(project)
        if path and is_ready and (events := find_if_current(path, identifier)) is not None:
            return shown(path), events
    with open_history(project, progress) as store:
        return shown(store.path) if store.path else store.name, store.find(identifier) if identifier else store.latest()


def _existing(path: Path) -> Path:
    try:
        # Not by opening it: closing a SQLite file would release this process's locks on it.
        is_usable = stat.S_ISREG(path.stat().st_mode) and os.access(path, os.R_OK)
    except FileNotFoundError:
        raise ProjectError(f"{shown(path)} does not exist yet. `wxokit call` and `wxokit check` write it.") from None
    except OSError:
        is_usable = False
    if not is_usable:
        raise ProjectError(f"{shown(path)} is not a file that can be read. Check WXOKIT_TRACE.")
    return path
