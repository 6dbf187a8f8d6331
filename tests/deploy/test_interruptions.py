"""Failures over real sockets and signals, and what the command says of them."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from samples import CONNECTED, SMALL, WHOLE

from wxokit.adk import transport
from wxokit.adk.login import Login
from wxokit.project.config import find_project
from wxokit.project.deploy_owner import find_owner


def test_a_connection_that_drops_once_the_tenant_has_acted(project, tenant):
    project.write(WHOLE)
    project.deploy("--live")
    expected, seen = tenant.snapshot(), set()
    tenant.clear()

    def hang_up_once(request, serve):
        answer, is_new = serve(), str(request) not in seen
        seen.add(str(request))
        return None if is_new else answer

    tenant.fault = hang_up_once
    project.deploy("--live")
    assert tenant.snapshot() == expected


@pytest.mark.parametrize("last", ["POST connections/applications", "POST tools", "POST tools/<count>/upload"])
def test_a_real_kill(project, tenant, last):
    project.write(CONNECTED)
    project.deploy()
    expected = tenant.snapshot()
    tenant.clear()
    tenant.has_executor = True

    def kill(request, serve):
        answer = serve()
        if tenant.with_names(f"{request.method} {request.path}") == last:
            process.kill()
            process.wait()
        return answer

    tenant.fault = kill
    with tenant.lock:
        process = subprocess.Popen([sys.executable, "-m", "wxokit", "deploy", "-y"], stdout=subprocess.DEVNULL)
    assert process.wait(120) != 0
    assert list(Path.home().iterdir()) == []
    assert tenant.snapshot() != expected
    project.deploy()
    assert tenant.snapshot() == expected


def failing(ending, answer):
    return lambda request, serve: answer if request.path.endswith(ending) and request.method == "POST" else serve()


@pytest.mark.parametrize("keeps_tags", [True, False])
def test_a_failure_says_what_was_and_was_not_applied(project, tenant, keeps_tags):
    project.write(CONNECTED)
    tenant.keeps_tags, tenant.fault = keeps_tags, failing("upload", (500, {"detail": "no room"}))
    applied, not_applied, failed, _ = project.deploy(code=1).stdout.splitlines()[-4:]
    assert applied == "Applied: connection api, credentials api (draft), credentials api (live)."
    assert not_applied == "Not applied: agent helper."
    assert failed.startswith("Failed, and perhaps applied in part: tool count. POST 127.0.0.1")
    assert failed.endswith("/upload answered 500: no room.")
    assert tenant.writes().count("POST tools/<count>/upload") == 4
    assert tenant.named("tools", "count")["tags"] == [f"wxokit-owner:{find_owner(find_project(project.root))}"]

    steps = json.loads(project.deploy("--format", "json", code=1).stdout)["steps"]
    assert [step["outcome"] for step in steps][-2:] == ["failed", "not applied"]
    tenant.fault = failing("nothing", None)
    project.deploy()
    assert "counting.py" in tenant.snapshot()["tools count"]["upload"]


def test_going_back_after_an_interrupted_update_uploads_again(project, tenant):
    project.write(SMALL)
    project.deploy()
    expected = tenant.snapshot()
    project.edit("tools/counting.py", "return 1", "return 2")
    tenant.fault = lambda request, serve: serve() and (400, {}) if request.files else serve()
    project.deploy(code=1)
    tenant.fault = failing("nothing", None)
    project.write(SMALL)
    project.deploy()
    assert tenant.snapshot() == expected


def test_a_failed_read_applies_nothing(project, tenant):
    project.write(SMALL)
    tenant.fault = lambda request, serve: (403, {"detail": "not yours"}) if request.path == "tools" else serve()
    assert project.deploy(code=1).stderr.endswith("/tools answered 403: not yours.\nNothing was applied.\n")
    assert [request.path for request in tenant.requests].count("tools") == 1
    assert tenant.writes() == []


def test_retry_after_is_obeyed_and_a_quota_is_final(project, tenant, monkeypatch):
    project.write(SMALL)
    pauses, answers = [], [(429, {"detail": {"code": "RESOURCE_QUOTA_EXCEEDED", "message": "Too many tools"}})]
    answers += [(429, {}, ("Retry-After", "9999")), (429, {}, ("Retry-After", "7"))]
    monkeypatch.setattr(transport, "sleep", pauses.append)
    tenant.fault = lambda request, serve: answers.pop() if request[:2] == ("POST", "tools") else serve()
    assert "Too many tools" in project.deploy(code=1).stdout
    assert pauses == [7, 60]


def test_a_tenant_that_never_answers(project, server, monkeypatch):
    project.write(SMALL)
    monkeypatch.setattr(transport, "TIMEOUT", (0.05, 0.05))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setattr(Login, "token", lambda *_, **__: "token")
        os.environ["WXO_URL"] = f"https://127.0.0.1:{silent.getsockname()[1]}"
        assert "timed out.\nNothing was applied." in project.deploy(code=1).stderr


@pytest.mark.parametrize("answer", [b"<html>Sign in</html>", {"items": []}, [{"no": "name"}]])
def test_an_answer_of_another_shape(project, tenant, answer):
    project.write(SMALL)
    tenant.fault = lambda request, serve: (200, answer) if request.path == "tools" else serve()
    assert project.deploy(code=1).stderr.endswith("Nothing was applied.\n")
    assert tenant.writes() == []


@pytest.mark.skipif(os.name == "nt", reason="POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_cancelled_deploy_reports_and_does_not_wait_for_the_release(project, tenant, name):
    project.write(SMALL)
    tenant.has_executor, tenant.release_ends = True, "in_progress"

    def interrupt(request, serve):
        if request.path.endswith("/releases"):
            process.send_signal(getattr(signal, name))
        return serve()

    tenant.fault = interrupt
    # A test run that was started in the background hands down an ignored SIGINT.
    code = "import signal, wxokit.cli; signal.signal(signal.SIGINT, signal.default_int_handler); wxokit.cli.main()"
    with tenant.lock:
        process = subprocess.Popen([sys.executable, "-c", code, "deploy", "-y", "--live"], stdout=subprocess.PIPE)
    output = process.communicate(timeout=120)[0].decode()
    assert (process.returncode, "Applied: tool count, agent helper.\n" in output) == (1, True)
    assert "Failed, and perhaps applied in part: release helper." in output


SLOW_AGENT = """
import time
from ibm_watsonx_orchestrate.agent_builder.agents import Agent

