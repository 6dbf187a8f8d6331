"""Where meta-tools keep their runs, and how soon a dead process's runs are taken over."""

import logging
import math
import os
from pathlib import Path

from wxokit.runtime.destinations import is_event_file
from wxokit.store import StoreError, is_database, normalise_url

DATABASE_VARIABLE = "WXOKIT_DATABASE"
LEASE_VARIABLE = "WXOKIT_LEASE_SECONDS"


def database_setting(events: str = "") -> str:
    """Unless they have a database of their own, runs are kept where events are: by default, in `WXOKIT_TRACE`."""
    if own := os.environ.get(DATABASE_VARIABLE, "").strip():
        try:
            return normalise_url(own)
        except StoreError as error:
            raise StoreError(f"{DATABASE_VARIABLE} names no database. {error}") from None
    trace = events or os.environ.get("WXOKIT_TRACE", "").strip()
    if is_database(trace):
        return trace
    if is_event_file(trace):
        return str(Path(trace).with_suffix(".runs.db"))
    from wxokit.project.config import Project

    path = Project(Path.cwd()).make_state() / "wxokit.db"
    logging.getLogger("wxokit.runs").warning(
        "Runs are kept in %s. To choose the place, set %s.", path, DATABASE_VARIABLE
    )
    return str(path)


def lease_seconds() -> float:
    given = os.environ.get(LEASE_VARIABLE, "").strip() or "10"
    try:
        if 1 <= (lease := float(given)) < math.inf:
            return lease
    except ValueError:
        pass
    raise StoreError(f"{LEASE_VARIABLE} is {given!r}. Set it to a number of seconds, 1 or more.")
