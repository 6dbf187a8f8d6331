"""The collector against a bare `executemany`, and the timeline's pages in a small store and a large one."""

import http.client
import json
import random
import time
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime, timedelta
from itertools import count, islice
from urllib.parse import quote, urlsplit

from harness import WXOKIT, Table, duration, main, medians, ratio, seconds, serving

from wxokit.store import open_store, sqlite
from wxokit.store.database import timestamp
from wxokit.store.rows import COLUMNS, row

INGEST_TARGET, ROUNDS, BATCHES, BATCH = 0.5, 11, 10, 500
PAGE_TARGET, SMALL, LARGE, VIEWS = 2.0, 10_000, 1_000_000, 200
EVENTS_A_CASE = 20
TOKEN = "the-collectors-own-token"


def events():
    """Cases of two calls, each with four steps. Eight cases are under way at a time, so their events are mixed."""
    generator, began = random.Random(0), datetime.now(UTC) - timedelta(days=6)
    clock = (timestamp(began + timedelta(milliseconds=500 * tick)) for tick in count())

    # Like real ones, they start with the second.
    ids = (f"{tick // 2:08x}{generator.randbytes(12).hex()}" for tick in count())

    def span(case_id, trace_id, parent_id, tool, children=()):
        started = {
            "v": 1,
            "id": next(ids),
            "ts": next(clock),
            "event": f"tool.{tool}.started",
            "trace_id": trace_id,
            "span_id": generator.randbytes(8).hex(),
            "parent_id": parent_id,
            "case_id": case_id,
            "tool": tool,
            "domain": "cases",
            "kind": "step" if parent_id else "openapi",
            "status": "started",
            "duration_ms": None,
            "input": {"case_id": case_id, "company": 4711, "profiles": ["p-1", "p-2"]},
            "repairs": [] if parent_id else [{"path": "company", "rule": "quoted-scalar", "from": "4711"}],
            "output": None,
            "error": None,
        }
        yield started
        for child in children:
            yield from span(case_id, trace_id, started["span_id"], child)
        ending = {"id": next(ids), "ts": next(clock), "event": f"tool.{tool}.completed"}
        yield started | ending | {"status": "completed", "duration_ms": generator.random() * 99, "output": {"ok": True}}

    def case(number):
        for tool in ("run_case", "close_case"):
            yield from span(f"2024/{number}", generator.randbytes(16).hex(), None, tool, ("get", "find", "zip", "send"))

    for first in count(0, 8):
        for together in zip(*map(case, range(first, first + 8)), strict=True):
            yield from together


@contextmanager
def ui(path):
    """A function that makes one request of `wxokit ui`, signed in and over a kept connection."""
    variables = {"WXOKIT_TRACE": str(path), "WXOKIT_TRACE_TOKEN": TOKEN}
    with ExitStack() as stack:
        url = urlsplit(stack.enter_context(serving([*WXOKIT, "ui", "--port", "0"], path.parent, variables))[1])
        connection = stack.enter_context(closing(http.client.HTTPConnection(url.netloc)))
        headers, used = {"Authorization": f"Bearer {TOKEN}"}, time.monotonic()

        def ask(target, status=200, body=None):
            nonlocal used
            if time.monotonic() - used > 3:  # uvicorn drops an idle connection
                connection.close()
            connection.request("POST" if body else "GET", target, body, headers)
            answer = connection.getresponse()
            content, used = answer.read(), time.monotonic()
            assert answer.status == status, content
            return answer, content

        headers["Cookie"] = ask(f"/?{url.query}", 303)[0].headers["Set-Cookie"].partition(";")[0]
        yield ask


def ingest(folder):
    with open_store(str(folder / "bare.db")) as store:
        store.append([])
    insert = f"INSERT INTO wxokit_events ({','.join(COLUMNS)}) VALUES ({','.join('?' * len(COLUMNS))})"
    source, rounds = events(), []
    with closing(sqlite.connect(folder / "bare.db")) as bare, ui(folder / "collected.db") as ask:

        def execute(rows):
            with bare:
                bare.executemany(insert, rows)

        for _ in range(ROUNDS):
            batches = [list(islice(source, BATCH)) for _ in range(BATCHES)]
            posting = sum(seconds(ask, "/events", 204, "\n".join(map(json.dumps, each))) for each in batches)
            rounds.append((posting, sum(seconds(execute, list(map(row, each))) for each in batches)))
    with closing(sqlite.connect(folder / "collected.db")) as collected:
        assert collected.execute("SELECT count(*) FROM wxokit_events").fetchone() == (ROUNDS * BATCHES * BATCH,)
    table, kept = Table("The collector", "Events a second", "`executemany`", "Share", "Target"), ratio(rounds, 1, 0)
    rates = (f"{BATCHES * BATCH / each:,.0f}" for each in medians(rounds))
    table.row(*rates, f"{kept:.0%}", f"{INGEST_TARGET:.0%}", met=kept >= INGEST_TARGET)
    return table.met


def pages(folder):
    with ExitStack() as stack:
        sites = {}
        for size in (SMALL, LARGE):
            with open_store(str(folder / f"{size}.db")) as store:
                source = islice(events(), size)
                while batch := list(islice(source, 50_000)):
                    store.append(batch)
            sites[size] = stack.enter_context(ui(folder / f"{size}.db"))

        def view_a_case(size):
            case_id = f"2024/{random.randrange(size // EVENTS_A_CASE - 8)}"
            assert sites[size](f"/case?id={quote(case_id)}")[1].count(b"<details") == EVENTS_A_CASE // 2

        def scan(size):
            with closing(sqlite.connect(folder / f"{size}.db")) as bare:
                assert not bare.execute("SELECT seq FROM wxokit_events WHERE body LIKE '%absent%'").fetchall()

        def compare(label, view, times, most=None):
            small, large = medians([seconds(view, size) for size in sites] for _ in range(times))
            target, met = (f"at most {most:g}x", large / small <= most) if most else ("", True)
            table.row(label, duration(small), duration(large), f"{large / small:.1f}x", target, met=met)

        table = Table("The timeline", "Page", f"{SMALL:,} events", f"{LARGE:,}", "Growth", "Target")
        compare("a case", view_a_case, VIEWS, PAGE_TARGET)
        for label, target, times in (
            ("cases", "/", 21),
            ("calls", "/calls", 21),
            ("cases with errors, of which there are none", "/?status=errors", 21),
            ("tools, over all events", "/tools", 5),
            ("a search that finds nothing", "/calls?q=absent", 5),
        ):
            compare(label, lambda size, target=target: sites[size](target), times)
        compare("its floor: a bare `LIKE` over the table", scan, 5)
    return table.met


if __name__ == "__main__":
    main(lambda folder: all([ingest(folder), pages(folder)]))