pipe = open({!r}, "w")
time.sleep(50)
print("slept", file=pipe, flush=True)
slow = Agent(name="slow", description="Slow.")
"""


def start_deploy(*arguments, **options):
    command = [sys.executable, "-m", "wxokit", "deploy", "-y", *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)


@pytest.mark.skipif(os.name == "nt", reason="POSIX signals")
@pytest.mark.parametrize(
    ("method", "answer"), [("GET", None), ("POST", None), ("POST", (429, {}, ("Retry-After", "3")))]
)
def test_a_cancelled_deploy_neither_waits_nor_tries_again(project, tenant, method, answer):
    project.write(SMALL)
    tries, ended = [], threading.Event()

    def cancel(request, serve):
        if (request.method, request.path) != (method, "tools"):
            return serve()
        tries.append(request)
        process.terminate()
        if not answer:
            ended.wait(60)
        return answer

    tenant.fault = cancel
    with tenant.lock:
        process = start_deploy()
    with process:
        process.communicate(timeout=60)
    ended.set()
    assert (process.returncode, len(tries)) == (1, 1)


@pytest.mark.skipif(os.name == "nt", reason="POSIX signals")
def test_a_cancelled_deploy_leaves_no_agents_file_loading(project, tenant):
    os.mkfifo("loading")
    project.write({"agents/slow.py": SLOW_AGENT.format(os.path.abspath("loading"))})
    with start_deploy() as process, open("loading") as pipe:
        process.terminate()
        # The pipe ends when the process that loads the file does.
        assert (pipe.read(), process.wait(60)) == ("", 1)


@pytest.mark.skipif(os.name == "nt", reason="POSIX signals")
def test_a_file_does_not_load_for_a_command_that_ended_as_its_process_started(tmp_path):
    (tmp_path / "slow.py").write_text(SLOW_AGENT.format(str(tmp_path / "mark")))
    asking = f"""
import os, pathlib, subprocess
from wxokit.adk import definitions
def run(command, input, **options):
    subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0).stdin.write(input)
    os._exit(0)
subprocess.run = run
definitions.read_definitions(pathlib.Path({str(tmp_path / "slow.py")!r}), [])
"""
    # Its output ends when the process that it started does.
    assert subprocess.run([sys.executable, "-c", asking], capture_output=True, timeout=40).returncode == 0


@pytest.mark.skipif(os.name == "nt", reason="POSIX terminals")
def test_a_deploy_whose_terminal_has_closed_does_not_try_again(project, tenant):
    project.write(SMALL)
    terminal, side = os.openpty()
    tries = []

    def hang_up(request, serve):
        if (request.method, request.path) != ("POST", "tools"):
            return serve()
        tries.append(request)
        if len(tries) > 1:
            return serve()
        os.close(terminal)
        process.terminate()
        return 429, {}, ("Retry-After", "3")

    tenant.fault = hang_up
    with tenant.lock:
        process = subprocess.Popen([sys.executable, "-m", "wxokit", "deploy", "-y"], stdout=side, stderr=side)
    os.close(side)
    assert (process.wait(60), len(tries)) == (1, 1)


@pytest.mark.skipif(os.name == "nt", reason="POSIX terminals")
def test_the_report_outlives_the_terminal(project, tenant):
    project.write(SMALL)
    terminal, stderr = os.openpty()

    def hang_up(request, serve):
        if (request.method, request.path) == ("POST", "agents"):
            os.close(terminal)
            process.terminate()
            ended.wait(60)
        return serve()

    tenant.fault, ended = hang_up, threading.Event()
    with tenant.lock:
        process = start_deploy("--format", "json", stderr=stderr)
    os.close(stderr)
    with process:
        report = json.loads(process.communicate(timeout=60)[0])
    ended.set()
    assert (process.returncode, [step["outcome"] for step in report["steps"]]) == (1, ["applied", "failed"])
