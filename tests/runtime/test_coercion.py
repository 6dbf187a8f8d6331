import copy
import dataclasses
import enum
import gc
import json
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Annotated, Any, Literal, NamedTuple, NotRequired

import pytest
from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    HttpUrl,
    Json,
    PositiveInt,
    ValidationError,
    WrapValidator,
    field_validator,
    model_validator,
)
from typing_extensions import TypedDict

from wxokit import Refusal, ToolError, coerce_int, coerce_list, observable_tool, repair

pytestmark = pytest.mark.usefixtures("events")


def given(annotation, value):
    """What a tool's body receives."""

    @observable_tool
    def take(x: annotation):
        """Take a value."""
        return x

    return take.fn(x=value)


def refusal(annotation, value):
    with pytest.raises(Refusal) as caught:
        given(annotation, value)
    return str(caught.value)


class Priority(enum.IntEnum):
    LOW = 1
    HIGH = 3


@dataclasses.dataclass
class Window:
    start: date
    priority: Priority = Priority.LOW


class Point(NamedTuple):
    x: int
    y: int


class Filter(TypedDict):
    windows: list[Window]
    at: Point
    limit: NotRequired[int]


class Query(BaseModel):
    filter: Filter
    tags: set[str] = set()


def test_repairs_at_every_depth_and_traces_each_one(events):
    sent = {
        "filter": json.dumps({"windows": {"start": "2026/01/31", "priority": "3"}, "at": "(1, 2)", "limit": None}),
        "tags": "a-1, b-2",
    }
    before = copy.deepcopy(sent)
    assert given(Query, sent) == Query(
        filter={"windows": [Window(date(2026, 1, 31), Priority.HIGH)], "at": Point(1, 2)}, tags={"a-1", "b-2"}
    )
    assert sent == before
    assert [(each["path"], each["rule"]) for each in events()[0]["repairs"]] == [
        ("x.filter", "json-text"),
        ("x.filter.windows", "single-for-list"),
        ("x.filter.windows[0].start", "date-format"),
        ("x.filter.windows[0].priority", "quoted-scalar"),
        ("x.filter.at", "json-text"),
        ("x.filter.limit", "null-for-default"),
        ("x.tags", "comma-list"),
    ]


def test_a_refusal_names_every_field_with_its_value_and_what_to_send():
    assert refusal(Query, {"filter": {"windows": [{"start": "03/04/2026"}], "limit": "15.000", "limt": 1}}) == (
        'x.filter.windows[0].start cannot be "03/04/2026". Send a real date as YYYY-MM-DD.\n'
        'x.filter.limit cannot be "15.000". Its separator could mark thousands or decimals. '
        "Send a whole number in plain digits.\n"
        "x.filter.limt is not a known field. Did you mean limit? The fields are windows, at, limit.\n"
        "x.filter.at is missing. Send a JSON array, with each item apart."
    )


@observable_tool
def page(query: str, size: int = 20, after: int | None = 5):
    """Search."""
    return query, size, after


def test_null_is_the_default_only_where_null_is_not_taken():
    assert page.fn(query="q", size=None, after=None) == ("q", 20, None)
    assert page.fn(query="q", size="null") == ("q", 20, 5)


@pytest.mark.parametrize("wrapped", [{"query": "q", "size": "2"}, '{"query": "q", "size": 2}'])
def test_a_lone_arguments_wrapper_is_unwrapped(wrapped):
    assert page.fn(arguments=wrapped) == ("q", 2, 5)


@pytest.mark.parametrize(
    "sent",
    [{"arguments": {"size": 2}, "query": "q"}, {"params": {"query": "q"}}, {"query": "q", "self": 1}],
)
def test_other_unknown_arguments_are_refused(sent):
    with pytest.raises(Refusal, match="is not a known field"):
        page(**sent)


def test_a_declared_arguments_parameter_is_no_wrapper():
    @observable_tool
    def run(arguments: dict[str, Any], verbose: bool = False):
        """Run."""
        return arguments, verbose

    assert run.fn(arguments={"verbose": True}) == ({"verbose": True}, False)


def test_constraints_apply_after_the_repair():
    bounded = Annotated[int, Field(ge=1, le=10)]
    assert given(bounded, "10") == 10
    assert refusal(bounded, "11") == "x cannot be 11. Input should be less than or equal to 10."


