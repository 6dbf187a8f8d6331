"""`eval`, `chat`, `add scenario --from-trace` and the pytest plugin, as a user runs them."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from fastapi import Response

from wxokit.evals.runner import run_scenario
from wxokit.project.history import open_history

COUNT = "calls: [{tool: count, args: {rows: 2}, expect: {result: 3}}]"
PURGE = "agent: clerk\nturns: [{user: Purge the old., calls: [{tool: purge, args: {everything: false}}]}]"
CARD = "calls: [{tool: issue_card, args: {holder: '42', limits: {day: 5}}, expect: {result: {holder: '42'}}}]"


def test_text_json_and_junit_reports(small, wxokit):
    case = {"agent": "clerk", "starting_sentence": "Count.", "goals": {}}
    case["goal_details"] = [{"type": "tool_call", "name": "a", "tool_name": "count_rows", "args": {"rows": "<IGNORE>"}}]
    small(
        {
            "evals/a&b.yaml": COUNT.replace("result: 3", 'result: "]]>\\e[2J<ñ\\uFFFF"'),
            "evals/case.json": json.dumps(case),
            "evals/data.json": "[]",
            "evals/purge.yaml": PURGE,
        }
    )
    result = wxokit("eval", "--format", "json", "--junit", "out/junit.xml", code=1)
    assert "\x1b" not in result.output
    for line in ("[3/3] evals/purge.yaml", "ok    evals/purge.yaml (script)", "Calls chosen by: script in 3."):
        assert line in result.stderr.splitlines()
    assert "Coverage: 2 of 6 tools. Not covered: attempt, get_stock, issue_card, remember." in result.stderr

    report = json.loads(result.stdout)
    assert [(run["scenario"], run["passed"], run["chosen_by"]) for run in report["runs"]] == [
        ("evals/a&b.yaml", False, "script"),
        ("evals/case.json", True, "script"),
        ("evals/purge.yaml", True, "script"),
    ]
    assert (report["passed"], report["failed"], report["coverage"]["calls"]["purge"]) == (2, 1, 1)

    suite = ElementTree.parse("out/junit.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures"), len(suite)) == ("3", "1", 3)
    assert (suite[0].get("name"), suite[0].get("classname")) == ("evals/a&b.yaml", "script")
    assert "]]>\\u001b[2J<ñ\\uffff" in suite[0].find("failure").text

    checked = wxokit("check", code=1)
    assert ("case.json" in checked.stdout, "left to `wxokit eval`" in checked.stderr) == (False, True)


def test_reports_tell_of_what_stopped_the_command(small, wxokit, remote):
    small({"evals/count.yaml": COUNT, "evals/purge.yaml": PURGE})
    remote.replies = [Response("No", 401)]
    options = "--model", "tiny", "--model-url", remote.url, "--format", "json", "--junit", "junit.xml"
    first, last = json.loads(wxokit("eval", *options, code=1).stdout)["runs"]
    assert (first["passed"], last["passed"], "answered 401" in last["problems"][0]) == (True, False, True)
    assert ElementTree.parse("junit.xml").getroot().get("failures") == "1"


def test_repeat_gives_a_models_pass_rates_and_its_key_goes_only_to_it(small, wxokit, remote):
    small({"evals/count.yaml": COUNT, "evals/purge.yaml": PURGE})
    os.environ.update(WXOKIT_MODEL_KEY="k-1", WXOKIT_MODEL_URL=remote.url, OPENAI_API_KEY="x", OPENAI_ORG_ID="theirs")
    os.environ["OPENAI_CUSTOM_HEADERS"] = "X-Key: theirs"
    remote.replies = [("purge", {}), "Done.", ("purge", {"everything": True}), "Done.", ("purge", {})]
    lines = wxokit("eval", "--model", "tiny", "--repeat", 3, "--temperature", 0.5, code=1).stdout.splitlines()
    assert "FAIL  evals/purge.yaml (model tiny, run 2)" in lines
    assert '        + purge {"everything": true}' in lines
    assert lines[-5:-3] == ["3/3 (100%)  evals/count.yaml", "2/3 ( 67%)  evals/purge.yaml"]
    assert lines[-2:] == ["Calls chosen by: script in 3, model tiny in 3.", "5 passed, 1 failed"]
    assert (remote.requests[0]["model"], remote.requests[0]["temperature"]) == ("tiny", 0.5)
    assert (remote.headers[0]["authorization"], "theirs" in remote.headers[0].values()) == ("Bearer k-1", False)


def test_mangling_finds_a_tool_that_misreads_and_one_that_breaks(small, wxokit):
    small({"evals/card.yaml": CARD, "evals/count.yaml": COUNT, "evals/purge.yaml": PURGE})
    runs = json.loads(wxokit("eval", "--mangle", "--format", "json", code=1).stdout)["runs"]
    found = {(Path(run["scenario"]).stem, run["variant"]): run["problems"] for run in runs}
    assert found["purge", "mangled: quoted"] == [
        'purge {"everything": "false"}: result.purged was "old", and is now "all"'
    ]
    assert "expected a refusal or completed, got failed: TypeError" in found["count", "mangled: quoted"][0]
    # Its result has a new PIN each time, which is no fault.
    ways = [None, *(f"mangled: {way}" for way in ("quoted", "python", "bare", "null", "wrapped"))]
    assert {way: problems for (name, way), problems in found.items() if name == "card"} == {way: [] for way in ways}


def test_mangling_is_not_excused_by_a_new_id_or_by_a_call_that_fails_anyway(small, wxokit):
    tools = """
        import os
        from ibm_watsonx_orchestrate.agent_builder.tools import tool

        @tool
        def ship(urgent: bool):
            "Its answer has a new id each time."
            return f"Order {os.urandom(8).hex()} goes by {'air' if urgent else 'sea'}"

        @tool
        def find(number: int):
            "It finds none."
            raise LookupError(number + 1)
    """
    small(
        {
            "wxo/tools/python/more_tools.py": tools,
            "evals/find.yaml": "calls: [{tool: find, args: {number: 1}, expect: {status: failed}}]",
            "evals/ship.yaml": "calls: [{tool: ship, args: {urgent: false}, expect: {status: completed}}]",
        }
    )
    runs = json.loads(wxokit("eval", "--mangle", "--format", "json", code=1).stdout)["runs"]
    find, ship = (run["problems"][0] for run in runs if run["variant"] == "mangled: quoted")
    assert "expected a refusal or failed with LookupError, got failed: TypeError" in find
    assert ship.endswith('goes by air"')


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        ("eval wxo/agents/clerk.yaml --model tiny", 2, "Give the model's endpoint with --model-url"),
        ("eval wxo/agents/clerk.yaml --model-url http://127.0.0.1", 2, "Name the model with --model"),
        ("eval wxo/agents/clerk.yaml --model tiny --model-url localhost", 1, "must be an http or https address"),
        ("eval wxo/agents/clerk.yaml --junit wxokit.toml", 2, "must end in .xml"),
        ("eval", 1, "There are no scenarios in"),
        ("eval --repeat 0", 2, "not in the range"),
        ("chat clerc", 2, "Did you mean clerk?"),
        ("add scenario --from-trace 123456", 1, "does not exist yet"),
    ],
)
def test_wrong_calls(small, wxokit, words, code, message):
    assert message in wxokit(*words.split(), code=code).stderr


def test_a_chat_shows_its_calls_and_becomes_a_test(small, wxokit, remote):
    remote.replies = ["Who\x1b[2J for?", [("issue_card", {"holder": "a", "limits": '{"day": 5}'}), ("purge", {})]]
    remote.replies.append(lambda messages: f"It is {json.loads(messages[-2]['content'])['pin']}")
    chat = wxokit("chat", "clerk", "--model", "tiny", "--model-url", remote.url, typed="A card.\n\nFor a.\n")
    question, answer = chat.stdout.splitlines()
    assert (question, answer.startswith("It is pin-")) == ("Who\\x1b[2J for?", True)
    assert "model tiny chooses the calls" in chat.stderr
    assert '<- issue_card completed: {"holder": "a", "pin": "[redacted]"}\n-> purge {}\n' in chat.stderr

    trace = chat.stderr.split()[-1]
    assert answer.split()[-1] not in wxokit("trace", trace, "--format", "json").stdout
    wxokit("add", "scenario", "card", "--from-trace", trace[:8])
    first, second = yaml.safe_load(Path("evals/card.yaml").read_text())["turns"]
    assert (first, second["user"]) == ({"user": "A card.", "calls": []}, "For a.")
    assert [(call["args"], call["expect"]["result"]) for call in second["calls"]] == [
        ({"holder": "a", "limits": '{"day": 5}'}, {"holder": "a"}),
        ({}, {"purged": "old"}),
    ]
    assert "ok    evals/card.yaml (script)" in wxokit("eval").stdout
    tools = Path("wxo/tools/python/plain_tools.py")
    tools.write_text(tools.read_text().replace('"old"', '"new"'))
    assert 'result.purged: expected "old", got "new"' in wxokit("eval", code=1).stdout


def test_with_no_model_each_line_of_a_chat_is_a_call(small, wxokit):
    chat = wxokit("chat", "clerk", typed="count rows=4\nhow many?\nit's\nremember 'note=a b'", code=1)
    assert chat.stdout == '5\n{"before": null}\n'
    assert ("no tool how" in chat.stderr, "No closing quotation" in chat.stderr) == (True, True)


@pytest.mark.skipif(sys.platform == "win32", reason="closes stdin with a shell")
@pytest.mark.parametrize(("line", "code"), [("{} <&-", 0), (r"printf '\377\n' | PYTHONIOENCODING=utf-8 {}", 1)])
def test_a_chat_takes_input_that_is_closed_or_is_not_text(small, line, code):
    command = line.format('"$0" -m wxokit chat clerk')
    chat = subprocess.run(["sh", "-c", command, sys.executable], capture_output=True, text=True, errors="replace")
    assert (chat.returncode, "Traceback" in chat.stderr) == (code, False), chat.stderr


def test_a_chats_context_goes_into_its_test(small, wxokit):
    chat = wxokit("chat", "clerk", "--context", "note=first", "--context", "token=abcd1234", typed="remember note=b")
    wxokit("add", "scenario", "note", "--from-trace", chat.stderr.split()[-1])
    assert yaml.safe_load(Path("evals/note.yaml").read_text())["context"] == {"note": "first", "token": "[redacted]"}
    wxokit("eval")


def test_a_real_call_of_each_kind_becomes_a_test(bench, wxokit):
    for name, arguments in (
        ("reset_password", {"username": "1e+3", "notify": "false"}),
        ("crm:update_deal", {"deal_id": "301", "stage": "won"}),
        ("run_full_case", {"case_id": "from/trace", "target_companyid": "21", "profile_ids": ["p-1"]}),
    ):
        entry = bench.toolbox[name]
        outcome = bench.sandbox.call(entry.built, entry.tool, arguments)
        identifier = arguments.get("case_id") or outcome.events[0]["trace_id"]
        path = Path(wxokit("add", "scenario", "--from-trace", identifier).stdout.strip()).resolve()
        done = run_scenario(path, bench)
        assert (done.problems, done.calls) == ([], [{"tool": name, "args": arguments, "status": outcome.status}])
    assert "holds no finished call" in wxokit("add", "scenario", "--from-trace", "nothing", code=1).stderr


def test_a_case_whose_id_looks_like_a_token_becomes_a_test(small, wxokit):
    tool = "from wxokit import observable_tool\n@observable_tool\ndef look(case_id: str):\n    'Look.'"
    small({"wxo/tools/python/look_tools.py": tool})
    case = "ghp_" + "a1B2" * 9
    wxokit("call", "look", f"case_id={case}")
    wxokit("add", "scenario", "again", "--from-trace", case)
    assert "tool: look" in Path("evals/again.yaml").read_text(encoding="utf-8")


def test_a_run_is_one_tree_in_the_timeline(bench, event_schema):
    done = run_scenario(bench.project.root / "evals/helpdesk.yaml", bench)
    with open_history(bench.project, print) as store:
        spans = {event["span_id"]: event for event in store.find(done.trace_id)}
    paths = set()
    for span in spans.values():
        event_schema.validate(span)
        if span["kind"] in ("python", "openapi", "mcp"):
            turn = spans[span["parent_id"]]
            paths.add((spans[turn["parent_id"]]["input"]["scenario"], turn["input"]["chosen_by"], span["kind"]))
    assert paths == {("evals/helpdesk.yaml", "script", kind) for kind in ("python", "openapi", "mcp")}
    assert [span["status"] for span in spans.values() if span["parent_id"] not in spans] == ["completed"]


def test_the_manuals_scenarios_pass(run):
    page = (Path(__file__).parents[2] / "docs/scenarios.md").read_text(encoding="utf-8")
    assert [run(block).problems for block in re.findall(r"(?s)```yaml\n(.*?)```", page)] == [[], [], []]


def pytest_in(folder):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-p", "no:hypothesispytest"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace").stdout


def test_pytest_collects_scenarios_and_has_the_fixture(small):
    test = """
        def test_card(wxokit_call):
            outcome = wxokit_call("issue_card", holder=42)
            assert (outcome.status, outcome.result["holder"], outcome.error) == ("completed", "42", None)
            assert [event["status"] for event in outcome.events] == ["started", "completed"]
    """
    small(
        {
            "evals/good.yaml": PURGE,
            "evals/bad.yaml": COUNT.replace("3", "4"),
            "evals/_draft.yaml": "",
            "test_it.py": test,
        }
    )
    output = pytest_in(".")
    assert ("1 failed, 2 passed" in output, "count: result: expected 4, got 3" in output) == (True, True), output


def test_outside_a_project_the_plugin_does_nothing(tmp_path):
    (tmp_path / "evals").mkdir()
    (tmp_path / "evals/theirs.yaml").write_text(COUNT)
    (tmp_path / "test_it.py").write_text(
        "import sys\ndef test_it():\n    loaded = {name for name in sys.modules if name.startswith('wxokit')}\n"
        "    assert loaded == {'wxokit', 'wxokit.evals', 'wxokit.evals.pytest_plugin'}"
    )
    assert re.search(r"^1 passed", pytest_in(tmp_path), re.MULTILINE)


def running_in(folder):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            found += [process.name] * (process / "cwd").readlink().is_relative_to(folder)
        except OSError:
            continue
    return found


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_ctrl_c_leaves_no_mock_server_or_worker(tmp_path, wxokit, request):
    # A shell's background job ignores SIGINT, and the command would inherit that.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    wxokit("new", tmp_path)
    config = tmp_path / "wxokit.toml"
    config.write_text(re.sub(r"(?s)# The backend's public.*(?=# `wxokit gateway)", "", config.read_text()))
    (tmp_path / "slow.py").write_text(
        "import sys, time\nfrom wxokit import observable_tool\n@observable_tool(connections=['ad_demo'])\ndef hang():\n"
        "    'Hang.'\n    print('hanging', file=sys.stderr, flush=True)\n    time.sleep(100)"
    )
    (tmp_path / "evals/hang.yaml").write_text("calls: [{tool: hang, expect: {status: completed}}]")
    command = [sys.executable, "-m", "wxokit", "eval", "evals/crm.yaml", "evals/hang.yaml"]
    options = {"cwd": tmp_path, "env": os.environ | {"TMPDIR": str(tmp_path)}, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **options) as process:
        assert "hanging\n" in process.stderr
        # The command, the worker, the tool, the nursery, the directory's mock and the CRM's server.
        running = running_in(tmp_path)
        process.send_signal(signal.SIGINT)
        assert len(running) == 6
        assert "Traceback" not in process.communicate(timeout=60)[1]
    deadline = time.monotonic() + 30
    while running_in(tmp_path) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert (process.returncode, running_in(tmp_path)) == (1, [])
