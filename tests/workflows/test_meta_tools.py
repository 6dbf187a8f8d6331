"""Meta-tools in this process, on each database."""

import asyncio
import json
import os
import sqlite3
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from contextvars import copy_context
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from typing import Annotated
from uuid import UUID, uuid4

import pytest
import requests
import sqlalchemy
from dbos._dbos import _get_dbos_instance
from fastapi import FastAPI
from pydantic import AfterValidator, BaseModel, Field, SecretStr

from wxokit import DefinitionError, ServiceError, ToolError, write_audit
from wxokit.backend import Run, RunError, StepError, expose, idempotency_key, lifecycle, meta_tool, step
from wxokit.store import normalise_url
from wxokit.timeline.runs import RunStateError

pytestmark = pytest.mark.usefixtures("durable")
AGENT = {"X-Orchestrate-Token": "the-agents-own-token"}


def app_of(tool, result=object, **options):
    app = FastAPI()
    app.post("/run")(tool)

    @app.get("/cases/{case_id:path}")
    def get_case_status(case_id: str) -> Run[result]:
        return tool.status(case_id)

    expose(app, ["*"], token=AGENT["X-Orchestrate-Token"], **options)
    return app


def fails_once(name="flaky"):
    """A step that fails the first time, so that its run is replayed."""
    tries = []

    @step(name=name)
    def flaky() -> None:
        tries.append(idempotency_key())
        if len(tries) == 1:
            raise ToolError("Not yet.")

    flaky.tries = tries
    return flaky


def failure(call, *args, **kwargs):
    with pytest.raises(RunError) as raised:
        call(*args, **kwargs)
    return raised.value.status_code, str(raised.value)


def test_one_tool_for_the_agent_and_an_event_for_each_step(serve, stored, imported):
    @step
    def double(number: int) -> int:
        return 2 * number

    @step(name="link")
    def make_link(number: int, account: str) -> str:
        return f"https://files.example.com/{number}.zip?X-Amz-Signature=5d672d79c15b13162d9279b0855cfba6"

    @meta_tool
    def run_full_case(case_id: str, number: int = 1, account: str = "") -> str:
        """Run it all."""
        return make_link(double(number), account)

    with serve(app_of(run_full_case, domain="cases", redact=["account"])) as url:
        tools = imported(requests.get(f"{url}/api/v1/orchestrate-tools-spec.json").json())
        body = {"case_id": "2024/001", "number": "21", "account": "AC-99-1234"}
        answer = requests.post(f"{url}/run", json=body, headers=AGENT).json()
        for path in ("2024/001", "2024%2F001"):
            assert requests.get(f"{url}/cases/{path}", headers=AGENT).json() == answer
        missing = requests.get(f"{url}/cases/2024/002", headers=AGENT)

    assert list(tools) == ["run_full_case", "get_case_status"]
    assert tools["run_full_case"]["description"] == "Run it all."
    assert list(tools["run_full_case"]["input_schema"]["properties"]["__requestBody__"]["properties"]) == list(body)
    assert (answer["status"], answer["result"].partition("?")[0]) == ("completed", "https://files.example.com/42.zip")
    assert (missing.status_code, "no run for case_id 2024/002" in missing.text) == (404, True)
    call, *inside = (events := stored("2024/001"))[:6]
    assert [each["event"] for each in inside] == [
        *("step.double.started", "step.double.completed", "step.link.started", "step.link.completed"),
        "run.completed",
    ]
    assert {(each["trace_id"], each["parent_id"], each["domain"]) for each in inside} == {
        (call["trace_id"], call["span_id"], "cases")
    }
    assert (inside[1]["input"], inside[1]["output"]) == ({"number": 21}, 42)
    signature = answer["result"].rpartition("=")[2]
    assert (len(signature), signature in json.dumps(events), "AC-99" in json.dumps(events)) == (32, False, False)


def test_fifty_parallel_calls_with_one_key_make_one_run(serve, stored, until):
    uploads, go_on = [], threading.Event()

    @step
    def upload() -> int:
        uploads.append(1)
        go_on.wait()
        return len(uploads)

    @meta_tool(wait=600)
    def run_full_case(case_id: str) -> int:
        return upload()

    def started():
        return [each for each in stored("2024/001") if each["event"] == "tool.run_full_case.started"]

    with serve(app_of(run_full_case)) as url, ThreadPoolExecutor(50) as pool:
        body = {"case_id": "2024/001"}
        calls = [pool.submit(requests.post, f"{url}/run", json=body, headers=AGENT) for _ in range(50)]
        try:
            until(lambda: uploads and len(started()) == 50)
            # More callers wait than FastAPI has threads, and it still answers.
            assert requests.get(f"{url}/cases/2024/001", headers=AGENT, timeout=60).json()["status"] == "running"
        finally:
            go_on.set()
        assert [call.result().json()["result"] for call in calls] == [1] * 50
    assert uploads == [1]
    assert len({each["span_id"] for each in started()}) == 50
    assert [each["status"] for each in stored("2024/001") if each["kind"] == "step"] == ["started", "completed"]


