import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import NullPool, create_engine

from wxokit.store import StoreError, normalise_url, open_store, queries
from wxokit.store.figures import tool_figures
from wxokit.store.jsonl import EventFile
from wxokit.store.migrations import upgrade
from wxokit.store.rows import FORMAT, VERSION_TABLE, inserts, row
from wxokit.store.tables import metadata
from wxokit.store.urls import sqlite_path


def day(number):
    return f"2027-01-{number:02}T09:00:00.000000Z"


def test_events_come_back_whole_in_order_and_once(store, make_event):
    late, early, tied = (make_event(case_id="2024/001", ts=day(n), unknown={"kept": [1.5, 10**30]}) for n in (2, 1, 2))
    store.append([late, early, late, make_event(case_id="2024")])
    store.append([tied, early | {"output": "rewritten"}])
    assert list(store.case("2024/001")) == [early, late, tied]
    assert list(store.trace(late["trace_id"])) == [late]


@pytest.mark.parametrize("case_id", ["a\0b", "'; DROP TABLE wxokit_events; --", "%s ? %", "ñ😀" * 2_000], ids=range(4))
def test_any_text_is_a_case_id(store, make_event, case_id):
    event = make_event(case_id=case_id, tool=case_id, output=case_id)
    store.append([event, make_event(case_id="other")])
    assert store.find(case_id) == [event]


def test_a_long_case_is_read_across_pages(store, make_event):
    written = [make_event(case_id="C-1", output=n) for n in range(2_001)]
    store.append(written)
    assert list(store.case("C-1")) == written


def test_a_case_has_its_whole_traces_and_ids_may_be_cut_short(store, make_event):
    started = make_event(status="started", ts=day(1))
    ended = make_event(trace_id=started["trace_id"], span_id=started["span_id"], case_id="C-1", ts=day(3))
    store.append([started, ended, make_event(ts=day(2))])
    for name in ("C-1", started["trace_id"][:6], started["span_id"]):
        assert store.find(name) == [started, ended]
    assert store.latest() == [started, ended]
    assert store.find(started["trace_id"][:5]) == store.find("\udc80" * 6) == []


def test_migrations_make_the_tables_that_the_code_knows(store):
    with store.transaction() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert context.get_current_revision() == FORMAT
        only_in_sqlite = [] if store.path else [("add_index", "wxokit_events_figures")]
        assert [(change, what.name) for change, what in compare_metadata(context, metadata)] == only_in_sqlite


def test_a_store_of_the_first_format_opens_whole(database_url):
    held = [json.loads(line) for line in Path(__file__).with_name("format_1.jsonl").read_bytes().splitlines()]
    if path := sqlite_path(database_url):
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(Path(__file__).with_name("format_1.sql").read_text(encoding="utf-8"))
    else:
        with create_engine(normalise_url(database_url), poolclass=NullPool).begin() as connection:
            upgrade(connection, "0001")
            for statement, values in inserts(list(map(row, held)), "%s"):
                connection.exec_driver_sql(statement, values)
    with open_store(database_url) as store:
        assert [
            event for trace in dict.fromkeys(each["trace_id"] for each in held) for event in store.trace(trace)
        ] == held
        assert store.fetch(f"SELECT version_num FROM {VERSION_TABLE}") == [(FORMAT,)]
        assert len(queries.calls(store, queries.Filter(status="errors"), None, 50).items) == 4
        assert [tool.calls for tool in tool_figures(store, "")] == [4, 2, 1]


def test_a_call_with_many_long_repairs_is_stored(store, make_event):
    repairs = [{"path": os.urandom(100).hex(), "rule": "quoted-scalar", "from": "1"} for _ in range(50)]
    store.append([make_event(repairs=repairs)])
    assert len(tool_figures(store, "")[0].repairs) == 50


def test_a_newer_format_is_refused(store, database_url):
    with store.transaction() as connection:
        connection.exec_driver_sql(f"UPDATE {VERSION_TABLE} SET version_num = '0999'")
    with open_store(database_url) as again, pytest.raises(StoreError, match=r"format 0999.*Upgrade wxokit"):
        again.latest()


