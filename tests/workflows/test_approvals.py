"""Approval needs a person."""

import json
import os
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import requests
from click.testing import CliRunner
from fastapi import FastAPI

from wxokit import DefinitionError, write_audit
from wxokit.backend import (
    Approver,
    Person,
    Rejected,
    Run,
    RunError,
    approval,
    expose,
    lifecycle,
    meta_tool,
    mount_timeline,
    step,
)
from wxokit.cli import main
from wxokit.store import open_store
from wxokit.timeline.runs import RunStateError

pytestmark = pytest.mark.usefixtures("durable")
AGENT, OWN = "the-agents-own-token", "the-approvers-own-token"
PERSON = Person("approver")


def case_tool(uploads, expires=timedelta(days=1), **options):
    upload = step(name="upload")(lambda case_id: uploads.append(case_id))

    @meta_tool(**options)
    def run_full_case(case_id: str) -> str:
        decision = approval("Upload it?", {"files": 2, "password": "hunter22"}, expires=expires)
        upload(case_id)
        return f"{decision.by}: {decision.note}"

    return run_full_case


def app_of(tool):
    app = FastAPI()
    app.post("/cases/run")(tool)

    @app.post("/cases/{case_id:path}/approve")
    def approve_case(case_id: str, approver: Approver, note: str = "") -> Run[str]:
        return tool.approve(case_id, approver, note=note)

    return app


def test_only_a_persons_own_token_approves(serve, stored):
    os.environ["WXOKIT_APPROVERS"] = f"approver={OWN},careless={AGENT}"
    app = app_of(case_tool(uploads := []))
    expose(app, ["*"], token=AGENT)
    with serve(app) as url:
        run = {"url": f"{url}/cases/run", "json": {"case_id": "2024/001"}, "headers": {"X-Orchestrate-Token": AGENT}}

        def approve(**headers):
            headers = {name.replace("_", "-"): value for name, value in headers.items()}
            return requests.post(f"{url}/cases/2024%2F001/approve?note=fine", headers=headers)

        waiting = requests.post(**run).json()
        assert (waiting["status"], "Upload it?" in waiting["message"]) == ("waiting", True)
        refusals = [
            approve(X_Orchestrate_Token=AGENT),
            approve(X_Approver_Token=AGENT),
            approve(X_Approver_Token=OWN, X_Orchestrate_Token=AGENT),
            approve(X_Approver_Token="somebody-elses-token"),
            approve(),
            requests.post(**run | {"headers": {"X-Orchestrate-Token": OWN}}),
        ]
        assert [each.status_code for each in refusals] == [403, 403, 403, 401, 401, 401]
        assert (requests.post(**run).json(), uploads) == (waiting, [])

        done = approve(X_Approver_Token=OWN).json()
        assert (done["status"], done["result"]) == ("completed", "approver: fine")
        assert (requests.post(**run).json(), uploads) == (done, ["2024/001"])
        assert approve(X_Approver_Token=OWN).status_code == 409
        spec = requests.get(f"{url}/api/v1/orchestrate-tools-spec.json").json()

    assert spec["paths"]["/cases/{case_id}/approve"]["post"]["security"] == [{"ApproverToken": []}]
    events = stored("2024/001")
    (audit,) = [each for each in events if each["event"] == "approval.approved"]
    assert audit["data"] == {"question": "Upload it?", "by": "approver", "note": "fine"}
    assert [each["status"] for each in events if each["tool"] == "approval"] == ["started", "completed", None]
    assert not any(secret in json.dumps(events) for secret in (OWN, AGENT, "hunter22"))


def test_the_timeline_lists_and_decides_and_the_first_decision_holds(runs, until):
    assert runs.find("waiting") == []
    with pytest.raises(RunStateError, match="no such run"):
        runs.decide("run:run_full_case:2024/001", approved=True, approver="approver")
    tool = case_tool(uploads := [])
    asked = [tool(case).approval_id for case in ("2024/001", "2024/002", "2024/003")]
    first, *_ = waiting = runs.find("waiting")
    assert [each.approval_id for each in waiting] == asked
    assert runs.find("waiting", limit=1, offset=1) == runs.find("waiting", case_id="2024/002") == waiting[1:2]
    assert (first.message, first.details) == ("Upload it?", {"files": 2, "password": "[redacted]"})
    assert (first.tool, first.case_id, first.expires > first.since) == ("run_full_case", "2024/001", True)

    with ThreadPoolExecutor(8) as pool:
        tries = [pool.submit(runs.decide, first.id, approved=n % 2 == 0, approver=f"p{n}") for n in range(8)]
    (winner,) = [n for n, each in enumerate(tries) if not isinstance(each.exception(), RunStateError)]
    until(lambda: tool.status("2024/001").status != "running")
    run = tool.status("2024/001")
    assert (run.status, uploads) == (("rejected", []) if winner % 2 else ("completed", ["2024/001"]))
    assert f"p{winner}" in (run.result or run.message)
    tool.forget("2024/002")
    assert runs.find("waiting") == waiting[2:]