def test_a_slow_run_answers_running_and_a_client_that_gave_up_joins_it(serve, until):
    uploads, go_on = [], threading.Event()

    @step
    def upload() -> str:
        uploads.append(1)
        go_on.wait()
        return "done"

    @meta_tool(wait=0.5)
    def run_full_case(case_id: str) -> str:
        return upload()

    with serve(app_of(run_full_case)) as url:
        call = {"url": f"{url}/run", "json": {"case_id": "C-1"}, "headers": AGENT}
        try:
            with pytest.raises(requests.Timeout):
                requests.post(**call, timeout=(60, 0.05))
            again = requests.post(**call).json()
            assert requests.get(f"{url}/cases/C-1", headers=AGENT).json() == again
        finally:
            go_on.set()
        assert (again["status"], again["result"]) == ("running", None)
        assert "call run_full_case again with the same arguments" in again["message"]
        assert until(lambda: requests.post(**call).json()["result"]) == "done"
    assert uploads == [1]


def test_a_key_with_other_arguments_is_a_conflict_until_it_is_forgotten():
    keys = []

    @step
    def note() -> None:
        keys.append(idempotency_key())

    @meta_tool(key="order")
    def ship(order: int, to: str, sizes: dict[str, int], fast: bool = False) -> str:
        note()
        note()
        return to

    assert ship(7, "Lima", {"a": 1, "b": 2}).result == "Lima"
    assert ship(order=7, sizes={"b": 2, "a": 1}, to="Lima", fast=False).result == "Lima"
    status, message = failure(ship, 7, "Quito", {"a": 1, "b": 2})
    assert (status, "already has a run for order 7, with another to." in message) == (409, True)
    assert ship.status(7).result == "Lima"
    ship.forget(7)
    assert ship(7, "Quito", {}).result == "Quito"
    assert len(set(keys)) == len(keys) == 4


def test_keys():
    @meta_tool
    def echo(case_id: str) -> str:
        return case_id

    for key in ("2024/001", "a:b %2F ñ?#'\"", "x" * 200, "c-1", "C-1"):
        assert echo(key).result == echo.status(key).key == key
    for key in ("", " C-1", "x" * 201, "a\0b", "a\nb", "\ud800", "a/../b"):
        assert failure(echo.status, key)[0] == 422
    assert "case_id must be 1 to 200 printable characters" in failure(echo, "")[1]


def test_a_failed_run_says_so_and_resumes_from_the_step_that_failed(serve, stored):
    ran = []

    @step
    def package() -> None:
        ran.append("package")

    @step
    def upload() -> str:
        ran.append(idempotency_key())
        if len(ran) == 2:
            raise ConnectionError("storage.internal is down")
        return "done"

    @meta_tool
    def run_full_case(case_id: str) -> str:
        package()
        return upload()

    with serve(app_of(run_full_case)) as url:
        call = {"url": f"{url}/run", "json": {"case_id": "C-1"}, "headers": AGENT}
        failed, status = requests.post(**call), requests.get(f"{url}/cases/C-1", headers=AGENT).json()
        assert (failed.status_code, status["status"], status["message"]) == (424, "failed", failed.json()["detail"])
        assert "failed in the step upload: ConnectionError" in status["message"]
        assert "storage.internal" not in failed.text
        assert requests.post(**call).json()["result"] == "done"
    assert ran == ["package", ran[1], ran[1]]
    events = [each for each in stored("C-1") if each["status"] != "started" and each["tool"] != "get_case_status"]
    assert [each["event"] for each in events] == [
        *("step.package.completed", "step.upload.failed", "run.failed", "tool.run_full_case.failed"),
        *("run.resumed", "step.upload.completed", "run.completed", "tool.run_full_case.completed"),
    ]
    assert events[1]["error"] == {"type": "ConnectionError", "message": "storage.internal is down"}


