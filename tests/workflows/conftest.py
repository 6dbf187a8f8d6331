import os
import time

import pytest

from wxokit.backend import engine, lifecycle
from wxokit.backend.runs import open_runs
from wxokit.store import flush, open_store


@pytest.fixture
def until():
    """Wait for something to be true, and give it."""

    def until(look):
        deadline = time.monotonic() + 60
        while not (found := look()):
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.02)
        return found

    return until


@pytest.fixture
def own_tools(monkeypatch, tmp_path, until, _own_environment):
    """The test's meta-tools are this process's only ones, and end with it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(lifecycle, "_tools", {})
    monkeypatch.setattr(lifecycle, "_CATCHING_UP", 0)
    # DBOS would sleep for a second, even with nothing to wait for.
    monkeypatch.setattr(engine, "_TIME_TO_FINISH", 0)
    yield
    if running := lifecycle._engine:
        until(lambda: not running.ledger.busy(running.names))
    lifecycle.stop()


@pytest.fixture
def durable(database_url, own_tools):
    os.environ["WXOKIT_TRACE"] = database_url


@pytest.fixture
def stored(database_url, event_schema):
    """Call it for a case's events in the database."""

    def stored(case_id):
        flush()
        with open_store(database_url) as store:
            events = list(store.case(case_id))
        for event in events:
            event_schema.validate(event)
        return events

    return stored


@pytest.fixture
def runs(database_url):
    """The runs as the timeline has them."""
    opened = open_runs(database_url)
    yield opened
    opened.close()
