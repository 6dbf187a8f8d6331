"""The database, collector and OTLP destinations, through tools and `write_audit`."""

import asyncio
import json
import logging
import os
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from starlette.applications import Starlette
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from wxokit import ToolError, observable_tool, write_audit
from wxokit.runtime.destinations import AuditError
from wxokit.runtime.events import Call, Source, current_call
from wxokit.store import batching, flush, open_store
from wxokit.timeline.app import create_timeline

TOKEN = "the-collectors-own-token"


@observable_tool(domain="math")
def double(n: int, case_id: str = "2024/001", password: str = ""):
    """Double a number."""
    if n < 0:
        raise ToolError("Send a number from 0 up.")
    return n * 2


def logged(caplog):
    return [json.loads(each.message) for each in caplog.records if (each.name, each.levelno) == ("wxokit.trace", 20)]


def python(code, url, **options):
    return subprocess.Popen([sys.executable, "-c", code], env=os.environ | {"WXOKIT_TRACE": url}, text=True, **options)


@contextmanager
def port_of_our_own(*, listening):
    """It refuses connections, or takes them and never answers."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        if listening:
            held.listen()
        yield held.getsockname()[1]


def test_calls_from_many_threads_all_arrive(store, database_url, event_schema):
    os.environ["WXOKIT_TRACE"] = database_url
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: double(n=str(n), case_id="2024/001", password="hunter2"), range(300)))
    flush()
    events = store.find("2024/001")
    assert sorted(event["output"] for event in events if event["status"] == "completed") == list(range(0, 600, 2))
    assert len(events) == 600
    assert "hunter2" not in json.dumps(events)
    event_schema.validate(events[0])


def test_write_audit_has_committed_when_it_returns(store, database_url):
    os.environ["WXOKIT_TRACE"] = database_url

    @observable_tool
    def run_case(reference: str):
        """Run."""
        write_audit(reference, "case.opened")
        seen = [event["event"] for event in store.case(reference)]
        write_audit(reference, "tool.run_case.completed", {"cost": 3})
        return seen

    assert run_case.fn("C-1") == ["tool.run_case.started", "case.opened"]
    assert [event.get("data") for event in store.case("C-1")] == [None, None, {"completed": {"cost": 3}}]


def test_no_acknowledged_audit_event_is_lost_to_kill_9(store, database_url):
    code = "from wxokit import write_audit\nfor n in range(10**9): write_audit('C-1', 'seen', n); print(n, flush=True)"
    with python(code, database_url, stdout=subprocess.PIPE) as process:
        acknowledged = [int(process.stdout.readline()) for _ in range(100)]
        process.kill()
        acknowledged += map(int, process.stdout.read().split())
    assert [event["data"] for event in store.case("C-1")][: len(acknowledged)] == acknowledged


@pytest.mark.skipif(not hasattr(os, "fork"), reason="forks")
def test_a_process_and_its_fork_deliver_their_events_as_they_exit(store, database_url):
    code = """if True:
        import atexit, os
        from wxokit.runtime.events import Call, Source, write_audit
        def call(name): Call(Source(name, kind="python")).start({"case_id": "C-1"})
        write_audit("C-1", "connected")
        call("before")
        if os.fork():
            os.wait()
            atexit.register(call, "last")
            call("parent")
        else:
            call("child")
    """
    with python(code, database_url, stderr=subprocess.PIPE) as process:
        assert "log" not in process.stderr.read()
    assert [event["tool"] for event in store.case("C-1")] == [None, "before", "child", "parent", "last"]


@pytest.mark.parametrize("url", ["postgresql://app:hunter2@127.0.0.1:{port}/app", "{tmp}/file/a.db", "sqlite://"])
def test_a_database_that_is_down_fails_write_audit_and_no_call(caplog, tmp_path, url):
    (tmp_path / "file").touch()
    with port_of_our_own(listening=False) as port:
        os.environ["WXOKIT_TRACE"] = url.format(port=port, tmp=tmp_path)
        assert double(n=1).content == 2
        with pytest.raises(AuditError, match="was not committed") as caught:
            write_audit("C-1", "seen")
    assert [event["event"] for event in logged(caplog)] == ["tool.double.started", "tool.double.completed", "seen"]
    assert [record.levelno for record in caplog.records].count(logging.WARNING) == 1
    assert "hunter2" not in caplog.text + str(caught.value)


def test_dropped_connections_are_made_again(postgres_url):
    os.environ["WXOKIT_TRACE"] = postgres_url
    write_audit("C-1", "before")
    with psycopg.connect(postgres_url) as connection:
        others = "datname = current_database() AND pid <> pg_backend_pid()"
        assert connection.execute(
            f"SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity WHERE {others}"
        ).rowcount
    write_audit("C-1", "after")
    with open_store(postgres_url) as store:
        assert [event["event"] for event in store.case("C-1")] == ["before", "after"]


def test_past_its_capacity_the_queue_spills_into_the_log(caplog, make_event):
    stuck, released, delivered = threading.Event(), threading.Event(), []

    def deliver(events):
        stuck.set()
        released.wait()
        delivered.extend(events)

    write, event = batching.Batching(deliver), make_event()
    write(event)
    stuck.wait()
    for _ in range(batching.CAPACITY + 3):
        write(event)
    released.set()
    write.flush()
    assert (len(delivered), len(logged(caplog))) == (1 + batching.CAPACITY, 3)


def test_a_pinned_step_that_is_replayed_adds_nothing(store, database_url):
    os.environ["WXOKIT_TRACE"] = database_url
    for _ in range(2):
        call = Call(Source("upload", kind="step"))
        call.trace_id, call.parent_id, call.case_id = "a" * 32, "b" * 16, "C-1"
        call.pin("3")
        call.began_at, call.ended_at = 1e9, 1e9 + 2
        call.start({})
        running = current_call.set(call)
        write_audit(None, "sent")
        write_audit(None, "sent")
        current_call.reset(running)
        call.complete("done")
    flush()
    assert [(event["event"], event["duration_ms"]) for event in store.case("C-1")] == [
        ("step.upload.started", None),
        ("step.upload.completed", 2000),
        ("sent", None),
        ("sent", None),
    ]


@pytest.fixture
def collector(serve, tmp_path, monkeypatch):
    # A busy machine must not be taken for a collector that is down.
    monkeypatch.setattr("wxokit.runtime.collector.TIMEOUT", 30)
    os.environ["WXOKIT_TRACE_TOKEN"] = TOKEN
    with open_store(str(tmp_path / "a.db")) as store, serve(create_timeline(store, token="r" * 16)) as url:
        os.environ["WXOKIT_TRACE"] = url
        yield store


def test_the_collector_has_a_calls_events_when_the_call_returns(collector):
    double(n=1, case_id="2024/001")
    assert [event["status"] for event in collector.case("2024/001")] == ["started", "completed"]


def test_an_event_loop_hands_its_events_to_a_thread_that_splits_them(collector):
    async def serve():
        for n in range(600):
            double.fn(n, "C-1")

    asyncio.run(serve())
    flush()
    assert len(collector.find("C-1")) == 1_200


def test_a_wrong_token_is_named_and_the_events_are_logged(collector, caplog):
    os.environ["WXOKIT_TRACE_TOKEN"] = "not-the-collectors-token"
    assert double(n=1).content == 2
    assert "answered 401: check WXOKIT_TRACE_TOKEN" in caplog.text
    assert (len(logged(caplog)), collector.latest()) == (2, [])


@pytest.mark.parametrize("listening", [False, True], ids=["down", "hanging"])
def test_a_collector_that_does_not_answer_is_tried_once(caplog, listening):
    with port_of_our_own(listening=listening) as port:
        os.environ.update(WXOKIT_TRACE=f"http://127.0.0.1:{port}", WXOKIT_TRACE_TOKEN=TOKEN)
        assert double(n=1).content == 2
        write_audit("C-1", "seen")
    assert [record.levelno for record in caplog.records] == [logging.WARNING, *[logging.INFO] * 3]
    assert TOKEN not in caplog.text


def test_the_token_follows_no_redirect(serve, caplog):
    asked = []

    def answer(request):
        asked.append(request.url.path)
        return RedirectResponse("/elsewhere")

    with serve(Starlette(routes=[Route("/{any}", answer, methods=["POST"])])) as url:
        os.environ.update(WXOKIT_TRACE=url, WXOKIT_TRACE_TOKEN=TOKEN)
        double(n=1)
    assert (asked, len(logged(caplog))) == (["/events"], 2)


@pytest.fixture
def spans(serve):
    """The spans that reach an OTLP endpoint, decoded by OpenTelemetry's own protocol classes."""
    found = []

    async def receive(request):
        for resource in ExportTraceServiceRequest.FromString(await request.body()).resource_spans:
            found.extend(span for scope in resource.scope_spans for span in scope.spans)
        return Response()

    with serve(Starlette(routes=[Route("/v1/traces", receive, methods=["POST"])])) as url:
        # The token only makes this a destination that no earlier test has set up.
        os.environ.update(WXOKIT_TRACE="otlp", OTEL_EXPORTER_OTLP_ENDPOINT=url, WXOKIT_TRACE_TOKEN=url)
        yield found