def test_of_many_who_resume_one_does(runs, until):
    flaky, ran = fails_once(), []

    @step
    def upload() -> None:
        ran.append(1)

    @meta_tool
    def flow(case_id: str) -> None:
        flaky()
        upload()

    assert runs.find("failed") == []
    failure(flow, "C-1")
    (failed,) = runs.find("failed", case_id="C-1")
    assert (failed.tool, failed.step, failed.message) == ("flow", "flaky", "ToolError: Not yet.")
    assert runs.find("failed", case_id="C-2") == runs.find("failed", offset=1) == []
    stale = lifecycle.ledger().find("flow", "C-1")
    with ThreadPoolExecutor(8) as pool:
        tries = [pool.submit(runs.resume, failed.id, by="approver") for _ in range(8)]
    assert sorted(type(each.exception()).__name__ for each in tries) == ["NoneType"] + ["RunStateError"] * 7
    until(lambda: flow.status("C-1").status == "completed")
    # Nor does someone who saw it fail long ago rewind what has been done since.
    assert not lifecycle.ledger().resume(stale, by=None)
    assert (flow("C-1").status, len(flaky.tries), ran, runs.find("failed")) == ("completed", 2, [1], [])
    with pytest.raises(RunStateError, match="no such run"):
        runs.resume("run:flow:C-2", by="approver")


def test_retries_keep_the_idempotency_key(stored):
    keys = []

    @step(retries=3, pause=0)
    def upload() -> int:
        keys.append(idempotency_key())
        if len(keys) < 3:
            raise ServiceError("storage answered 503.", 503)
        return len(keys)

    @meta_tool
    def flow(case_id: str) -> int:
        return upload()

    assert (flow("C-1").result, len(set(keys))) == (3, 1)
    endings = [each["status"] for each in stored("C-1") if each["kind"] == "step" and each["status"] != "started"]
    assert endings == ["failed", "failed", "completed"]


class Credit(BaseModel):
    due: date = Field(alias="dueDate")
    amount: Decimal
    token: SecretStr


