"""The model-labelled cases in data/, through a real tool."""

import json
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal, Optional
from uuid import UUID

import pytest
from pydantic import BaseModel, TypeAdapter

from wxokit import Refusal, observable_tool


class Address(BaseModel):
    street: str
    number: int
    zip: str


class Line(BaseModel):
    sku: str
    qty: int


class Order(BaseModel):
    id: str
    lines: list[Line]
    ship_to: Address | None = None


NAMES = {each.__name__: each for each in (Address, Line, Order, Any, Decimal, UUID, date, datetime, time)}
NAMES |= {"Literal": Literal, "Optional": Optional}
CASES = [
    json.loads(line)
    for path in sorted((Path(__file__).parents[1] / "data").glob("coercion*.jsonl"))
    for line in path.read_text(encoding="utf-8").splitlines()
]


@pytest.mark.parametrize("case", CASES, ids=[f"{case['kind']}-{number}" for number, case in enumerate(CASES)])
def test_case(case, events):
    annotation = eval(case["type"], dict(NAMES))
    received = []

    @observable_tool
    def take(x: annotation) -> None:
        """Take a value."""
        received.append(x)

    if case["expect"].get("error"):
        with pytest.raises(Refusal, match=r"^x"):
            take.fn(x=case["input"])
        assert received == []
        assert [event["status"] for event in events()] == ["started", "refused"]
        return
    take.fn(x=case["input"])
    adapter = TypeAdapter(annotation)
    adapter.validate_python(received[0], strict=True)
    assert json.dumps(adapter.dump_python(received[0], mode="json")) == json.dumps(case["expect"]["value"])
    if case["kind"].startswith("keep:"):
        assert events()[-1]["repairs"] == []