def test_a_mounted_timeline_lets_an_approver_in_and_never_the_agent(serve, until):
    app = app_of(tool := case_tool(uploads := []))
    mount_timeline(app)
    expose(app, ["*"], token=AGENT)
    tool("2024/001")
    with serve(app) as url, requests.Session() as agent, requests.Session() as person:
        unset = requests.get(f"{url}/timeline/")
        assert (unset.status_code, "Nobody could sign in" in unset.text) == (503, True)
        os.environ["WXOKIT_APPROVERS"] = f"approver={OWN},careless={AGENT}"
        tries = [
            agent.get(f"{url}/timeline/runs", headers={"X-Orchestrate-Token": AGENT}),
            agent.get(f"{url}/timeline/runs", params={"token": AGENT}),
            agent.post(f"{url}/timeline/sign-in", data={"token": AGENT}),
            agent.get(f"{url}/timeline/runs"),
        ]
        assert [each.status_code for each in tries] == [403, 403, 401, 401]
        page = person.get(f"{url}/timeline/runs", params={"token": OWN}).text
        form = dict(re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', page))
        assert person.post(f"{url}/timeline/act", data=form | {"action": "approve", "comment": "fine"}).ok
        assert until(lambda: tool.status("2024/001").result) == "approver: fine"
    assert uploads == ["2024/001"]


def test_rejection_ends_the_run(stored):
    tool = case_tool(uploads := [])
    tool("C-1")
    with pytest.raises(RunError, match="longer than 2000"):
        tool.reject("C-1", PERSON, note="x" * 2001)
    run = tool.reject("C-1", PERSON, note="Wrong company")
    assert (run.status, run.message, run.result) == ("rejected", "approver rejected it: Wrong company.", None)
    with pytest.raises(RunError, match="Its status is rejected"):
        tool.approve("C-1", PERSON)
    assert (tool("C-1"), uploads) == (run, [])
    audits = [each["event"] for each in stored("C-1") if each["kind"] == "audit"]
    assert audits == ["run.waiting", "approval.rejected", "run.rejected"]


def test_an_approval_expires(runs, until, stored):
    tool = case_tool(uploads := [], expires=timedelta(milliseconds=1))
    tool("C-1")
    with pytest.raises(RunError, match=r"expired|waits for no approval"):
        tool.approve("C-1", PERSON)
    until(lambda: tool.status("C-1").status == "expired")
    assert (tool("C-1").message, uploads, runs.find("waiting")) == ("Nobody approved it in time.", [], [])
    assert "approval.expired" in [each["event"] for each in stored("C-1")]


def test_prune_takes_ended_runs_with_their_cases_and_leaves_those_that_wait(stored, until):
    def prune(age, *options):
        return CliRunner().invoke(main, ["prune", "--older-than", age, *options], catch_exceptions=False).stdout

    tool = case_tool(uploads := [])
    for case in ("done", "waits", "discussed"):
        tool(case)
    for case in ("done", "discussed"):
        tool.approve(case, PERSON)
    until(lambda: not lifecycle.ledger().busy([tool.name]))
    before, done = stored("waits"), len(stored("done"))
    with open_store(os.environ["WXOKIT_TRACE"]) as store:
        later = {"id": "f" * 32, "trace_id": "f" * 32, "case_id": "discussed", "ts": "2999-01-01T00:00:00.000000Z"}
        store.append([before[0] | later])
    assert prune("1h", "--yes").startswith("Deleted 0 events from")
    assert prune("0h", "--dry-run").startswith(f"Would delete {done} events and 1 runs")
    assert prune("0h", "--yes", "--keep-runs").startswith(f"Deleted {done} events from")
    assert tool.status("done").status == "completed"
    assert prune("0h", "--yes").startswith("Deleted 0 events and 1 runs")
    assert (stored("done"), stored("waits"), tool.status("discussed").status) == ([], before, "completed")
    ids, own = lifecycle.ledger().everything()
    assert (len(ids), len(own)) == (2, 2)
    assert (tool("done").status, tool.approve("waits", PERSON).status, len(uploads)) == ("waiting", "completed", 3)


def test_the_number_of_waiting_runs_is_limited(until):
    tool = case_tool([], max_waiting=3)
    with ThreadPoolExecutor(6) as pool:
        calls = {case: pool.submit(tool, case) for case in "abcdef"}
    waiting = [case for case, call in calls.items() if not call.exception()]
    refused = [
        case for case, call in calls.items() if "3 runs wait for approval, which is the limit" in str(call.exception())
    ]
    assert (len(waiting), len(refused)) == (3, 3)
    tool.approve(waiting[0], PERSON)
    assert tool(refused[0]).status == "waiting"
    with pytest.raises(RunError, match="which is the limit"):
        tool(refused[1])


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
class TestOnOneDatabase:
    def test_waiting_runs_hold_no_thread_and_by_default_a_thousand_may_wait(self, runs):
        tool, threads = case_tool([]), threading.active_count()
        assert {tool(str(number)).status for number in range(99)} == {"waiting"}
        assert threading.active_count() < threads + 50
        # What counts is a waiting run's timer. Whole runs would take half a minute.
        ledger = lifecycle.ledger()
        record = ledger.find(tool.name, "0")
        for number in range(900):
            ledger.set_timer(record, f"other-{number}", 3600)
        assert tool("the thousandth").status == "waiting"
        with pytest.raises(RunError, match="1000 runs wait for approval"):
            tool("one more")
        assert len(runs.find("waiting", offset=90)) == 10

    def test_a_body_may_catch_a_rejection_and_its_cleanup_waits_for_the_real_end(self, events):
        ran = []
        note = step(name="note")(lambda what: ran.append(what))

        @meta_tool
        def flow(case_id: str) -> str:
            try:
                approval("Upload it?")
            except Rejected as rejection:
                return f"{rejection.by} said {rejection.note}"
            except Exception:  # noqa: BLE001
                note("swallowed")
            finally:
                write_audit(None, "cleaned")
                note("cleaned")
            return "uploaded"

        assert (flow("C-1").status, ran) == ("waiting", [])
        assert (flow.reject("C-1", PERSON, note="no").result, ran) == ("approver said no", ["cleaned"])
        names = [each["event"] for each in events()]
        assert [names.count(name) for name in ("cleaned", "step.approval.started", "step.approval.completed")] == [
            1
        ] * 3

    def test_a_repeated_request_does_not_approve_the_next_question(self, stored):
        @meta_tool
        def flow(case_id: str) -> None:
            approval("Pay for it?")
            approval("Pay for it?")

        first, second = flow("C-1"), flow.approve("C-1", PERSON)
        for stale in (None, first.approval_id):
            with pytest.raises(RunError, match=r"now asks: Pay for it\? To decide that, send approval_id"):
                flow.approve("C-1", PERSON, approval_id=stale)
        assert flow.approve("C-1", PERSON, approval_id=second.approval_id).status == "completed"
        assert [each["event"] for each in stored("C-1")].count("approval.approved") == 2

    def test_a_backend_that_has_just_started_acts_on_a_decision_before_it_gives_a_status(self, runs, monkeypatch):
        tool = case_tool([])
        tool("C-1")
        lifecycle.stop()
        (waiting,) = runs.find("waiting")
        runs.decide(waiting.id, approved=True, approver="approver", comment="Fine")
        monkeypatch.setattr(lifecycle, "_CATCHING_UP", 60)
        assert tool.status("C-1").result == "approver: Fine"

    def test_an_approvers_token_is_in_no_event(self, stored):
        os.environ["WXOKIT_APPROVERS"] = f"other=someone-elses-token,approver = {OWN}"
        tool = case_tool([])
        tool("C-1")
        assert OWN not in tool.reject("C-1", PERSON, note=f"Pasted {OWN} here").message + json.dumps(stored("C-1"))

    def test_a_name_is_not_a_person(self):
        tool = case_tool([])
        tool("C-1")
        with pytest.raises(DefinitionError, match="Only a person decides"):
            tool.approve("C-1", "the agent")
        with pytest.raises(DefinitionError, match="belongs in a meta-tool's own body"):
            approval("Upload it?")

    def test_an_approver_is_checked_without_expose_too(self, serve):
        os.environ["WXOKIT_AGENT_TOKEN"] = AGENT
        tool = case_tool([])
        tool("C-1")
        with serve(app_of(tool)) as url:

            def approve(token, approvers):
                os.environ["WXOKIT_APPROVERS"] = approvers
                answer = requests.post(f"{url}/cases/C-1/approve", headers={"X-Approver-Token": token})
                return answer.status_code, answer.json().get("detail")

            assert approve(OWN, "") == (503, "This backend has no approvers. Set WXOKIT_APPROVERS.")
            assert "must be 16 to 500" in approve("short", "approver=short")[1]
            assert approve(AGENT, f"approver={AGENT}")[0] == 403
            assert approve("", f"approver={OWN}")[0] == 401
            assert approve(OWN, f"approver={OWN}") == (200, None)
