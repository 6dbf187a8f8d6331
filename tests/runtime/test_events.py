import asyncio
import functools
import json
import logging
import os
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import ANY

import pytest

from wxokit import Refusal, ToolError, observable_tool, write_audit


@observable_tool(domain="math")
def double(n: int, case_id: str | None = None):
    """Double a number."""
    if n < 0:
        raise ToolError("Send a number from 0 up.")
    return n * 2


def test_a_call_writes_two_events(events):
    assert double(n="21", case_id="C-7").content == 42
    started, completed = events()
    assert started == {
        "v": 1,
        "id": ANY,
        "ts": ANY,
        "event": "tool.double.started",
        "trace_id": ANY,
        "span_id": ANY,
        "parent_id": None,
        "case_id": "C-7",
        "tool": "double",
        "domain": "math",
        "kind": "python",
        "status": "started",
        "duration_ms": None,
        "input": {"n": 21, "case_id": "C-7"},
        "repairs": [{"path": "n", "rule": "quoted-scalar", "from": "21"}],
        "output": None,
        "error": None,
    }
    changed = {"id": ANY, "ts": ANY, "event": "tool.double.completed", "status": "completed", "duration_ms": ANY}
    assert completed == started | changed | {"output": 42}
    assert completed["id"] != started["id"]
    assert completed["ts"] >= started["ts"]


def test_failures_and_refusals_are_raised_and_recorded(events):
    with pytest.raises(ToolError):
        double(n=-1)
    with pytest.raises(Refusal):
        double(n="15.000", case_id="C-7")
    _, failed, _, refused = events()
    assert (failed["status"], failed["error"]) == (
        "failed",
        {"type": "ToolError", "message": "Send a number from 0 up."},
    )
    assert (refused["status"], refused["case_id"], refused["input"]["n"]) == ("refused", "C-7", "15.000")


def test_calls_and_audit_events_hang_under_the_current_call(events):
    @observable_tool
    def outer(case_id: int):
        """Call another tool."""
        write_audit(None, "case.opened", {"token": "abcd"})
        double.fn(1)
        double.fn("x")

    with pytest.raises(Refusal):
        outer.fn(7)
    first, audit, *inner, last = events()
    assert {(event["trace_id"], event["case_id"]) for event in events()} == {(first["trace_id"], "7")}
    assert {event["parent_id"] for event in [audit, *inner]} == {first["span_id"]}
    assert (audit["kind"], audit["status"], audit["data"]) == ("audit", None, {"token": "[redacted]"})
    # Its own arguments were fine, and its body had begun.
    assert last["status"] == "failed"


def test_an_audit_event_outside_any_call(events):
    write_audit("2024/001", "case.closed", {"by": "batch"})
    (event,) = events()
    assert (event["case_id"], event["tool"], event["parent_id"]) == ("2024/001", None, None)


def test_an_audit_of_the_calls_own_lifecycle_adds_no_event_and_loses_nothing(events):
    @observable_tool
    def run_case(reference: str):
        """Run."""
        write_audit(reference, "tool.run_case.started", {"reference": reference})
        write_audit(reference, "tool.run_case.completed", {"cost": 3})
        return "done"

    run_case(reference="C-1")
    started, completed = events()
    assert (started["status"], completed["case_id"], completed["data"]) == (
        "started",
        "C-1",
        {"completed": {"cost": 3}},
    )


def test_the_event_keeps_the_input_as_it_came(events):
    @observable_tool
    def drain(items: list[dict]):
        """Empty the list."""
        items[0].clear()

    drain(items=[{"a": 1}])
    assert events()[-1]["input"] == {"items": [{"a": 1}]}


@observable_tool
async def slow_double(n: int):
    """Double, later."""
    await asyncio.sleep(0)
    write_audit(None, "halfway", n)
    return n * 2


def test_async_tools_from_every_kind_of_caller(events):
    async def from_a_loop():
        return slow_double(n="2").content

    async def together():
        return await asyncio.gather(*(slow_double.fn(n=n) for n in range(5)))

    assert slow_double(n="1").content == 2
    assert asyncio.run(from_a_loop()) == 4
    with ThreadPoolExecutor() as pool:
        assert pool.submit(asyncio.run, from_a_loop()).result(timeout=30) == 4
    assert asyncio.run(together()) == [0, 2, 4, 6, 8]
    inputs = {event["span_id"]: event["input"] for event in events()}
    audits = [event for event in events() if event["kind"] == "audit"]
    assert len(audits) == 8
    assert all(inputs[event["parent_id"]] == {"n": event["data"]} for event in audits)


