"""`step` with no meta-tool and no database."""

import asyncio
import json
import subprocess
import sys
import time

import pytest

from wxokit import (
    DefinitionError,
    ServiceError,
    ToolError,
    idempotency_key,
    observable_tool,
    setting,
    step,
    write_audit,
)


def test_steps_are_child_events_of_a_python_tool(events, connect):
    connect("crm", REGION="south")
    connect("other", REGION="north")

    @step
    def sign_in(user: str) -> dict:
        return {"password": "hunter22"}

    @step(name="fetch", redact=["account"])
    def fetch_report(proof: str, account: str) -> tuple[str, int]:
        write_audit(None, "report.read")
        return setting("REGION"), 7

    @observable_tool(domain="crm", connections=["crm"])
    def report(case_id: str) -> int:
        """Get a report."""
        assert fetch_report(sign_in("jperez")["password"], account="AC-99-1234") == ("south", 7)
        return 7

    assert report.fn("2024/001") == 7
    call, *inside, _ = found = events()
    assert [each["event"] for each in inside] == [
        *("step.sign_in.started", "step.sign_in.completed"),
        *("step.fetch.started", "report.read", "step.fetch.completed"),
    ]
    assert {(each["trace_id"], each["case_id"], each["domain"]) for each in found} == {
        (call["trace_id"], "2024/001", "crm")
    }
    assert {each["parent_id"] for each in inside if each["kind"] == "step"} == {call["span_id"]}
    assert inside[3]["parent_id"] == inside[2]["span_id"]
    assert inside[2]["input"] == {"proof": "[redacted]", "account": "[redacted]"}


@pytest.mark.parametrize(
    ("error", "tries"),
    [
        (ConnectionError("reset"), 4),
        (ServiceError("could not be reached"), 4),
        (ServiceError("answered 429", 429), 4),
        (ServiceError("answered 503", 503), 4),
        (ServiceError("answered 404", 404), 1),
        (ToolError("There is no such company."), 1),
    ],
)
def test_only_what_may_pass_is_retried(error, tries, events, monkeypatch):
    keys, pauses = [], []
    monkeypatch.setattr(time, "sleep", pauses.append)

    @step(retries=3, pause=20)
    def upload() -> None:
        keys.append(idempotency_key())
        raise error

    with pytest.raises(type(error)) as raised:
        upload()
    assert (raised.value, len(keys), len(set(keys)), pauses) == (error, tries, 1, [20, 40, 60][: tries - 1])
    assert [each["status"] for each in events()] == ["started", "failed"] * tries


def test_async_steps_run_side_by_side(events):
    keys = []

    @step(retries=1, pause=0)
    async def fetch(number: int) -> int:
        keys.append(key := idempotency_key())
        await asyncio.sleep(0)
        if keys.count(key) == 1:
            raise TimeoutError
        return number

    @observable_tool
    async def total() -> int:
        """Add them up."""
        return sum(await asyncio.gather(fetch(1), fetch(2)))

    assert (total().content, len(keys), len(set(keys))) == (3, 4, 2)
    call, *inside, _ = events()
    assert [each["parent_id"] for each in inside] == [call["span_id"]] * 8


def generator():
    yield


@pytest.mark.parametrize(
    ("mistake", "said"),
    [
        (lambda: step("upload"), "takes its options by keyword"),
        (lambda: step(lambda: None), "cannot be named '<lambda>'"),
        (lambda: step(generator), "is a generator"),
        (lambda: step(retries=-1)(print), "whole number of retries"),
        (idempotency_key, "Call it inside a function with @step"),
    ],
)
def test_mistakes(mistake, said):
    with pytest.raises(DefinitionError, match=said):
        mistake()


TOOL = '''
from wxokit import observable_tool, step

@step
def double(number: int) -> int:
    return 2 * number

@observable_tool
def quadruple(number: int) -> int:
    """Multiply by four."""
    return double(double(number))
'''


def test_a_built_tool_carries_step(tmp_path):
    (tmp_path / "sums.py").write_text(TOOL)
    subprocess.run([sys.executable, "-m", "wxokit", "build"], cwd=tmp_path, check=True, capture_output=True)
    code = "import sys; sys.modules.update(wxokit=None, dbos=None, sqlalchemy=None); import sums; "
    code += "print(sums.quadruple(number='5').content)"
    done = subprocess.run(
        [sys.executable, "-B", "-c", code], cwd=tmp_path / "dist/sums", capture_output=True, text=True
    )
    assert done.stdout == "20\n", done.stderr
    events = [json.loads(line) for line in done.stderr.splitlines()]
    endings = [(each["kind"], each["output"]) for each in events if each["status"] == "completed"]
    assert endings == [("step", 10), ("step", 20), ("python", 20)]
