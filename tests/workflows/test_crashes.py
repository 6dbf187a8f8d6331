"""Real backend processes that are killed, stopped and redeployed."""

import multiprocessing
import os
import signal
import socket
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import quote

import pytest
import requests

FLOW = ["get_company", "search_credits", "build_profile", "package_zip", "approval", "upload"]
STEPS = [name for name in FLOW if name != "approval"]
RESULT = ["approver" if name == "approval" else name for name in FLOW]
AGENT, APPROVER = "the-agents-own-token", "the-approvers-own-token"
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")

# Imports are most of a backend's start, so where it can be, they are done once for all.
PROCESSES = multiprocessing.get_context("forkserver" if os.name == "posix" else "spawn")
PROCESSES.set_forkserver_preload(["alembic.command", "fastapi", "psycopg", "uvicorn", "wxokit.backend.engine"])
SERVE = """
import os, runpy, uvicorn
os.chdir(folder)
os.environ.clear()
os.environ.update(variables)
uvicorn.Server(uvicorn.Config(runpy.run_path(path)["app"], log_level="warning", ws="none")).run([listener])
"""


def only(kind):
    return pytest.mark.parametrize("database_url", [kind], indirect=True)


class Backend:
    def __init__(self, folder, variables):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            path = str(Path(__file__).with_name("cases_backend.py"))
            names = {"folder": folder, "variables": variables, "path": path, "listener": listener}
            self.process = PROCESSES.Process(target=exec, args=(SERVE, names))
            self.process.start()
            self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"

    def ask(self, method, path, **options):
        answer = requests.request(method, self.url + path, **{"headers": {"X-Orchestrate-Token": AGENT}, **options})
        assert answer.ok, answer.text
        return answer.json()

    def run(self, case):
        return self.ask("POST", "/run", json={"case_id": case})

    def approve(self, case):
        return self.ask("POST", f"/cases/{quote(case, safe='')}/approve", headers={"X-Approver-Token": APPROVER})

    def at(self, case, status):
        run = self.ask("GET", f"/cases/{quote(case, safe='')}")
        return run if run["status"] == status else None

    def kill(self):
        self.process.kill()
        self.process.join()


class Site:
    """The folder that the backends share with the test."""

    def __init__(self, folder, database_url, stack):
        self._folder, self._stack = folder, stack
        self._variables = {
            "WXOKIT_TRACE": database_url,
            "WXOKIT_AGENT_TOKEN": AGENT,
            "WXOKIT_APPROVERS": f"approver={APPROVER}",
            "WXOKIT_LEASE_SECONDS": "1",
        }
        (folder / "ran.txt").touch()

    def start(self, flow=FLOW, **variables):
        backend = Backend(self._folder, os.environ | self._variables | {"FLOW": " ".join(flow)} | variables)
        self._stack.callback(backend.kill)
        return backend

    def hold(self, case, name):
        (path := self._folder / f"hold {case.replace('/', '-')} {name}").touch()
        return path

    def ran(self, case):
        """The step, its idempotency key and the process, for each time that a step has begun."""
        lines = [line.split() for line in (self._folder / "ran.txt").read_text().splitlines()]
        return [(name, key, int(pid)) for each, name, key, pid in lines if each == case]

    def counts(self, case):
        return Counter(name for name, _, _ in self.ran(case))


@pytest.fixture
def site(tmp_path, database_url):
    with ExitStack() as stack:
        yield Site(tmp_path, database_url, stack)


def assert_whole_trail(events, ran):
    """Every audit event that was acknowledged is there, and each step has a start, an end and one completion."""
    noted = [(each["data"]["step"], each["data"]["pid"]) for each in events if each["event"] == "worked"]
    assert noted == [(name, pid) for name, _, pid in ran]
    steps = [each for each in events if each["kind"] == "step"]
    assert [each["tool"] for each in steps if each["status"] == "completed"] == FLOW
    assert set(Counter(each["span_id"] for each in steps).values()) == {2}
    failures = [each["error"]["type"] for each in steps if each["status"] == "failed"]
    assert failures == ["Interrupted"] * (len(ran) - len(STEPS))
    assert len({(each["trace_id"], each["parent_id"]) for each in steps}) == 1
    assert [each["data"]["by"] for each in events if each["event"] == "approval.approved"] == ["approver"]