def test_constraints_choose_the_branch_of_a_union():
    code_or_number = Annotated[str, Field(pattern=r"^[A-Z]+$")] | int
    assert given(code_or_number, "AB") == "AB"
    assert given(code_or_number, "12") == 12
    assert "15.000" in refusal(code_or_number, "15.000")
    assert given(HttpUrl | None, "null") is None


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int


class Dog(BaseModel):
    kind: Literal["dog"]
    good: bool


def test_discriminated_union():
    pet = Annotated[Cat | Dog, Field(discriminator="kind")]
    assert given(pet, '{"kind": "DOG", "good": "yes"}') == Dog(kind="dog", good=True)
    assert refusal(pet, {"kind": "dog", "good": "very"}) == 'x.good cannot be "very". Send true or false.'


def test_strict_models_take_json_spellings():
    class Strict(BaseModel):
        model_config = ConfigDict(strict=True)
        day: date
        count: int

    assert given(Strict, {"day": "2026-01-31", "count": "2"}) == Strict(day=date(2026, 1, 31), count=2)


def test_a_model_that_chooses_what_to_do_with_extra_fields_is_obeyed():
    class Loose(BaseModel):
        model_config = ConfigDict(extra="ignore")
        count: int = Field(alias="Count")

    assert given(Loose, {"Count": "2", "other": 1}).count == 2


def test_python_callers_may_pass_objects():
    window = Window(date(2026, 1, 31))
    assert given(list[Window], (window,)) == [window]
    assert given(Decimal, Decimal("1.500")) == Decimal("1.500")
    assert "15.000" in refusal(list[int], ("15.000",))


class Invoice(BaseModel):
    total: float = 0
    codes: list[str] = []
    count: int = 1

    @field_validator("total", mode="before")
    @classmethod
    def spanish_money(cls, value):
        return value.lstrip("$").replace(".", "").replace(",", ".") if isinstance(value, str) else value

    @field_validator("codes", mode="before")
    @classmethod
    def slashes(cls, value):
        return value.split("/") if isinstance(value, str) else value

    @field_validator("count", mode="before")
    @classmethod
    def tidy(cls, value):
        return value.strip() if isinstance(value, str) else value

    @field_validator("count")
    @classmethod
    def odd(cls, value):
        if value % 2 == 0:
            raise ValueError("Send an odd count")
        return value

    @model_validator(mode="before")
    @classmethod
    def old_name(cls, data):
        if "amount" in data:
            data["total"] = data.pop("amount")
        return data


@pytest.mark.parametrize(
    ("sent", "field", "value"),
    [
        ({"total": "$1.500"}, "total", 1500.0),
        ({"total": "1.234"}, "total", 1234.0),
        ({"codes": "a/b"}, "codes", ["a", "b"]),
        ({"codes": '["a/b"]'}, "codes", ["a/b"]),
        ({"count": " 3 "}, "count", 3),
        ({"amount": 2}, "total", 2.0),
    ],
)
def test_the_authors_validators_keep_their_own_readings(sent, field, value):
    assert getattr(given(Invoice, sent), field) == value


def test_the_authors_validators_open_no_way_to_lax_parsing():
    assert "thousands" in refusal(Invoice, {"count": "15.000"})
    assert "true" in refusal(Annotated[int, BeforeValidator(lambda value: value)], True)


def test_the_authors_validators_refuse_in_their_own_words(events):
    assert refusal(Invoice, {"count": "2"}) == "x.count cannot be 2. Send an odd count."
    assert events()[-1]["status"] == "refused"


class RunCase(BaseModel):
    company: int | None = None
    names: list[str] = []
    sizes: list[int] = []
    _company = field_validator("company", mode="before")(coerce_int)
    _lists = field_validator("names", "sizes", mode="before")(coerce_list)


def test_field_validators_repair_to_the_fields_own_type():
    case = RunCase(company="21", names="[501, 502]", sizes="4, 17")
    assert case.model_dump() == {"company": 21, "names": ["501", "502"], "sizes": [4, 17]}
    assert RunCase(company="null").company is None


@pytest.mark.parametrize("sent", [{"company": "15.000"}, {"company": True}, {"sizes": '["2.000"]'}, {"names": "A, B"}])
def test_field_validators_refuse(sent):
    with pytest.raises(ValueError, match="Send"):
        RunCase(**sent)


def test_field_validators_are_plain_functions_too():
    class Tagged(BaseModel):
        tags: Annotated[list[str], BeforeValidator(coerce_list)]

    assert (coerce_int("21"), coerce_list('["a", "b"]'), coerce_int(None)) == (21, ["a", "b"], None)
    assert Tagged(tags="a").tags == ["a"]