def test_results_and_failures_are_the_same_live_and_on_replay_and_are_stored_as_json(database_url, stored):
    credit = Credit(dueDate=date(2030, 1, 2), amount=Decimal("1.10"), token=SecretStr("open-sesame"))
    value = (credit, {1: b"\xff\x00"}, {2, 3}, float("inf"), "ñ\0")
    flaky, passes = fails_once(), []

    @step
    def typed() -> tuple[Credit, dict[int, bytes], set[int], float, str]:
        return value

    @step
    def untyped():
        return date(2030, 1, 2), 1

    @step
    def broken() -> None:
        raise KeyError("gone")

    @step
    def use(text: str) -> None:
        pass

    @meta_tool
    def flow(case_id: str, credit: Credit) -> Credit:
        passes.append([credit, typed(), untyped()])
        try:
            broken()
        except StepError as error:
            passes[-1].append((type(error), vars(error), error.__cause__))
        flaky()
        use(passes[-1][1][0].token.get_secret_value())
        return credit

    failure(flow, "C-1", credit)
    assert flow("C-1", credit).result == credit
    caught = (StepError, {"step": "broken", "type": "KeyError", "message": "'gone'"}, None)
    assert passes == [[credit, value, ["2030-01-02", 1], caught]] * 2
    assert "open-sesame" not in json.dumps(stored("C-1"))

    database = sqlalchemy.create_engine(normalise_url(database_url), poolclass=sqlalchemy.NullPool)
    schema = "" if database_url.startswith("sqlite") else "dbos."
    with database.connect() as connection:
        for table, column in {
            "operation_outputs": "output",
            "workflow_input": "inputs",
            "workflow_output": "output",
        }.items():
            texts = connection.exec_driver_sql(f"SELECT {column} FROM {schema}{table} WHERE {column} IS NOT NULL")
            assert [json.loads(text) for (text,) in texts]


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
class TestOnOneDatabase:
    def test_defaults_that_differ_between_calls_are_no_conflict(self):
        class Case(BaseModel):
            case_id: str
            request: UUID = Field(default_factory=uuid4)
            pin: SecretStr = SecretStr("")
            tags: list[str] = []

        @meta_tool
        def flow(case: Case) -> UUID:
            return case.request

        assert flow(Case(case_id="C-1", pin="1234")) == flow(Case(case_id="C-1", pin="1234"))
        assert failure(flow, Case(case_id="C-1", pin="4321"))[0] == 409
        (tagged := Case(case_id="C-1", pin="1234")).tags.append("urgent")
        assert "with another tags." in failure(flow, tagged)[1]
        flow(Case(case_id="C-2", request=uuid4()))
        assert failure(flow, Case(case_id="C-2"))[0] == 409

    def test_a_finished_run_outlives_a_change_of_its_annotations(self):
        @meta_tool(name="flow")
        def old(case_id: str) -> str:
            return "text"

        old("C-1")

        @meta_tool(name="flow")
        def new(case_id: str, size: int) -> int:
            return size

        run = new.status("C-1")
        assert (run.status, run.result, "older form" in run.message) == ("completed", None, True)
        status, message = failure(new, "C-1", 2)
        assert (status, "with another size" in message) == (409, True)

    def test_a_value_that_storing_would_change_is_refused(self):
        class Price(BaseModel):
            cents: Annotated[int, AfterValidator(lambda units: units * 100)]

        class Login(BaseModel):
            code: str = Field("", exclude=True)

        @step
        def price() -> Price:
            return Price(cents=1)

        @meta_tool
        def flow(case_id: str, given: Price | None = None, logins: tuple[Login, ...] = ()) -> Login:
            return price() if case_id == "step" else Login(code="left out, as asked")

        with pytest.raises(DefinitionError, match="The input of flow changes each time it is read back"):
            flow("C-1", Price(cents=1))
        with pytest.raises(DefinitionError, match="would lose code"):
            flow("C-1", logins=[Login(code="1234")])
        assert "The result of price changes each time" in failure(flow, "step")[1]
        assert flow("C-1", logins=[Login()]).result == Login()

    def test_keys_and_results_are_spelled_as_in_json(self, serve):
        colour = Enum("Colour", {"RED": "red"})

        @meta_tool
        def flow(case_id: colour | datetime) -> bytes:
            return b"\xff\x00"

        with serve(app_of(flow, bytes)) as url:
            for key in ("red", "2030-01-02T09:00:00"):
                answer = requests.post(f"{url}/run", json={"case_id": key}, headers=AGENT).json()
                assert (answer["key"], answer["result"]) == (key, "_wA=")
                assert requests.get(f"{url}/cases/{key}", headers=AGENT).json() == answer

    def test_a_shutdown_does_not_wait_for_a_retry(self, until):
        keys = []

        @step(retries=1, pause=600)
        def upload() -> int:
            keys.append(idempotency_key())
            return 1 // (len(keys) - 1)

        @meta_tool(wait=0)
        def flow(case_id: str) -> int:
            return upload()

        flow("C-1")
        until(lambda: keys)
        lifecycle._engine.stopping.set()
        until(lambda: not _get_dbos_instance()._active_workflows_set.activeList())
        lifecycle.stop()
        assert (until(lambda: flow.status("C-1").result), keys) == (1, [keys[0]] * 2)

    def test_cleaning_up_after_a_failure_does_not_keep_the_run_from_resuming(self):
        flaky, ran = fails_once(), []
        note = step(name="note")(lambda what: ran.append((what, idempotency_key())))

        @meta_tool
        def flow(case_id: str) -> None:
            note("before")
            try:
                flaky()
            except StepError:
                note("alert")
                raise ToolError("The storage is full.") from None
            note("after")

        assert "in the step flaky: The storage is full." in failure(flow, "C-1")[1]
        assert (flow("C-1").status, [what for what, _ in ran]) == ("completed", ["before", "alert", "after"])
        assert len({key for _, key in ran}) == 3

    def test_a_run_that_keeps_killing_its_process_fails_and_can_be_resumed(self, tmp_path, until):
        flaky = fails_once()

        @meta_tool
        def flow(case_id: str) -> None:
            with suppress(StepError):
                flaky()

        flow("C-1")
        # As the database would be after that many crashes.
        with closing(sqlite3.connect(tmp_path / "wxokit.db", timeout=60)) as connection, connection:
            connection.execute("UPDATE workflow_status SET status = 'ENQUEUED', recovery_attempts = 21")
            connection.execute("DELETE FROM workflow_output")
        assert (
            "Its process died too often"
            in until(lambda: (run := flow.status("C-1")).status == "failed" and run).message
        )
        assert (flow("C-1").status, len(flaky.tries)) == ("completed", 1)

    def test_a_failure_that_the_body_moved_on_from_is_not_rewound_to(self):
        flaky, ran = fails_once(), []
        upload = step(name="upload")(lambda: ran.append(1))

        @meta_tool
        def flow(case_id: str) -> None:
            errors = []
            for each in (flaky, upload):
                try:
                    each()
                except StepError as error:
                    errors.append(error)
            raise errors[0]

        assert failure(flow, "C-1") == failure(flow, "C-1")
        assert (len(flaky.tries), ran) == (1, [1])

    @pytest.mark.parametrize(
        ("names", "said"),
        [
            ("a", "step b: The run has done b here, but the code now ends."),
            ("b a c", "step a: The run has done a here, but the code now goes on to b."),
            ("a retyped c", "step b: The result of b, as stored, does not fit its annotation: Input should be"),
        ],
    )
    def test_changed_steps_fail_the_run_until_they_are_put_back(self, names, said):
        ran, code = [], ["a", "b", "c"]

        @step(name="b")
        def retyped() -> int:
            raise AssertionError

        steps = {name: step(name=name)(lambda name=name: ran.append(name)) for name in ("a", "b", "fallback")}
        steps |= {"c": fails_once("c"), "retyped": retyped}

        @meta_tool
        def flow(case_id: str) -> None:
            try:
                for name in code:
                    steps[name]()
            except StepError:
                raise
            except Exception:  # noqa: BLE001
                steps["fallback"]()

        failure(flow, "C-1")
        code = names.split()
        assert said in failure(flow, "C-1")[1]
        code = ["a", "b", "c"]
        assert (flow("C-1").status, ran) == ("completed", ["a", "b"])

    def test_a_replay_does_not_write_the_bodys_events_again(self, events):
        os.environ["WXOKIT_DATABASE"] = "runs.db"
        flaky = fails_once()

        @meta_tool
        def flow(case_id: str) -> None:
            write_audit(None, "case.opened")
            step(name="first")(lambda: None)()
            flaky()
            write_audit(None, "case.closed")

        failure(flow, "C-1")
        flow("C-1")
        names = [each["event"] for each in events() if each["case_id"] == "C-1"]
        assert [names.count(name) for name in ("case.opened", "step.first.completed", "case.closed")] == [1, 1, 1]

    def test_mistakes_inside_a_run_fail_it_and_say_what_to_do(self):
        plain = step(name="plain")(lambda value: value)

        @step(retries=5, pause=600)
        def wrong() -> int:
            return "many"

        @step
        def opaque() -> threading.Thread:
            raise AssertionError("it must not run")

        @step
        async def later() -> None:
            pass

        def in_a_thread(*call):
            with ThreadPoolExecutor(1) as pool:
                pool.submit(*call).result()

        mistakes = {
            "The result of wrong cannot be stored as its annotation says: Input should be a valid integer": wrong,
            "which JSON cannot hold. Use a model or plain data": opaque,
            "Unable to serialize unknown type": lambda: plain(object()),
            "is over 10 MB as JSON": lambda: plain("x" * 11_000_000),
            "cannot record the async step later": lambda: asyncio.run(later()),
            "plain was called in a thread of its own": lambda: in_a_thread(plain, 1),
            "Start threads inside a step": lambda: in_a_thread(copy_context().run, plain, 1),
            "cannot use another in its body": lambda: flow.status("0"),
            "step exit: SystemExit": step(name="exit")(lambda: sys.exit(1)),
            "It failed: SystemExit": sys.exit,
        }

        @meta_tool
        def flow(case_id: int) -> None:
            list(mistakes.values())[case_id]()

        for number, said in enumerate(mistakes):
            assert said in failure(flow, number)[1]

        async def in_a_loop():
            flow(0)

        with pytest.raises(DefinitionError, match="Use it in a `def` handler"):
            asyncio.run(in_a_loop())

    def test_a_step_may_call_steps_and_other_meta_tools(self, stored):
        inner = step(name="inner")(lambda: 20)

        @meta_tool
        def child(case_id: str) -> int:
            return 1

        assert child("C-0").result == 1

        @step
        def outer() -> int:
            return inner() + child("C-2").result

        @meta_tool
        def parent(case_id: str) -> int:
            return outer()

        assert parent("C-1").result == 21
        spans = {each["tool"]: each for each in stored("C-1") if each["kind"] == "step"}
        assert spans["inner"]["parent_id"] == spans["outer"]["span_id"]


def test_runs_whose_keys_look_like_tokens_have_a_case_each(stored, runs):
    @step
    def refuse(number: int) -> None:
        raise ToolError(f"Not {number}.")

    @meta_tool
    def run_case(case_id: str, number: int) -> None:
        refuse(number)

    keys = ["Zk3vQ9xT1mB7cW2pL8dR5nY0hJ4sF6gA", "Qp7Lm2Xc9Vb4Nz1Kd8Rf3Ty6Wg0Hj5Sa"]
    for number, key in enumerate(keys):
        failure(run_case, key, number)
    events = stored(keys[1])
    (alias,) = {event["case_id"] for event in events}
    assert {event["input"]["number"] for event in events if event["input"]} == {1}
    assert [run.message for run in runs.find("failed", case_id=alias)] == ["ToolError: Not 1."]
    assert keys[1] not in json.dumps(events)
