"""`trace` and `prune`, and a built tool's way to them."""

import json
import os
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest
from click.testing import CliRunner

from wxokit import observable_tool, write_audit
from wxokit.cli import main
from wxokit.store import flush, open_store, parsing
from wxokit.store.database import timestamp
from wxokit.timeline.app import create_timeline

# Written by wxokit before it had a database, by `check` in the example project.
EARLIER = Path(__file__).with_name("format_1.jsonl")


@pytest.fixture
def wxokit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0, input=None):
        result = CliRunner().invoke(main, arguments, input=input, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run


def printed(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.mark.parametrize("place", [".wxokit/trace.jsonl", "elsewhere/events.jsonl"])
def test_events_from_before_the_database_open_whole(wxokit, place):
    Path(place).parent.mkdir()
    Path(place).write_bytes(EARLIER.read_bytes())
    if not place.startswith(".wxokit"):
        os.environ["WXOKIT_TRACE"] = place
    held = [json.loads(line) for line in EARLIER.read_bytes().splitlines()]
    traces = dict.fromkeys(event["trace_id"] for event in held)
    assert [event for each in traces for event in printed(wxokit("trace", each, "--format", "json"))] == held
    assert {event["status"] for event in held} == {"started", "completed", "failed", "refused", None}
    assert Path(place).read_bytes() == EARLIER.read_bytes()


TOKEN_LIKE = ["Zk3vQ9xT1mB7cW2pL8dR5nY0hJ4sF6gA", "claims/Qp7Lm2Xc9Vb4Nz1Kd8Rf3Ty6Wg0Hj5Sa"]


@pytest.mark.parametrize("place", ["events.db", "events.jsonl"])
def test_case_ids_that_look_like_tokens_stay_apart_and_hidden(wxokit, place):
    os.environ["WXOKIT_TRACE"] = place

    @observable_tool
    def open_case(case_id: str, number: int) -> str:
        """Open a case."""
        write_audit(case_id, "case.opened", {"number": number})
        return case_id

    for number, case_id in enumerate(TOKEN_LIKE):
        open_case.fn(case_id=case_id, number=number)
        write_audit(case_id, "case.closed", {"number": number})
    flush()
    for number, case_id in enumerate(TOKEN_LIKE):
        found = printed(wxokit("trace", case_id, "--format", "json"))
        assert [(event["input"] or event["data"])["number"] for event in found] == [number] * 4
        (alias,) = {event["case_id"] for event in found}
        assert printed(wxokit("trace", alias, "--format", "json")) == found
        assert case_id[-20:] not in json.dumps(found)


def test_a_hidden_case_id_that_could_be_guessed_makes_no_case(events):
    @observable_tool(redact=["case_id"])
    def open_case(case_id: str) -> None:
        """Open a case."""
        write_audit(case_id, "case.opened")

    open_case.fn(case_id="12345678")
    assert [event["case_id"] for event in events()] == [None] * 3
    assert "12345678" not in events.text()


def test_prune_asks_first(wxokit, store, database_url, make_event):
    os.environ["WXOKIT_TRACE"] = database_url
    recent = make_event(case_id="new", ts=timestamp(datetime.now(UTC)))
    store.append([make_event(case_id="old", ts="2020-01-01T00:00:00.000000Z"), recent])
    assert "Would delete 1 events" in wxokit("prune", "--older-than", "30d", "--dry-run").stdout
    wxokit("prune", "--older-than", "30d", input="n\n", code=1)
    assert store.find("old")
    assert "Deleted 1 events" in wxokit("prune", "--older-than", "30d", "--yes").stdout
    assert (store.find("old"), store.find("new")) == ([], [recent])


@pytest.mark.parametrize(
    ("setting", "arguments", "code", "message"),
    [
        ("", ["trace"], 1, "wxokit.db does not exist yet"),
        ("", ["prune", "--older-than", "30"], 2, "such as 90d"),
        ("typo.db", ["prune", "--older-than", "30d"], 1, "typo.db does not exist yet"),
        pytest.param("a" * 300 + ".db", ["trace"], 1, "not a file that can be read", id="long database"),
        pytest.param("a" * 300 + ".jsonl", ["ui", "--port", "0"], 1, "not a file that can be read", id="long file"),
        ("sqlite:///a%00.db", ["ui", "--port", "0"], 1, "sqlite:///PATH"),
        ("otlp", ["trace"], 1, "does not name a database"),
        ("a.jsonl", ["prune", "--older-than", "30d"], 1, "does not name a database"),
        ("sqlite:a.db", ["trace"], 1, "sqlite:///PATH"),
        ("", ["trace", "--log", "gone.log"], 2, "No such file"),
        ("", ["trace", "--log", "-"], 1, "The log holds no events"),
        ("", ["ui", "--port", "0", "--allow-host", "https://a.example"], 1, "with no scheme"),
    ],
)
def test_mistakes_are_explained(wxokit, setting, arguments, code, message):
    os.environ["WXOKIT_TRACE"] = setting
    assert message in wxokit(*arguments, code=code).stderr


def test_trace_reads_sqlite_without_sqlalchemy(wxokit, make_event):
    with open_store(".wxokit/wxokit.db") as store:
        store.append([make_event(case_id="2024/001")])
    command = [sys.executable, "-X", "importtime", "-m", "wxokit", "trace", "2024/001"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert ("case 2024/001" in done.stdout, "sqlalchemy" in done.stderr) == (True, False)


WRAPPINGS = {
    "plain": lambda log: log,
    "windows": lambda log: log.replace("\n", "\r\n"),
    "exported": lambda log: json.dumps({"spans": [{"name": 'a "tool"', "attributes": {"logs": log}}]}, indent=2),
    "twice": lambda log: json.dumps({"value": json.dumps({"logs": log})}),
    "inside a string": lambda log: json.dumps(log)[1:-1],
}


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_trace_reads_a_pasted_log(wxokit, make_event, wrapping):
    quoted = make_event(case_id="forged")
    first = make_event(case_id="2024/001", input={"text": json.dumps(quoted), "many": [{"v": n} for n in range(99)]})
    second = make_event(ts="2027-01-02T09:00:01.000000Z", output="ñ \x1b[2J")
    one, two = (json.dumps(event, ensure_ascii=False) for event in (first, second))
    log = f"{two[200:]}\n09:00 INFO wxokit.trace {two} [pod-1]\nnoise {{\n{one}\n{one}\n{two[:150]}"
    pasted = WRAPPINGS[wrapping](log)
    result = wxokit("trace", "--log", "-", "--format", "json", input=pasted)
    assert printed(result) == [first, second]
    assert "passed over 1 " in result.stderr
    assert printed(wxokit("trace", "2024/001", "--log", "-", "--format", "json", input=pasted)) == [first]
    assert "\x1b" not in wxokit("trace", "--log", "-", input=pasted).stdout


def test_a_log_of_rubbish_or_past_the_limit_is_refused(wxokit, monkeypatch):
    assert "holds no events" in wxokit("trace", "--log", "-", input='{"v":1,"id":' * 20_000, code=1).stderr
    monkeypatch.setattr(parsing, "MAX_LOG_BYTES", 1_000_000)
    assert "over 1 MB" in wxokit("trace", "--log", "-", input="x" * 1_000_001, code=1).stderr


def test_a_built_tool_reaches_a_collector_and_logs_in_place_of_a_database(wxokit, serve):
    Path("things.py").write_text(
        "from wxokit import observable_tool, write_audit\n"
        "@observable_tool\n"
        "def note(case_id: str):\n"
        "    'Note.'\n"
        "    write_audit(None, 'noted')\n"
    )
    wxokit("build")

    def call(**entries):
        """With its settings in a connection, in a process that waits for nothing as it ends."""
        variables = {f"WXO_CONNECTION_wxokit_{name}": value for name, value in entries.items()}
        variables["WXO_SECURITY_SCHEMA_wxokit"] = "key_value_creds"
        # A busy machine must not be taken for a collector that is down.
        code = "import os, things, _wxokit_things.wxokit.runtime.collector as sender; sender.TIMEOUT = 30\n"
        command = [sys.executable, "-c", code + "things.note(case_id='2024/001'); os._exit(0)"]
        return subprocess.run(command, cwd="dist/things", env=os.environ | variables, capture_output=True, check=True)

    token = os.environ["WXOKIT_TRACE_TOKEN"] = "the-collectors-own-token"
    with open_store("collected.db") as store, serve(create_timeline(store, token="r" * 16)) as url:
        del os.environ["WXOKIT_TRACE_TOKEN"]
        store.append([])
        call(WXOKIT_TRACE=url, WXOKIT_TRACE_TOKEN=token)
        assert [event["status"] for event in store.case("2024/001")] == ["started", None, "completed"]
    done = call(WXOKIT_TRACE="events.db")
    assert "audit noted" in wxokit("trace", "2024/001", "--log", "-", input=done.stdout + done.stderr).stdout
    assert not Path("dist/things/events.db").exists()
