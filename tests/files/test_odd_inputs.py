"""Schemas and specs that once crashed a parser, or that take exponential time if any work is done twice."""

import os
from typing import Literal

import pytest
from pydantic import BaseModel

from wxokit import Refusal, ToolError, observable_tool, repair, service
from wxokit.openapi import SpecError, convert

INTEGER = {"type": "integer"}


@pytest.mark.parametrize(
    "schema",
    [{"$ref": 1}, {"enum": None}, {"allOf": None}, {"properties": 7}, {"type": "object", "required": [[]]}],
    ids=str,
)
def test_a_malformed_schema_is_a_value_error(schema):
    with pytest.raises(ValueError, match="keyword of the wrong type"):
        repair(schema, None)


@pytest.mark.parametrize("keyword", ["allOf", "anyOf"])
def test_forks_that_meet_again_are_walked_once(keyword):
    levels = [{keyword: [{"$ref": f"#/levels/{level + 1}"}] * 2} for level in range(40)]
    assert repair({"$ref": "#/levels/0", "levels": [*levels, INTEGER]}, "1")[0] == 1


def test_a_whole_float_is_an_integer_before_it_is_a_boolean():
    assert repr(repair({"type": ["boolean", "integer"]}, 1.0)[0]) == "1"


def test_a_repair_never_leaves_a_lone_wrapper():
    with pytest.raises(Refusal):
        repair({"properties": {"count": INTEGER}}, {"arguments": {"count": 1}, "count": None})


def test_one_schema_in_two_branches_keeps_the_constraints_of_each():
    schema = {"anyOf": [INTEGER | {"maximum": 0}, INTEGER | {"minimum": 10}]}
    assert [repair(schema, text)[0] for text in ("-1", "11")] == [-1, 11]
    with pytest.raises(Refusal):
        repair(schema, "5")


class Refund(BaseModel):
    kind: Literal["refund"]
    amount: int


class Note(BaseModel):
    kind: Literal["note"]
    amount: str


@observable_tool
def book(entry: Refund | Note | int):
    """Book an entry."""
    return entry


@pytest.mark.usefixtures("events")
def test_a_tag_chooses_its_branch_however_it_is_spelt():
    assert book.fn(entry={"kind": "refund", "amount": "5"}) == Refund(kind="refund", amount=5)
    assert book.fn(entry={"kind": "NOTE", "amount": 5}) == Note(kind="note", amount="5")
    assert book.fn(entry={"value": "5"}) == 5
    with pytest.raises(Refusal, match=r"entry\.amount is missing\. Send text"):
        book.fn(entry={"kind": "note"})


def test_a_quoted_number_under_a_secret_name_stays_out_of_the_repairs(events):
    @observable_tool(redact=["is_ill"])
    def enter(pin: int, is_ill: bool, floor: int):
        """Open a door."""

    enter.fn(pin="482913", is_ill="true", floor="3")
    assert [each["from"] for each in events()[0]["repairs"]] == ["[redacted]", "[redacted]", "3"]


def test_a_misspelt_connection_is_led_to_the_right_one():
    os.environ["WXO_SECURITY_SCHEMA_weather"] = "key_value_creds"
    with pytest.raises(ToolError, match=r"(?i)Did you mean 'weather'\?"):
        service("wether").get("/today")


def body_of(schema, **more):
    operation = {"requestBody": {"content": {"application/json": {"schema": schema}}}}
    source = {"openapi": "3.1.0", "paths": {"/a": {"post": operation}}} | more
    spec = convert(source, server="https://api.example.com").spec
    written = spec["paths"]["/a"]["post"]["requestBody"]["content"]["application/json"]["schema"]
    return next(iter(spec["components"]["schemas"].values())) if "$ref" in written else written


def test_a_pattern_with_an_open_class_is_told_and_not_searched_for_ever():
    assert body_of({"pattern": "[" + r"\d" * 100})["description"].startswith("Pattern: ")


def test_a_pointer_with_a_huge_index_points_to_nothing():
    assert body_of({"$ref": "#/list/" + "9" * 5000}, list=[INTEGER]) == {}


def test_references_through_references_are_followed_once():
    hub = {f"to{level}": {"$ref": f"#/r{level}"} for level in range(40)} | {"leaf": INTEGER}
    chain = {f"r{level + 1}": {"$ref": f"#/r{level}/to{level}"} for level in range(40)}
    assert body_of({"$ref": "#/r40/leaf"}, r0=hub, **chain) == INTEGER


def test_a_pointer_inside_a_schema_with_an_id_starts_there():
    assert body_of({"$ref": "#/$defs/count"}, bundled={"$id": "one", "$defs": {"count": INTEGER}}) == INTEGER


def test_a_server_that_is_no_address_is_a_spec_error():
    source = {"servers": [{"url": "//[x"}], "paths": {"/a": {"get": {}}}}
    with pytest.raises(SpecError, match="must be an http or https address"):
        convert(source, location="https://api.example.com/spec.json")


@pytest.mark.parametrize(
    "parameter",
    [
        {"$ref": "#/shared"},
        {"in": "query", "name": "a", "schema": {"anyOf": [{"$ref": "#/shared/schema"}, {"type": "null"}]}},
    ],
    ids=["shared", "optional"],
)
def test_an_enum_that_each_operation_copies_has_a_limit(parameter):
    spec = {
        "openapi": "3.1.0",
        "servers": [{"url": "http://127.0.0.1"}],
        "paths": {f"/p{n}": {"get": {"parameters": [parameter]}} for n in range(600)},
        "shared": {"in": "query", "name": "a", "schema": {"enum": [f"v{n}" for n in range(2_000)]}},
    }
    with pytest.raises(SpecError, match=r"more than 1,000,000 schemas and enum values.*Choose fewer"):
        convert(spec)
    assert len(convert(spec, ["/p1*"]).operations()) == 111