def test_processes_that_start_together_share_a_new_database(store, database_url):
    code = "import wxokit.store.database, wxokit.store.migrations; print(flush=True); input()\n"
    code += "from wxokit import write_audit; write_audit('C-1', 'seen')"
    options = {"env": os.environ | {"WXOKIT_TRACE": database_url}, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    processes = [subprocess.Popen([sys.executable, "-c", code], bufsize=0, **options) for _ in range(3)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.write(b"\n")
    for process in processes:
        process.communicate()
    assert [process.returncode for process in processes] == [0, 0, 0]
    assert len(store.find("C-1")) == 3


def test_prune_takes_whole_cases_and_traces_or_nothing(store, make_event):
    old = [make_event(case_id="old", ts=day(1)) for _ in range(1_200)] + [make_event(ts=day(1))]
    active = [make_event(ts=day(1), trace_id="a" * 32), make_event(case_id="active", ts=day(2), trace_id="a" * 32)]
    active.append(make_event(case_id="active", ts=day(9)))
    straddling = [make_event(ts=day(n), trace_id="b" * 32) for n in (1, 9)]
    store.append([*old, *active, *straddling])
    cutoff = datetime(2027, 1, 5, tzinfo=UTC)
    assert (store.prune(cutoff, dry_run=True), store.prune(cutoff), store.prune(cutoff)) == (1_201, 1_201, 0)
    assert (store.find("old"), store.find("active"), store.find("b" * 32)) == ([], active, straddling)


def test_prune_counts_a_trace_that_spans_pages_once(store, make_event):
    event = make_event(ts=day(1))
    store.append([event | {"id": f"{n:032x}", "trace_id": "ab"[n % 2] * 32} for n in range(2_500)])
    cutoff = datetime(2027, 1, 5, tzinfo=UTC)
    assert (store.prune(cutoff, dry_run=True), store.prune(cutoff, keep={"b" * 32})) == (2_500, 1_250)
    assert (len(store.find("a" * 32)), len(store.find("b" * 32))) == (0, 1_250)


def test_a_file_is_absorbed_once_and_followed_as_it_grows(store, make_event, tmp_path):
    first, second, third = (make_event(case_id="C-1", ts=day(n)) for n in (1, 2, 3))
    file, line = EventFile(tmp_path / "events.jsonl"), json.dumps(second) + "\n"
    file.path.write_text(json.dumps(first) + "\nnoise\n" + line[:50])
    store.absorb(file)
    assert store.prune(datetime(2028, 1, 1, tzinfo=UTC)) == 1
    with file.path.open("a") as growing:
        growing.write(line[50:])
    store.absorb(file)
    assert store.find("C-1") == [second]
    file.path.write_text(json.dumps(third) + "\n")
    store.absorb(file)
    assert store.find("C-1") == [second, third]


@pytest.mark.skipif(os.name == "nt", reason="Windows neither deletes open files nor has these modes")
def test_the_file_is_private_and_comes_back_after_deletion(tmp_path, make_event):
    path = tmp_path / "50% of ñ?" / "events.db"
    with open_store(str(path)) as store:
        store.append([make_event()])
        assert {each.stat().st_mode & 0o777 for each in path.parent.iterdir()} == {0o600}
        for each in path.parent.iterdir():
            each.unlink()
        store.append([event := make_event()])
    with open_store(normalise_url(str(path))) as store:
        assert store.latest() == [event]


def test_urls(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert normalise_url("a.db") == normalise_url("sqlite:///a.db") == f"sqlite:///{tmp_path / 'a.db'}"
    assert normalise_url("postgres://u@h/d?sslmode=require") == "postgresql+psycopg://u@h/d?sslmode=require"
    for wrong in ("sqlite://", "sqlite:///:memory:", "mysql://u:hunter2@h/d", "postgresql://u:a@hunter2@127.0.0.1:x/d"):
        with pytest.raises(StoreError, match="postgresql://USER") as caught:
            open_store(wrong)
        assert "hunter2" not in str(caught.value)


def test_errors_name_the_database_and_not_its_password(postgres, tmp_path):
    (tmp_path / "notes.db").write_text("not a database at all, but long enough to be read as one " * 9)
    wrong = f"postgresql://tests:hunter2@{postgres.partition('@')[2]}/postgres"
    for url, message in ((wrong, "password authentication failed"), (str(tmp_path / "notes.db"), "not a database")):
        with open_store(url) as store, pytest.raises(StoreError, match=message) as caught:
            store.latest()
        assert "hunter2" not in str(caught.value)