def attributes(span):
    return {each.key: each.value.string_value for each in span.attributes if each.value.HasField("string_value")}


def test_otlp_spans_follow_the_genai_conventions(spans):
    @observable_tool
    def outer(case_id: str):
        """Call another."""
        write_audit(None, "case.opened", {"private": 1})
        double.fn("-1")

    before = time.time_ns() - 10**9
    with pytest.raises(ToolError):
        outer.fn("2024/001")
    flush()
    audit, inner, root = spans
    assert [span.name for span in spans] == ["audit case.opened", "execute_tool double", "execute_tool outer"]
    assert attributes(inner) == {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "double",
        "gen_ai.tool.call.id": inner.span_id.hex(),
        "gen_ai.tool.type": "function",
        "error.type": "ToolError",
        "wxokit.kind": "python",
        "wxokit.status": "failed",
        "wxokit.case_id": "2024/001",
        "wxokit.domain": "math",
    }
    assert "private" not in str(audit)
    assert (inner.kind, inner.status.code) == (inner.SPAN_KIND_INTERNAL, inner.status.STATUS_CODE_ERROR)
    assert {(span.trace_id, span.parent_span_id) for span in (audit, inner)} == {(root.trace_id, root.span_id)}
    assert before < root.start_time_unix_nano < root.end_time_unix_nano


def test_otlp_carries_redacted_content_when_asked_to(spans):
    os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "true"
    double(n="21", password="hunter2")
    flush()
    shown = attributes(*spans)
    assert json.loads(shown["gen_ai.tool.call.arguments"]) == {"n": 21, "password": "[redacted]"}
    assert shown["gen_ai.tool.call.result"] == "42"


def test_spans_that_are_not_taken_go_to_the_log(serve, caplog):
    with serve(Starlette()) as url:
        os.environ.update(WXOKIT_TRACE="otlp", OTEL_EXPORTER_OTLP_ENDPOINT=url, WXOKIT_TRACE_TOKEN=url)
        double(n=1)
        flush()
    assert logged(caplog)[-1]["output"] == 2