def test_a_sync_wrapper_around_an_async_function_is_awaited(events):
    async def inner(n: int):
        """Add one."""
        return n + 1

    assert observable_tool(functools.wraps(inner)(lambda **kw: inner(**kw)))(n="1").content == 2
    assert events()[-1]["output"] == 2


def test_a_cancelled_call_ends_as_failed(events):
    @observable_tool
    async def hang():
        """Hang."""
        await asyncio.Event().wait()

    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(hang.fn(), 0.01))
    assert events()[-1]["error"]["type"] == "CancelledError"


def test_threads_share_a_tool_and_a_file(events):
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(lambda n: double(n=str(n)).content, range(500))) == list(range(0, 1000, 2))
    written = events()
    assert len({event["id"] for event in written}) == 1000
    assert {event["parent_id"] for event in written} == {None}
    assert all(event["output"] == 2 * event["input"]["n"] for event in written if event["status"] == "completed")


def test_seeding_random_does_not_repeat_ids(events):
    for _ in range(2):
        random.seed(1)
        double(n=1)
    assert len({event["trace_id"] for event in events()}) == 2


def test_repairs_are_cut_and_say_so(events):
    @observable_tool
    def total(numbers: list[int]):
        """Add up."""
        return sum(numbers)

    assert total.fn(["1"] * 1000) == 1000
    assert [each["rule"] for each in events()[0]["repairs"]] == ["quoted-scalar"] * 50 + ["cut"]


def test_the_log_is_the_default_and_has_its_own_level(caplog, event_schema):
    assert logging.getLogger().level == logging.WARNING
    double(n=1)
    assert [(record.name, record.levelno) for record in caplog.records] == [("wxokit.trace", logging.INFO)] * 2
    event_schema.validate(json.loads(caplog.records[1].getMessage()))


@pytest.mark.parametrize(
    "value",
    ["%s ñ " * 50_000, "\x00" * 50_000, [["x " * 300] * 50] * 50, {f"key {n} " * 30: n for n in range(900)}],
    ids=["text", "escapes", "lists", "keys"],
)
@pytest.mark.parametrize("fails", [False, True])
def test_a_log_line_stays_under_4_kb(caplog, event_schema, value, fails):
    @observable_tool
    def echo(value: object, numbers: list[int], case_id: str):
        """Echo."""
        write_audit(None, "seen", value)
        if fails:
            raise ToolError(value)
        return value

    try:
        assert echo.fn(value, ["1"] * 99, "\x01" * 5000) == value
    except ToolError:
        assert fails
    assert len(caplog.messages) == 3
    for line in caplog.messages:
        assert len(line.encode()) <= 4000
        assert "[cut" in line
        event_schema.validate(json.loads(line))


def test_with_no_logging_set_up_events_go_to_stderr():
    code = "from wxokit import write_audit; write_audit('C-1', 'seen', {})"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
    assert (done.stdout, json.loads(done.stderr)["event"]) == (b"", "seen")


def test_off(caplog):
    os.environ["WXOKIT_TRACE"] = "off"
    assert double(n="1").content == 2
    write_audit("C-1", "seen")
    assert caplog.records == []


@pytest.mark.parametrize("setting", ["{tmp}/file/events.jsonl", "unknown://app:hunter2@"])
def test_a_destination_that_is_down_never_fails_a_call(caplog, tmp_path, setting):
    (tmp_path / "file").touch()
    os.environ["WXOKIT_TRACE"] = setting.format(tmp=tmp_path)
    assert double(n="1").content == 2
    assert [record.levelno for record in caplog.records] == [logging.WARNING, logging.INFO, logging.INFO]
    assert "hunter2" not in caplog.text


@pytest.mark.skipif(os.name == "nt", reason="Windows neither deletes open files nor has these modes")
def test_the_file_is_private_and_comes_back_after_deletion(events):
    double(n=1)
    events.path.unlink()
    time.sleep(0.01)
    double(n=2)
    assert [event["input"] for event in events()] == [{"n": 2}] * 2
    assert events.path.stat().st_mode & 0o777 == 0o600