def test_inside_a_tool_their_repairs_are_traced(events):
    assert given(RunCase, {"company": "21"}).company == 21
    assert events()[0]["repairs"] == [{"path": "x.company", "rule": "quoted-scalar", "from": "21"}]


@pytest.mark.parametrize(
    ("schema", "value", "repaired"),
    [
        ({"type": ["integer", "null"]}, "null", None),
        ({"type": "integer", "nullable": True}, "", None),
        ({"allOf": [{"properties": {"a": {"type": "integer"}}}, {"required": ["a"]}]}, '{"a": "1"}', {"a": 1}),
        ({"items": {"$ref": "#/definitions/n"}, "definitions": {"n": {"type": "number"}}}, "1.5", [1.5]),
        ({"type": "array", "items": [{"type": "integer"}, {"type": "string"}]}, ["1", 2], [1, "2"]),
        ({"type": "object", "patternProperties": {"^x": {"type": "boolean"}}}, {"xa": "no"}, {"xa": False}),
        ({"properties": {"a": {"type": "integer"}}}, {"a": "1", "b": "2"}, {"a": 1, "b": "2"}),
        ({"enum": ["a", None]}, "A", "a"),
        (True, "1", "1"),
    ],
)
def test_schemas_from_elsewhere(schema, value, repaired):
    assert repair(schema, value)[0] == repaired


def test_a_reference_outside_the_schema_is_never_followed():
    with pytest.raises(ValueError, match="does not point to a place inside"):
        repair({"$ref": "other.json#/a"}, 1)


def test_a_type_made_only_of_itself_is_refused_and_does_not_loop():
    with pytest.raises(Refusal):
        repair({"type": "array", "items": {"$ref": "#"}}, 1)


def nested(depth):
    value = 1
    for _ in range(depth):
        value = [value]
    return value


def test_depth_limit():
    assert given(Any, nested(64)) == nested(64)
    assert "more than 64 levels" in refusal(Any, nested(65))
    assert "more than 64 levels" in refusal(Any, nested(100_000))
    assert "more than 64 levels" in refusal(list[Any], json.dumps(nested(65)))
    assert "is not JSON" in refusal(list[Any], "[" * 100_000 + "]" * 100_000)
    assert "is not JSON" in refusal(list[Any], "(" * 100_000)


def test_size_limit(events):
    assert len(given(str, "x" * 9_999_000)) == 9_999_000
    for value in ("x" * 10_000_001, "ñ" * 5_000_001, ["x" * 1000] * 10_001, {"k" * 10_000_001: 1}):
        assert "larger than 10 MB" in refusal(Any, value)
    assert len(events.text()) < 1_000_000


def test_shared_and_cyclic_structures_are_refused():
    bomb = ["x" * 100]
    for _ in range(50):
        bomb = [bomb, bomb]
    cycle = []
    cycle.append(cycle)
    assert "larger than" in refusal(Any, bomb)
    assert "levels" in refusal(Any, cycle)


def test_recursive_unions_do_not_take_exponential_time():
    # Without memory of what was mended, 60 levels of two branches would be 2**60 steps.
    branch = {"type": "object", "properties": {"next": {"$ref": "#"}}}
    value = "1"
    for _ in range(60):
        value = {"next": value}
    schema = {"anyOf": [branch, branch | {"title": "Other"}, {"type": "integer"}]}
    assert repair(schema, value)[1] == [{"path": ".".join(["next"] * 60), "rule": "quoted-scalar", "from": "1"}]


class ById(BaseModel):
    id: int


class Part(ById):
    amount: PositiveInt


class Refund(BaseModel):
    what: ById | Part


@pytest.mark.parametrize(
    ("annotation", "sent", "value"),
    [
        (datetime | date, "2026-08-17", date(2026, 8, 17)),
        (date | datetime, "2026-08-17T00:00:00Z", datetime(2026, 8, 17, tzinfo=UTC)),
        (float | Decimal, "98765432109876543.21", Decimal("98765432109876543.21")),
        (date | Decimal | None, "86400", Decimal(86400)),
        (bool | Decimal, 1, Decimal(1)),
        (Refund, {"what": {"id": 7, "amount": "5"}}, Refund(what=Part(id=7, amount=5))),
    ],
)
def test_validation_keeps_to_the_branch_that_the_value_is_valid_for(annotation, sent, value):
    received = given(annotation, sent)
    assert (received, type(received)) == (value, type(value))


