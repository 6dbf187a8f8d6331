"""Schemas that IBM's parser cannot read, and what the gateway makes of them."""

import json

import jsonschema_rs
import pytest
from ibm_watsonx_orchestrate.agent_builder.tools.types import ToolRequestBody

from wxokit.gateway.arguments import Arguments
from wxokit.gateway.schemas import faults, mended_input, mended_output
from wxokit.runtime.coercion import Refusal
from wxokit.runtime.events import Call, Source

INTEGER, NULL = {"type": "integer"}, {"type": "null"}


def taking(field, **more):
    return {"type": "object", "properties": {"a": field}, **more}


def admitted(schema, sent):
    return Arguments(schema, mended_input(schema)).admit(sent, Call(Source("t", kind="mcp"), [].append))


BROKEN = {
    "reference": (taking({"$ref": "#/$defs/N"}, **{"$defs": {"N": INTEGER}}), INTEGER),
    "described reference": (
        taking({"$ref": "#/definitions/N", "description": "A."}, definitions={"N": INTEGER}),
        INTEGER | {"description": "A."},
    ),
    "cycle": (taking({"$ref": "#"}), {"type": "object", "title": "Schema"}),
    "self": (taking({"$ref": "#/properties/a"}), {"title": "a"}),
    "anchor": (taking({"$ref": "#n"}, **{"$defs": {"N": INTEGER | {"$anchor": "n"}}}), INTEGER),
    "dangling": (taking({"$ref": "#/$defs/Gone"}), {}),
    "other document": (taking({"$ref": "other.json#/N"}), {}),
    "type list": (taking({"type": ["null", "integer"], "title": "A"}), {"anyOf": [INTEGER, NULL], "title": "A"}),
    "nullable choice": (taking({"enum": [1, None], "nullable": True}), {"anyOf": [{"enum": [1]}, NULL]}),
    "unknown type": (taking({"type": "int"}), INTEGER),
    "boolean schema": (taking(True), {}),
    "boolean required": (taking(INTEGER | {"required": True}), INTEGER),
    "tuple": (taking({"type": "array", "items": [INTEGER]}), {"type": "array", "items": INTEGER}),
    "old bound": (taking(INTEGER | {"minimum": 0, "exclusiveMinimum": True}), INTEGER | {"exclusiveMinimum": 0}),
    "malformed": (taking(INTEGER | {"anyOf": 1, "minimum": "2"}), INTEGER | {"minimum": 2}),
    "header": (taking(INTEGER | {"x-mcp-header": "A"}), INTEGER),
}


@pytest.mark.parametrize(("schema", "field"), BROKEN.values(), ids=list(BROKEN))
def test_a_mended_schema_is_valid_and_ibms_model_takes_it(schema, field):
    before = json.dumps(schema)
    mended = mended_input(schema)
    assert field.items() <= mended["properties"]["a"].items()
    assert (faults(mended), json.dumps(schema)) == ([], before)
    assert "x-mcp-header" not in json.dumps(mended)
    jsonschema_rs.meta.validate(mended)
    ToolRequestBody.model_validate(mended)


@pytest.mark.parametrize("name", ["reference", "anchor", "type list", "boolean required", "old bound", "unknown type"])
def test_a_broken_schema_still_drives_repair(name):
    assert admitted(BROKEN[name][0], {"a": "5"}) == {"a": 5}


def test_a_sound_schema_is_not_touched():
    schema = taking({"anyOf": [INTEGER, NULL], "x-unit": "kg"}, required=["a"], additionalProperties=False)
    assert mended_input(schema) == mended_output(schema) == schema


def test_references_that_multiply_are_bounded():
    levels = {f"L{n}": {"properties": {key: {"$ref": f"#/$defs/L{n + 1}"} for key in "abcd"}} for n in range(40)}
    mended = mended_input(taking({"$ref": "#/$defs/L0"}, **{"$defs": levels | {"L40": INTEGER}}))
    assert len(json.dumps(mended)) < 100_000
    assert "b" in mended["properties"]["a"]["properties"]


def test_a_result_schema_that_could_only_be_approximated_is_left_out():
    assert mended_output(taking({"type": ["array", "null"], "prefixItems": [INTEGER]})) is None


@pytest.mark.parametrize(
    ("schema", "sent"),
    [
        (taking(INTEGER, additionalProperties=True), {"a": 1, "b": "2"}),
        (taking(INTEGER, required=["b"]), {"b": "2"}),
        ({"type": "object"}, {"b": "2"}),
        (taking(INTEGER, allOf=[{"properties": {"b": {"type": "string"}}}]), {"b": "2"}),
        (taking({"type": "string", "pattern": r"^\w+$", "format": "email"}), {"a": "ñandú"}),
        (taking({"anyOf": [{"type": "string", "pattern": "(?<x"}, INTEGER]}), {"a": "x"}),
        (taking({"anyOf": [INTEGER | {"minimum": 1}, NULL]}), {"a": None}),
    ],
)
def test_what_the_upstream_may_take_is_not_refused(schema, sent):
    assert admitted(schema, sent) == sent


def test_the_bound_of_an_optional_value_holds():
    with pytest.raises(Refusal, match=r"a\[0\] cannot be 0. Send 1 or more"):
        admitted(taking({"anyOf": [{"type": "array", "items": INTEGER | {"minimum": 1}}, NULL]}), {"a": [0]})
