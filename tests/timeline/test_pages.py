"""What the pages find, in both databases."""

import html
import json
import re
from collections import Counter

import httpx
import pytest

from wxokit.runtime.secrets import case_alias
from wxokit.store import open_store, queries
from wxokit.store.figures import ToolFigures, tool_figures
from wxokit.store.queries import Filter
from wxokit.timeline import pages
from wxokit.timeline.app import create_timeline
from wxokit.timeline.waterfall import waterfalls

TOKEN = "the-token-of-the-reader"


def at(second):
    return f"2020-01-02T{int(second) // 3600:02}:00:{second % 3600:09.6f}Z"


@pytest.fixture
def store(database_url):
    with open_store(database_url) as store:
        yield store


@pytest.fixture
def client(serve, store):
    with serve(create_timeline(store, token=TOKEN)) as url, httpx.Client(base_url=url, timeout=30) as client:
        client.get("/", params={"token": TOKEN})
        yield client


def test_cases_and_calls_are_searched_and_filtered(store, make_event):
    started = make_event(case_id="2024/001", status="started", ts=at(1), input={"user": 'J"Perez_%'})
    ended = started | {"id": "e" * 32, "status": "failed", "ts": at(5), "error": {"type": "E", "message": "No."}}
    running = make_event(case_id="C-2", status="started", tool="upload", kind="mcp", ts=at(3))
    step = make_event(case_id="C-2", kind="step", tool="zip", ts=at(2))
    caseless = make_event(ts=at(4))
    store.append([started, ended, running, step, caseless])

    def calls(**wanted):
        return queries.calls(store, Filter(**wanted), None, 10).items

    def cases(**wanted):
        return [(case.id, case.calls, case.errors) for case in queries.cases(store, Filter(**wanted), None, 10).items]

    assert calls() == [ended, caseless, running]
    assert calls(status="started") == calls(kind="mcp") == calls(tool="upload") == [running]
    assert calls(status="errors") == calls(text='j"perez_%') == calls(since=at(4.5)) == [ended]
    assert calls(kind="step") == calls(tool="zip") == [step]
    assert calls(text="%%") == calls(text="\0") == []
    assert cases() == [("2024/001", 1, 1), ("C-2", 1, 0)]
    assert cases(status="errors") == cases(text="2024/0") == cases(since=at(4)) == [("2024/001", 1, 1)]
    assert cases(tool="zip") == [("C-2", 1, 0)]
    assert queries.tool_names(store) == ["lookup", "upload", "zip"]


def test_a_search_in_sqlite_ignores_the_case_of_accented_letters(tmp_path, make_event):
    with open_store(str(tmp_path / "events.db")) as store:
        store.append([event := make_event(output="JOSÉ Muñoz [a^b]*?")])
        for text, found in {
            "josé MUÑOZ": [event],
            "ñoz [a^b]*?": [event],
            "é*z": [],
            "ñ?z": [],
            "ÑOZ": [event],
            "Ñé": [],
        }.items():
            assert queries.calls(store, Filter(text), None, 10).items == found


def test_a_case_shows_its_run_and_not_the_call_that_asked_about_it(store, client, make_event):
    shown = {"run.rejected": "rejected", "run.expired": "expired", "run.waiting": "waiting", "run.failed": "run failed"}
    shown |= {"approval.approved": "running", "run.resumed": "running", "run.completed": "completed"}
    for name in shown:
        audit = {"case_id": name, "kind": "audit", "status": None, "data": None}
        store.append([make_event(**audit, event=each, ts=at(1)) for each in ("run.waiting", name, "run.own")])
        store.append([make_event(case_id=name, ts=at(2))])
    page = client.get("/").text
    assert dict(re.findall(r'(?s)/case\?id=([\w.]+).*?class="status \w+">([\w ]+)<', page)) == shown


def test_each_tools_figures(store, client, make_event):
    repairs = [{"path": f"ids[{n}]", "rule": "quoted-scalar", "from": "1"} for n in range(3)]
    store.append(
        [make_event(duration_ms=n, repairs=repairs[: n % 4], ts=at(2)) for n in range(1, 100)]
        + [make_event(status=status, duration_ms=100, ts=at(2)) for status in ("failed", "refused", "started")]
        + [make_event(tool="earlier", ts=at(0))]
    )
    counted = Counter({("ids[]", "quoted-scalar"): 75})
    assert tool_figures(store, at(1)) == [ToolFigures("lookup", "python", 101, 1, 1, 50, 95, 75, counted)]
    shown = re.sub(r"(<.*?>|\s)+", " ", client.get("/tools?period=all").text)
    assert "lookup Python 101 2.0% 1 1 50.0 ms 95.0 ms 74.3%" in shown
    assert "ids[] lookup quoted-scalar 75 74.3%" in shown


