"""Compares what a call did with what its scenario expects."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from wxokit.runtime.coercion.outcomes import same
from wxokit.sandbox import Outcome


def unmet(expect: Mapping[str, Any], outcome: Outcome) -> Iterator[str]:
    """Each way in which the outcome falls short. A call must complete, unless a status or an error says otherwise."""
    failure = outcome.failure
    wanted = [expect["status"]] if "status" in expect else ["failed", "refused"] if "error" in expect else ["completed"]
    if outcome.status not in wanted:
        cause = f": {failure.type}: {failure.message}\n{failure.traceback()}".rstrip() if failure else ""
        yield f"status: expected {' or '.join(wanted)}, got {outcome.status}{cause}"
        return
    if "error" in expect and (failure is None or expect["error"] not in failure.message):
        yield f"error: expected it to hold {brief(expect['error'])}, got {brief(failure and failure.message)}"
    if "result" in expect:
        if failure:
            yield f"result: there is none, since the call {outcome.status}"
        else:
            yield from differences(expect["result"], outcome.response["content"], "result")
    yield from missing_events(expect.get("events", ()), outcome.events)


def missing_events(expected: Sequence[dict[str, Any]], events: list[dict[str, Any]]) -> Iterator[str]:
    """The expected events must come in this order. Others may come between them."""
    position = 0
    for index, wanted in enumerate(expected):
        gaps = [list(differences(wanted, event, f"events[{index}]")) for event in events[position:]]
        if [] in gaps:
            position += gaps.index([]) + 1
        elif gaps:
            namesakes = [gap for gap in gaps if not any(line.startswith(f"events[{index}].event:") for line in gap)]
            yield from min(namesakes or gaps, key=len)
        else:
            why = "no event is left to match" if events else "the tool wrote none. A tool on plain @tool has no trace"
            yield f"events[{index}]: {why}"


def forbidden_events(forbidden: Sequence[dict[str, Any]], events: list[dict[str, Any]]) -> Iterator[str]:
    for index, pattern in enumerate(forbidden):
        if found := next((event for event in events if not any(differences(pattern, event, "event"))), None):
            yield f"forbid_events[{index}]: {found['event']} was written"


def wrong_answer(checks: Mapping[str, list[str]], answer: str) -> Iterator[str]:
    """Case does not matter, except to a regular expression."""
    folded = answer.casefold()
    wanted = [f"hold {brief(text)}" for text in checks.get("contains", ()) if text.casefold() not in folded]
    wanted += [f"be without {brief(text)}" for text in checks.get("excludes", ()) if text.casefold() in folded]
    wanted += [f"match {brief(pattern)}" for pattern in checks.get("matches", ()) if not re.search(pattern, answer)]
    return (f"answer: expected it to {each}, got {brief(answer)}" for each in wanted)


def differences(expected: Any, actual: Any, path: str) -> Iterator[str]:
    """An object may have more fields than expected. A list must have the same length, and `"1"` is not 1."""
    if isinstance(expected, dict) and isinstance(actual, dict) and expected:
        for key, value in expected.items():
            if key in actual:
                yield from differences(value, actual[key], f"{path}.{key}")
            else:
                yield f"{path}.{key}: expected {brief(value)}, but the fields are {', '.join(actual) or 'none'}"
    elif isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        for index, (value, item) in enumerate(zip(expected, actual, strict=True)):
            yield from differences(value, item, f"{path}[{index}]")
    elif not same(expected, actual):
        yield f"{path}: expected {brief(expected)}, got {brief(actual)}"


def brief(value: Any) -> str:
    """Long text is cut where no word is, since half of a secret could no longer be recognised and hidden."""
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 300 else text[:300].rpartition(" ")[0] + " ..."