def test_a_kill_at_each_step_and_during_approval(site, until, stored):
    case, holds = "2024/001", {name: site.hold("2024/001", name) for name in STEPS}
    backend = site.start()
    assert backend.run(case)["status"] == "running"
    for name in FLOW:
        if name == "approval":
            until(lambda backend=backend: backend.at(case, "waiting"))
            backend.kill()
            (backend := site.start()).approve(case)
        else:
            until(lambda name=name: site.counts(case)[name])
            backend.kill()
            holds[name].unlink()
            backend = site.start()
            # Nobody has to ask: the restart alone takes the run on.
            until(lambda name=name: site.counts(case)[name] == 2)

    assert until(lambda: backend.at(case, "completed"))["result"] == RESULT
    # Each step was interrupted once, and ran once more with the same key. None ran again after it had finished.
    ran = site.ran(case)
    assert [name for name, _, _ in ran] == [name for name in STEPS for _ in range(2)]
    assert len({key for _, key, _ in ran}) == len({(name, key) for name, key, _ in ran}) == len(STEPS)
    assert_whole_trail(stored(case), ran)


def test_another_process_finishes_the_runs_of_one_that_is_killed_for_good(site, until, stored):
    first = site.start(WXOKIT_LEASE_SECONDS="4")
    holds = [site.hold(f"2024/{name}", name) for name in STEPS]
    for name in FLOW:
        first.run(f"2024/{name}")
    until(lambda: first.at("2024/upload", "waiting") and first.at("2024/approval", "waiting"))
    first.approve("2024/upload")
    until(lambda: all(site.counts(f"2024/{name}")[name] for name in STEPS))

    second = site.start(WXOKIT_LEASE_SECONDS="4")
    assert second.run("2024/get_company")["status"] == "running"
    first.kill()
    for hold in holds:
        hold.unlink()
    for name in FLOW:
        case = f"2024/{name}"
        if name != "upload":
            until(lambda case=case: second.at(case, "waiting"))
            second.approve(case)
        assert until(lambda case=case: second.at(case, "completed"))["result"] == RESULT
        assert site.counts(case) == {each: 1 + (each == name) for each in STEPS}
        assert site.ran(case)[-1][2] == second.process.pid
        assert_whole_trail(stored(case), site.ran(case))


@only("sqlite")
def test_a_decision_made_while_no_backend_is_up_is_acted_on(site, until, runs):
    backend = site.start()
    backend.run("C-1")
    (waiting,) = until(lambda: runs.find("waiting"))
    backend.kill()
    runs.decide(waiting.id, approved=True, approver="approver", approval_id=waiting.approval_id)
    assert runs.find("waiting") == []
    backend = site.start()
    assert until(lambda: backend.at("C-1", "completed"))["result"] == RESULT
    assert site.counts("C-1") == dict.fromkeys(STEPS, 1)


@posix
def test_a_redeploy_lets_the_running_step_finish(site, until, tmp_path):
    old, hold = site.start(["one", "two", "three"], WXOKIT_LEASE_SECONDS="600"), site.hold("C-1", "two")
    old.run("C-1")
    until(lambda: site.counts("C-1")["two"])
    old.process.terminate()
    until((tmp_path / "stopping").exists)
    # Another app on the same database has no code for this run, and leaves it alone.
    other = site.start(["other"], TOOL="another_tool")
    other.run("C-2")
    until(lambda: other.at("C-2", "completed"))
    hold.unlink()
    old.process.join()

    new = site.start(["one", "two", "three", "added"])
    assert until(lambda: new.at("C-1", "completed"))["result"] == ["one", "two", "three", "added"]
    assert [(name, pid) for name, _, pid in site.ran("C-1")] == [
        ("one", old.process.pid),
        ("two", old.process.pid),
        ("three", new.process.pid),
        ("added", new.process.pid),
    ]


def test_a_redeploy_that_changes_the_steps_fails_the_run_and_repeats_nothing(site, until):
    old, hold = site.start(["one", "two", "three"]), site.hold("C-1", "three")
    old.run("C-1")
    until(lambda: site.counts("C-1")["three"])
    old.kill()
    hold.unlink()
    new = site.start(["one", "inserted", "two", "three"])
    message = until(lambda: new.at("C-1", "failed"))["message"]
    assert "in the step two: The run has done two here, but the code now goes on to inserted" in message
    assert site.counts("C-1") == {"one": 1, "two": 1, "three": 1}


@posix
@only("postgresql")  # a frozen process could hold the lock of a whole SQLite file
def test_a_process_that_was_taken_for_dead_does_not_go_on_when_it_wakes(site, until):
    frozen, hold = site.start(["one", "two"]), site.hold("C-1", "one")
    frozen.run("C-1")
    until(lambda: site.counts("C-1")["one"])
    os.kill(frozen.process.pid, signal.SIGSTOP)
    hold.unlink()
    other = site.start(["one", "two"], WXOKIT_LEASE_SECONDS="600")
    until(lambda: other.at("C-1", "completed"))
    os.kill(frozen.process.pid, signal.SIGCONT)
    frozen.process.terminate()
    frozen.process.join()
    assert site.counts("C-1") == {"one": 2, "two": 1}