def test_paging_shows_each_row_once(store, client, make_event, monkeypatch):
    monkeypatch.setattr(pages, "ROWS", 2)
    monkeypatch.setattr(pages, "SPANS", 2)
    store.append([make_event(case_id=f"C-{n}", trace_id="a" * 32, tool=f"tool-{n}", ts=at(n // 3)) for n in range(5)])
    for url in ("/", "/calls?q=tool", "/case?id=C-0", "/trace?id=aaaaaa"):
        seen = []
        while url:
            page = re.sub(r"(?s)<select.*?</select>", "", client.get(url).text)
            seen += re.findall(r">tool-(\d)<", page)
            url = (older := re.search(r'href="([^"]*)">Older', page)) and html.unescape(older[1])
        assert sorted(seen) == list("01234")


def test_any_case_id_has_a_page_and_mistakes_are_explained(store, client, make_event):
    names = ["2024/001", "..", "a&id=b#c %2F", "ñ 😀", "<b>"]
    store.append([make_event(case_id=name) for name in names])
    links = re.findall(r'href="(/case\?.*?)"', client.get("/").text)
    titles = [re.search(r"<h1>Case (.*)</h1>", client.get(html.unescape(link)).text)[1] for link in links]
    assert titles == [html.escape(name) for name in reversed(names)]
    wrong = {"/case?id=%00": 404, "/case": 404, "/trace?id=abcdef": 404, "/nowhere": 404, "/trace?id=x": 400}
    wrong |= {"/?before=x": 400, "/tools?period=x": 400, "/runs?page=0": 400, f"/calls?q={'x' * 201}": 400}
    wrong |= {"/calls?tool=%00&status=%ff&kind=%00&path=1&request=1": 200}
    wrong |= {f"/?before={at(1)}1&_Context__self=1": 200}
    assert {url: client.get(url).status_code for url in wrong} == wrong


def test_a_case_whose_id_looks_like_a_token_is_found_by_it(store, client, make_event):
    ids = ["Zk3vQ9xT1mB7cW2pL8dR5nY0hJ4sF6gA", "Qp7Lm2Xc9Vb4Nz1Kd8Rf3Ty6Wg0Hj5Sa"]
    store.append([make_event(case_id=case_alias(each), output=f"output-{n}") for n, each in enumerate(ids)])
    assert re.findall(r"output-\d", client.get("/case", params={"id": ids[1]}).text) == ["output-1"]
    assert re.findall(r'/case\?id=(.*?)"', client.get("/", params={"q": ids[0]}).text) == [case_alias(ids[0])]


def test_filtered_cases_come_once_each_with_their_whole_totals(store, make_event):
    rows = [("C-1", "failed"), ("C-2", "refused"), ("C-1", "failed"), ("C-2", "completed"), ("C-3", "completed")]
    store.append([make_event(case_id=case, status=status, ts=at(n)) for n, (case, status) in enumerate(rows)])
    first = queries.cases(store, Filter(status="errors"), None, 1)
    second = queries.cases(store, Filter(status="errors"), first.older, 1)
    shown = [(case.id, case.calls, case.errors, case.latest["status"]) for case in first.items + second.items]
    assert (shown, second.older) == ([("C-1", 2, 2, "failed"), ("C-2", 2, 1, "completed")], None)


def test_the_waterfall_nests_spans_and_shortens_long_waits(make_event):
    def span(name, parent, ts, took):
        ids = {"trace_id": "a" * 32, "span_id": name * 16, "parent_id": parent and parent * 16}
        return make_event(tool=name, ts=at(ts), duration_ms=took * 1000, **ids)

    spans = [span("c", "b", 2, 1), span("b", "a", 3, 2), span("d", "a", 4, 2.5), span("a", "f", 4, 4)]
    (trace,) = waterfalls(spans)
    assert [(bar.event["tool"], bar.depth, bar.left, bar.width) for bar in trace.bars] == [
        ("a", 0, 0, 100),
        ("b", 1, 25, 50),
        ("c", 2, 25, 25),
        ("d", 1, 37.5, 62.5),
    ]
    (trace,) = waterfalls([*spans, span("e", "a", 3601, 1)])
    assert (trace.duration_ms, trace.is_to_scale, round(trace.bars[0].width)) == (3_601_000, False, 67)
    (circle,) = waterfalls([span("a", "b", 1, 0), span("b", "a", 1, 0), span("c", "c", 1, 0)])
    assert len(circle.bars) == 3


@pytest.mark.parametrize("source", ["earlier", "named", "log"])
def test_ui_shows_a_file(start_ui, tmp_path, make_event, source):
    path = tmp_path / (".wxokit/trace.jsonl" if source == "earlier" else "old/events.jsonl")
    path.parent.mkdir()
    path.write_text(json.dumps(make_event(case_id="first")) + "\n")
    _, url = start_ui(*["--log", path] * (source == "log"), WXOKIT_TRACE=str(path) * (source == "named"))
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[\w-]{32}", url)
    with path.open("a") as file:
        file.write(json.dumps(make_event(case_id="second")) + "\n")
    page = httpx.get(url, follow_redirects=True, timeout=30).text
    assert re.findall(r"/case\?id=(\w+)", page) == (["first"] if source == "log" else ["second", "first"])
    assert "Read only" in page
