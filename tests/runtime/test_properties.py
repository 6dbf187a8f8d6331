import json
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from functools import cache
from typing import Any, Literal
from urllib.parse import quote
from uuid import UUID

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, SecretStr, TypeAdapter

from wxokit import Refusal, ToolError, observable_tool, write_audit
from wxokit.runtime.coercion.literals import decode


class Line(BaseModel):
    sku: str
    qty: int | None = None


FLOATS = st.floats(allow_nan=False, allow_infinity=False)
TEMPTING = st.sampled_from(["null", "None", "", "true", "1", "007", "1.500", "[1]", '"a"', "a-1, b-2", "2026/01/31"])
TEXT = st.text() | TEMPTING
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | FLOATS | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["sku", "qty", "value"]) | TEXT, inner),
    max_leaves=8,
)
MANGLED = JSON | JSON.map(json.dumps) | JSON.map(repr) | st.text("0123456789.,-+e []{}()'\"`:/", max_size=12)
VALID = {
    int: st.integers(),
    float: FLOATS,
    bool: st.booleans(),
    str: TEXT,
    date: st.dates(),
    datetime: st.datetimes().map(lambda moment: moment.replace(fold=0)),
    time: st.times().map(lambda clock: clock.replace(fold=0)),
    UUID: st.uuids(),
    Decimal: st.decimals(allow_nan=False, allow_infinity=False, places=2),
    Any: JSON,
    Literal["a", "A", "none", 1]: st.sampled_from(["a", "A", "none", 1]),
    Line: st.builds(Line, sku=TEXT, qty=st.none() | st.integers()),
}
VALID |= {
    **{list[kind]: st.lists(values, max_size=3) for kind, values in VALID.items()},
    **{kind | None: st.none() | values for kind, values in VALID.items()},
    int | str: st.integers() | TEXT,
    str | list[str]: TEXT | st.lists(TEXT),
    dict[str, list[int]]: st.dictionaries(TEXT, st.lists(st.integers())),
    tuple[int, str]: st.tuples(st.integers(), TEXT),
}


@cache
def taking(annotation):
    @observable_tool
    def take(x: annotation):
        """Take a value."""
        return x

    return take, TypeAdapter(annotation)


@pytest.mark.parametrize("annotation", VALID, ids=str)
@settings(max_examples=25)
@given(data=st.data())
def test_a_valid_value_comes_through_unchanged(annotation, data, events):
    events.clear()
    tool, adapter = taking(annotation)
    value = data.draw(VALID[annotation])
    received = tool.fn(x=adapter.dump_python(value, mode="json"))
    assert repr(received) == repr(value)
    assert events()[0]["repairs"] == []


@pytest.mark.parametrize("annotation", VALID, ids=str)
@settings(max_examples=40)
@given(value=MANGLED)
def test_any_json_gives_a_typed_value_or_a_refusal(annotation, value, events):
    events.clear()
    tool, adapter = taking(annotation)
    try:
        adapter.validate_python(tool.fn(x=value), strict=True)
        ending = "completed"
    except Refusal:
        ending = "refused"
    assert [event["status"] for event in events()] == ["started", ending]


@given(JSON)
def test_json_and_python_spellings_read_back_exactly(value):
    assert decode(json.dumps(value)) == value
    assert decode(repr(value)) == value


class Login(BaseModel):
    user: str = ""
    phrase: SecretStr | None = None
    password: str = ""
    attempts: int = 0


SECRETS = st.tuples(st.text("abcXYZ019", min_size=8, max_size=20), st.text(" \"'\\/&=:ñ@{", max_size=2)).map(
    lambda parts: f"Qz7{parts[1]}{parts[0]}"
)
NAMES = st.sampled_from(
    ["password", "newPassword", "API_KEY", "x-api-key", "client_secret", "contraseña", "clave", "senha", "ssn"]
)
HIDING_PLACES = st.sampled_from(
    [
        lambda name, secret: {"free": {name: secret}},
        lambda name, secret: {"free": [{"deep": {name: [secret]}}, f"it is {secret}!"]},
        lambda name, secret: {"free": json.dumps({name: secret}, ensure_ascii=False)},
        lambda name, secret: {"free": {"name": name, "value": secret}},
        lambda name, secret: {"free": f"https://example.com/?a=1&{name}={quote(secret, safe='')}"},
        lambda name, secret: {"free": f"postgres://app:{quote(secret, safe='')}@db/main"},
        lambda name, secret: {"login": {"phrase": secret}},
        lambda name, secret: {"login": {"phrase": [secret]}},
        lambda name, secret: {"login": {"phrase": [secret, secret]}},
        lambda name, secret: {"login": {"pasword": secret}},
        lambda name, secret: {"login": json.dumps({"password": secret, "attempts": "2"})},
        lambda name, secret: {"login": json.dumps(json.dumps({"phrase": secret}))},
        lambda name, secret: {"login": repr({"phrase": secret, "attempts": "many"})},
        lambda name, secret: {"login": json.dumps({"password": secret})[:-2]},
        lambda name, secret: {"rows": list(range(5_000)), "login": {"password": secret}},
    ]
)


@settings(max_examples=300)
@given(place=HIDING_PLACES, name=NAMES, secret=SECRETS, fails=st.booleans())
def test_no_planted_secret_reaches_an_event(place, name, secret, fails, events):
    events.clear()
    sent = place(name, secret)

    @observable_tool(redact=["ssn"])
    def echo(free: Any = None, login: Login | None = None, rows: Any = None):
        """Repeat the secret in every way."""
        said = f"{free} {login and (login.password, login.phrase and login.phrase.get_secret_value())}"
        write_audit("C-1", "seen", {"free": free, "login": login, "said": said})
        if fails:
            raise ToolError(f"Could not use {said}")
        return {"free": free, "login": login, "said": said}

    with suppress(ToolError):
        echo.fn(**sent)
    assert len(events()) >= 2
    assert secret[-8:] not in events.text()