def test_a_value_that_fails_its_own_branch_does_not_pass_as_another():
    assert (
        refusal(Refund, {"what": {"id": 7, "amount": -5}})
        == "x.what.amount cannot be -5. Input should be greater than 0."
    )


def test_a_refusal_speaks_of_the_branch_whose_tag_the_value_bears():
    assert "x.good is missing" in refusal(Cat | Dog, {"kind": "dog", "lives": 2})


@pytest.mark.parametrize(("sent", "value"), [("15", 15), ("15.000", 15000), ("1.500.000", 1500000)])
def test_a_validator_that_reads_a_value_gets_the_original(sent, value):
    assert given(Annotated[int, BeforeValidator(lambda text: int(text.replace(".", "")))], sent) == value


def test_a_wrap_validator_steps_in_where_the_coercer_would_refuse():
    def or_all(value, handler):
        try:
            return handler(value)
        except ValidationError:
            return -1

    assert [given(Annotated[int, WrapValidator(or_all)], sent) for sent in ("all", "15.000", "7")] == [-1, -1, 7]


def test_a_tool_error_from_a_validator_is_a_refusal(events):
    def closed(value):
        raise ToolError("Closed today.")

    with pytest.raises(ToolError, match="Closed today"):
        given(Annotated[int, AfterValidator(closed)], 1)
    assert events()[-1]["status"] == "refused"


class Aliased(BaseModel):
    model_config = ConfigDict(populate_by_name=True, extra="ignore")
    qty: int = Field(validation_alias=AliasChoices("Qty", "quantity"))


@pytest.mark.parametrize("name", ["Qty", "quantity", "qty"])
def test_every_name_of_a_field_is_taken_and_repaired(name):
    assert given(Aliased, {name: "2"}).qty == 2
    assert "thousands" in refusal(Aliased, {name: "15.000"})


def test_a_wrapper_is_seen_where_unknown_fields_are_ignored():
    class Search(BaseModel):
        model_config = ConfigDict(extra="ignore")
        status: str = "all"

    assert given(Search, {"arguments": {"status": "open"}}).status == "open"


@pytest.mark.parametrize(
    ("annotation", "sent"),
    [
        (Json[list[int]], '["15.000"]'),
        (Annotated[Decimal, Field(json_schema_extra={"format": "currency"})], "15.000"),
        (dict[tuple[int, int], int], {"1,2": 1}),
        (list[Decimal], "1,234.50,2,100.00"),
        (time, "9:00-17:00"),
        # Python's own engine would take years over this.
        (Annotated[str, Field(pattern=r"^([A-Za-z]+ ?)+$")] | int, "a" * 60 + "1"),
    ],
)
def test_more_that_is_refused(annotation, sent):
    assert refusal(annotation, sent).startswith("x")


class Chain(BaseModel):
    n: int = 0
    next: "Chain | None" = None

    @model_validator(mode="before")
    @classmethod
    def stamp(cls, data):
        return {"n": 1, **data}


class And(BaseModel):
    op: Literal["and"]
    of: "And | Or | int"


class Or(BaseModel):
    op: Literal["or"]
    of: "And | Or | int"


def test_deep_values_with_validators_or_unions_do_not_take_exponential_time():
    chain, tree = {"n": "many"}, 1
    for _ in range(50):
        chain, tree = {"next": chain}, {"op": "or", "of": tree}
    assert "many" in refusal(Chain, chain)
    assert given(And | Or, tree).model_dump() == tree


@pytest.mark.parametrize("is_on", [True, False])
def test_a_large_value_leaves_the_garbage_collector_as_it_was(is_on):
    schema, quoted = {"type": "array", "items": {"type": "integer"}}, ["1234"] * 50_000
    gc.enable() if is_on else gc.disable()
    try:
        value, repairs = repair(schema, quoted)
        assert (value, len(repairs), gc.isenabled()) == ([1234] * 50_000, 50_000, is_on)
        with pytest.raises(Refusal):
            repair(schema, [*quoted, "many"])
        assert gc.isenabled() == is_on
    finally:
        gc.enable()


@pytest.mark.parametrize("other", [int, int | list[int]])
def test_a_parameters_validator_can_read_its_config(other):
    @observable_tool
    def greet(name: Annotated[str, AfterValidator(lambda name, info: info.config.get("title", name))], size: other):
        """Greet."""
        return name

    assert greet(name="south", size=1).content == "south"
