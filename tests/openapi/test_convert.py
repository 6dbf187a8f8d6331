"""Each conversion is judged by openapi-spec-validator and by IBM's own importer."""

import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openapi_schema_validator import OAS30Validator

from wxokit.openapi import SpecError, convert

JSON = "application/json"
TEXT = {"type": "string"}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def content(schema, kind=JSON):
    return {"content": {kind: {"schema": schema}}}


def document(paths=None, schemas=None, **more):
    base = {"openapi": "3.1.0", "servers": [{"url": "https://api.example.com"}], "paths": paths or {"/x": {"get": {}}}}
    return base | {"components": {"schemas": schemas or {}} | more.pop("components", {})} | more


@pytest.fixture
def run(imported):
    def run(source, *arguments, **options):
        before = copy.deepcopy(source)
        conversion = convert(source, *arguments, **options)
        assert source == before
        return imported(conversion.spec), conversion

    return run


@pytest.fixture
def body(run):
    """What the model is told of a body, and what the report says."""

    def body(schema, **schemas):
        tools, conversion = run(document({"/x": {"post": {"requestBody": content(schema)}}}, schemas))
        shown = tools["post_x"]["input_schema"]["properties"]["__requestBody__"]
        return shown, " ".join(each["reason"] for each in conversion.changed)

    return body


def reasons(conversion):
    return " ".join(each["reason"] for each in conversion.changed)


def test_names_are_readable_unique_and_stable(run):
    paths = {
        "/pets/{id}": {"get": {}, "put": {"operationId": "pet-update"}, "patch": {"operationId": "pet_update"}},
        "/pets/by/id": {"get": {}},
        "/api/cases/run": {"post": {"operationId": "run_case_api_cases_run_post"}},
        "/long": {"get": {"operationId": "x" * 100}},
    }
    conversion = run(document(paths))[1]
    names = {f"{method} {path}": operation["operationId"] for method, path, operation in conversion.operations()}
    assert names == {
        "GET /pets/{id}": "get_pets_by_id",
        "PUT /pets/{id}": "pet_update_put_pets_by_id",
        "PATCH /pets/{id}": "pet_update",
        "GET /pets/by/id": "get_pets_by_id_4408c781",
        "POST /api/cases/run": "run_case",
        "GET /long": "x" * 55 + "_" + names["GET /long"][-8:],
    }
    for label, name in names.items():
        assert list(run(document(dict(reversed(paths.items()))), [label])[0]) == [name]


def test_descriptions_and_permissions(run):
    search = {"summary": "Search", "x-ibm-operation": {"action": "search"}}
    item = {"get": {"description": "Own", "summary": "S"}, "put": {"summary": "Sum", "description": " "}, "delete": {}}
    tools = run(document({"/x": item | {"post": search, "patch": search}, "/y": {"post": {}}}))[0]
    assert {name: (tool["description"], tool["permission"]) for name, tool in tools.items()} == {
        "get_x": ("Own", "read_only"),
        "put_x": ("Sum", "read_write"),
        "delete_x": ("DELETE /x", "read_write"),
        "post_x": ("Search", "read_only"),
        "patch_x": ("Search", "read_write"),
        "post_y": ("POST /y", "read_write"),
    }


def test_parameters(run):
    shared = [{"name": "a", "in": "query", "schema": TEXT}, {"$ref": "#/components/parameters/B"}]
    own = [
        {"name": "a", "in": "query", "required": True, "schema": {"type": "integer", "description": "Inner"}},
        {"name": "bare", "in": "Header"},
        {"name": "filter", "in": "query", **content({"type": "object"})},
        {"name": "stray", "in": "path"},
        {"name": "session", "in": "cookie"},
        {"name": "X-Page-Token", "in": "header"},
    ]
    item = {"parameters": shared, "x-note": {"a": 1}, "get": {"operationId": "t", "parameters": own}}
    components = {"parameters": {"B": {"name": "b", "in": "query", "schema": TEXT}}}
    tools, conversion = run(document({"/x/{id:path}": item}, components=components))
    inputs = tools["t"]["input_schema"]
    assert {name: schema["type"] for name, schema in inputs["properties"].items()} == {
        "query_a": "integer",
        "query_b": "string",
        "header_bare": "string",
        "query_filter": "object",
        "header_X-Page-Token": "string",
        "path_id": "string",
    }
    assert (inputs["required"], inputs["properties"]["query_a"]["description"]) == (["query_a", "path_id"], "Inner")
    assert tools["t"]["binding"]["openapi"]["http_path"] == "/x/{id}"
    assert all(f"parameter {name} " in reasons(conversion) for name in ("stray", "session", "filter", "id"))


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ({"type": ["null", "string"]}, {"type": "string", "nullable": True}),
        ({"type": ["integer", "string"]}, {"anyOf": [{"type": "integer"}, TEXT]}),
        ({"anyOf": [TEXT, {"type": "null"}], "default": None}, {"type": "string", "nullable": True}),
        ({"type": "null"}, {"nullable": True, "enum": [None]}),
        ({"const": "a"}, {"enum": ["a"]}),
        ({"type": "string", "enum": [1, True]}, {"type": "string", "enum": ["1", "true"]}),
        ({"type": "number", "exclusiveMinimum": 0}, {"type": "number", "minimum": 0, "exclusiveMinimum": True}),
        ({"type": "integer", "minimum": "1"}, {"type": "integer", "minimum": 1}),
        ({"type": "array"}, {"type": "array", "items": {}}),
        ({"type": "string", "examples": ["a"], "$id": "https://example.com/a"}, {"type": "string", "example": "a"}),
        ({"type": "integer", "default": "ten"}, {"type": "integer", "description": 'Default: "ten"'}),
        ({"type": "integer", "default": 10}, {"type": "integer", "default": 10}),
        ({"type": "string", "pattern": r"\p{L}"}, {"type": "string", "description": r'Pattern: "\\p{L}"'}),
        ({"example": {"$ref": "https://example.com/a"}}, {"description": 'Example: {"$ref": "https://example.com/a"}'}),
        (ref("A") | {"description": "Beside"}, {"type": "string", "description": "Beside", "allOf": [TEXT]}),
        ({"$ref": "#/components/schemas/B/properties/id"}, {"type": "integer"}),
        ({"$ref": "#here"}, {"type": "boolean"}),
        (True, {}),
    ],
    ids=json.dumps,
)
def test_schemas(body, source, shown):
    schemas = {"A": TEXT, "B": {"properties": {"id": {"type": "integer"}}}, "C": {"$anchor": "here", "type": "boolean"}}
    assert body({"properties": {"field": source}}, **schemas)[0]["properties"]["field"] == shown


def test_a_bodys_fields_are_all_under_its_properties(body):
    child = {"allOf": [ref("Base"), {"properties": {"b": TEXT | {"required": True}}}], "required": ["a"]}
    child |= {"if": {"required": ["a"]}, "then": {"properties": {"c": TEXT}}}
    shown, report = body(ref("Child"), Base={"properties": {"a": TEXT}}, Child=child)
    assert (shown["type"], sorted(shown["properties"]), sorted(shown["required"])) == (
        "object",
        ["a", "b", "c"],
        ["a", "b"],
    )
    assert "has no if, then" in report


def test_a_dangling_reference_is_reported_aloud(run):
    conversion = run(document({"/x": {"post": {"requestBody": content({"properties": {"a": ref("Gone")}})}}}))[1]
    assert "#/components/schemas/Gone points to nothing" in conversion.warnings()[0]


def test_cycles_are_cut_where_they_close_from_each_tools_own_view(run):
    schemas = {
        "A": {"properties": {"a": TEXT, "b": ref("B")}},
        "B": {"properties": {"n": TEXT, "all": {"items": ref("A")}}},
    }
    schemas |= {"Unused": {"properties": {"me": ref("Unused")}}, "Loop": ref("Loop")}
    paths = {f"/{name}": {"post": {"requestBody": content(ref(name))}} for name in ("A", "B", "Loop")}
    tools, conversion = run(document(paths, schemas))
    a, b = (tools[name]["input_schema"]["properties"]["__requestBody__"]["properties"] for name in ("post_A", "post_B"))
    assert a["b"]["properties"]["all"]["items"] == {"type": "object", "title": "A"}
    assert b["all"]["items"]["properties"] == {"a": TEXT, "b": {"type": "object", "title": "B"}}
    assert "to cut a cycle, the fields inside these are not described: b.all" in reasons(conversion)
    assert "Unused" not in conversion.spec["components"]["schemas"]


@pytest.mark.parametrize(
    "link",
    [
        lambda n: {"properties": {f"f{other}": ref(f"S{other}") for other in range(40)}},
        lambda n: {"properties": {"a": ref(f"S{n + 1}"), "b": ref(f"S{n + 1}")}},
        lambda n: {"properties": {"a": ref(f"S{n + 1}")}},
        lambda n: {"allOf": [ref(f"S{n + 1}"), ref(f"S{n + 1}")]},
        lambda n: ref(f"S{n + 1}"),
    ],
    ids=["dense", "doubling", "chain", "all-of", "aliases"],
)
def test_no_linking_makes_a_tool_large(body, link):
    shown, report = body(ref("S0"), **{f"S{n}": link(n) for n in range(2_000)}, S2000=TEXT)
    assert len(json.dumps(shown)) < 100_000
    assert "to bound its size" in report or "too large" in report
    assert shown.get("properties", {}).keys() == link(0).get("properties", {}).keys()


def test_only_what_is_reached_is_kept(run):
    components = {
        "requestBodies": {"In": content(ref("A")) | {"description": "What to make."}},
        "responses": {"Out": {"description": "Made", **content(ref("B"))}},
        "securitySchemes": {name: {"type": "http", "scheme": "basic"} for name in ("used", "unused")},
    }
    post = {"requestBody": {"$ref": "#/components/requestBodies/In"}, "security": [{"used": []}]}
    post["responses"] = {"2XX": {"$ref": "#/components/responses/Out"}, 204: {"description": "Empty"}}
    paths = {"/x": {"post": post, "get": {"responses": {200: content({"$ref": "elsewhere.yaml"})}}}}
    schemas = {"A": {"properties": {"c": ref("C")}}, "B": {"type": ["null", "array"]}, "C": TEXT, "D": TEXT}
    tools, conversion = run(document(paths, schemas, components=components), ["post /x"])
    kept = {kind: sorted(held) for kind, held in conversion.spec["components"].items()}
    assert kept == {"schemas": ["B", "C"], "securitySchemes": ["used"]}
    assert tools["post_x"]["input_schema"]["properties"]["__requestBody__"]["description"] == "What to make."
    assert (tools["post_x"]["output_schema"]["type"], tools["post_x"]["output_schema"]["description"]) == (
        "array",
        "Made",
    )


BEARER = {"type": "http", "scheme": "bearer"}
KEY = {"type": "apiKey", "in": "header", "name": "X-Key"}
SCHEMES = {
    "root": BEARER | {"scheme": "Bearer"},
    "key": KEY,
    "oidc": {"type": "openIdConnect"},
    "tls": {"type": "mutualTLS"},
}


@pytest.mark.parametrize(
    ("operation", "security", "reason"),
    [
        ({}, [BEARER], ""),
        ({"security": []}, [], ""),
        ({"security": [{"root": []}, {"root": ["again"]}]}, [BEARER], ""),
        ({"security": [{}, {"key": []}]}, [KEY], ""),
        ({"security": [{"oidc": ["a"]}]}, [BEARER], "stated as a bearer token"),
        ({"security": [{"key": [], "root": []}]}, [KEY], "WxO sends one credential"),
        ({"security": [{"tls": []}]}, [], "of a kind that WxO cannot send"),
        ({"security": [{"gone": []}]}, [], "gone is not defined"),
        ({"parameters": [{"name": "Authorization", "in": "header"}]}, [BEARER], "is a credential"),
        (
            {"security": [], "parameters": [{"name": "api_key", "in": "query"}]},
            [KEY | {"in": "query", "name": "api_key"}],
            "",
        ),
    ],
)
def test_each_operation_has_its_effective_security_once(run, operation, security, reason):
    source = document({"/x": {"get": operation}}, components={"securitySchemes": SCHEMES}, security=[{"root": []}])
    tools, conversion = run(source)
    assert tools["get_x"]["binding"]["openapi"]["security"] == security
    assert tools["get_x"]["input_schema"]["properties"] == {}
    assert reason in reasons(conversion)


@pytest.mark.parametrize(
    ("servers", "given", "paths", "url"),
    [
        (
            [{"url": "https://{r}.a.com/{v}/", "variables": {"r": {"default": "eu"}, "v": {"default": 2}}}],
            None,
            "/x",
            "https://eu.a.com/2",
        ),
        ([{"url": "https://a.com"}, {"url": "https://b.com"}], None, "/x", "https://a.com"),
        ([], "https://a.com/api/v1/", "/api/v1/x /health", "https://a.com"),
        ([], "https://a.com/edge/api/v1", "/api/v1/x", "https://a.com/edge"),
        ([], "https://a.com/api", "/apiary", "https://a.com/api"),
        ([{"url": "https://a.com/api/v1"}], None, "/api/v1/x", "https://a.com"),
        ([{"url": "https://a.com/api"}], None, "/api/keys /users", "https://a.com/api"),
        ([{"url": "/v3"}], "https://a.com", "/x", "https://a.com/v3"),
        ([{"url": "https://a.com/v3"}], "https://b.com", "/x", "https://b.com"),
    ],
)
def test_one_server(run, servers, given, paths, url):
    tools = run(document({path: {"get": {}} for path in paths.split()}, servers=servers), None, given)[0]
    assert [tool["binding"]["openapi"]["servers"] for tool in tools.values()] == [[url]] * len(paths.split())


def test_an_operations_own_server_is_never_dropped_in_silence(run):
    source = document({"/x": {"get": {}}, "/up": {"servers": [{"url": "https://up.example.com"}], "put": {}}})
    assert run(source, ["PUT /up"])[1].spec["servers"] == [{"url": "https://up.example.com"}]
    assert "server of its own, https://up.example.com" in reasons(run(source, None, "https://a.com")[1])
    with pytest.raises(SpecError, match="one server a file"):
        convert(source)


@pytest.mark.parametrize(
    ("servers", "given", "message"),
    [
        ([], None, "It has no server"),
        ([{"url": "/v1"}], None, "not a full address"),
        ([{"url": "https://{tenant}.a.com"}], None, "not a full address"),
        ([], "a.com", "must be an http or https address"),
        ([], "https://me:hunter2@a.com", "credentials in its address"),
    ],
)
def test_servers_that_cannot_serve(servers, given, message):
    with pytest.raises(SpecError, match=message) as caught:
        convert(document(servers=servers), None, given)
    assert "hunter2" not in str(caught.value)


PETS = document(
    {
        "/pets": {"get": {"operationId": "listPets", "tags": ["Read"]}, "post": {}, "head": {}, "options": {}},
        "/pets/{pet_id}/photo": {"put": {"requestBody": content(TEXT, "image/png")}, "get": {"tags": ["Read"]}},
        "/owners": {"patch": {"requestBody": content({"properties": {"a": TEXT}}, "application/merge-patch+json")}},
    }
)


@pytest.mark.parametrize(
    ("only", "tools", "skipped"),
    [
        (None, 4, ["HEAD /pets", "OPTIONS /pets", "PUT /pets/{pet_id}/photo"]),
        (["post /PETS/", "LISTPETS", "post_pets"], 2, []),
        (["tag:read"], 2, []),
        (["Read"], 2, []),
        (["* /pets/*"], 1, ["PUT /pets/{pet_id}/photo"]),
        (["/owners"], 1, []),
    ],
)
def test_choosing_and_skipping(run, only, tools, skipped):
    made, conversion = run(PETS, only)
    assert (len(made), [each["operation"] for each in conversion.skipped]) == (tools, skipped)


@pytest.mark.parametrize(
    ("only", "message"),
    [
        (["POST /pet"], "The closest is 'POST /pets'"),
        (["GET /pets/{id}/photo"], "The closest is 'GET /pets/{pet_id}/photo'"),
        (["tag:raed"], "The closest is 'tag:Read'"),
        (["listPets", "PUT /pets/{pet_id}/photo"], "cannot be a tool: Its body is image/png"),
        (["HEAD *"], "no operation that can be a tool"),
        ([], "No operation was chosen"),
    ],
)
def test_a_choice_that_cannot_be_met_is_an_error(only, message):
    with pytest.raises(SpecError) as caught:
        convert(PETS, only)
    assert message in str(caught.value)


def test_paths_that_differ_only_in_case_are_not_both_opened():
    source = document({"/admin": {"get": {}}, "/Admin": {"get": {}}})
    assert list(convert(source, ["get /Admin"]).spec["paths"]) == ["/Admin"]
    with pytest.raises(SpecError, match="Write it exactly"):
        convert(source, ["get /ADMIN"])


@pytest.mark.parametrize(("place", "is_async"), [("header", True), ("query", False)])
def test_a_tool_waits_for_a_callback_only_if_one_can_come(run, place, is_async):
    callback = {
        "done": {"{$request.header.callbackUrl}": {"post": {"requestBody": content({"properties": {"a": TEXT}})}}}
    }
    operation = {"parameters": [{"name": "callbackUrl", "in": place}], "callbacks": callback}
    tool = run(document({"/x": {"post": operation}}))[0]["post_x"]
    assert (tool["is_async"], bool(tool["input_schema"]["properties"])) == (is_async, not is_async)


def test_swagger(run):
    ids = {"name": "ids", "in": "query", "type": "array", "items": {"type": "integer"}, "collectionFormat": "multi"}
    pet = {"name": "pet", "in": "body", "schema": {"$ref": "#/definitions/Pet"}}
    source = {
        "swagger": 2.0,
        "host": "a.com",
        "basePath": "/v2",
        "schemes": ["http", "https"],
        "security": [{"o": ["w"]}],
        "securityDefinitions": {"o": {"type": "oauth2", "flow": "application", "tokenUrl": "https://a.com/t"}},
        "definitions": {"Pet": {"properties": {"name": {"type": "string", "x-nullable": True}}}},
        "paths": {
            "/pets": {
                "post": {"parameters": [ids, pet], "responses": {"200": pet}},
                "put": {"parameters": [{"name": "file", "in": "formData", "type": "file"}]},
                "patch": {"parameters": [pet], "consumes": ["application/xml"]},
            }
        },
    }
    tools, conversion = run(source)
    binding, inputs = tools["post_pets"]["binding"]["openapi"], tools["post_pets"]["input_schema"]["properties"]
    assert (binding["servers"], list(binding["security"][0]["flows"])) == (["https://a.com/v2"], ["clientCredentials"])
    assert inputs["query_ids"]["items"] == {"type": "integer"}
    assert inputs["__requestBody__"]["properties"] == {"name": {"type": "string", "nullable": True}}
    assert list(tools["post_pets"]["output_schema"]["properties"]) == ["name"]
    assert [each["operation"] for each in conversion.skipped] == ["PUT /pets", "PATCH /pets"]


KEYWORDS = st.sampled_from(
    [
        "type",
        "properties",
        "items",
        "required",
        "enum",
        "const",
        "default",
        "allOf",
        "anyOf",
        "oneOf",
        "not",
        "$ref",
        "nullable",
        "minimum",
        "exclusiveMinimum",
        "maxLength",
        "format",
        "pattern",
        "prefixItems",
        "discriminator",
        "additionalProperties",
        "patternProperties",
        "description",
        "then",
        "examples",
        "a",
    ]
)
WORDS = [
    "string",
    "object",
    "array",
    "integer",
    "null",
    "a",
    "date",
    "(",
    "#/components/schemas/A",
    "#/components/schemas/B",
]
JUNK = st.recursive(
    st.sampled_from([*WORDS, None, True, False, 0, -1, 1.5]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYWORDS, inner, max_size=5),
    max_leaves=14,
)
SCHEMAS = st.dictionaries(KEYWORDS, JUNK, max_size=5)


@settings(max_examples=150)
@given(
    a=SCHEMAS,
    b=SCHEMAS,
    parameter=SCHEMAS,
    junk=st.dictionaries(st.sampled_from(["tags", "security", "servers", "callbacks", "summary"]), JUNK),
)
def test_whatever_a_spec_holds_it_gives_tools_or_an_error(run, a, b, parameter, junk):
    operation = {"parameters": [{"name": "p", "in": "query", "schema": parameter}], "requestBody": content(ref("A"))}
    operation |= {"responses": {"200": content(ref("B"))}} | junk
    try:
        assert list(run(document({"/x": {"post": operation}}, {"A": a, "B": b}), None, "https://a.com")[0]) == [
            "post_x"
        ]
    except SpecError as error:
        assert "another document" in str(error) or "leads back" in str(error)  # noqa: PT017


def test_subtypes_that_only_a_mapping_names_are_described(body):
    pet = {"properties": {"kind": TEXT}, "discriminator": {"propertyName": "kind", "mapping": {"dog": "Dog"}}}
    dog = {"allOf": [ref("Pet"), {"properties": {"bark": TEXT}}]}
    shown, report = body(ref("Pet"), Pet=pet, Dog=dog)
    assert [list(part["properties"]) for part in shown["anyOf"][0]["allOf"]] == [["kind"], ["bark"]]
    assert "cycle" not in report
    assert "anyOf" not in body(ref("Dog"), Pet=pet, Dog=dog)[0]


def test_nested_tuples_take_linear_time(body):
    schema = TEXT
    for _ in range(25):
        schema = {"type": "array", "prefixItems": [TEXT], "items": schema}
    assert body(schema)[0]["items"]["anyOf"][0] == TEXT


@pytest.mark.parametrize(
    ("source", "accepted", "refused"),
    [
        ({"allOf": [{"type": "string", "enum": ["a", "b"]}, {"enum": ["a"]}]}, "a", "b"),
        ({"allOf": [{"type": "number", "minimum": 5}, {"exclusiveMinimum": 0}]}, 5, 4),
        ({"type": "number", "minimum": 10, "exclusiveMinimum": 0}, 10, 9),
        ({"anyOf": [ref("E"), {"type": "null"}]}, None, "b"),
        ({"type": "integer", "enum": ["+1"], "maximum": "1e3"}, 1, "+1"),
        ({"type": "string", "not": {"if": {"minLength": 2}, "then": {"const": "ab"}}}, "a", 1),
        ({"type": "string", "pattern": "^{a}$", "multipleOf": float("inf"), "example": float("inf")}, "{a}", 1),
        ({"$ref": "https://example.com/own"}, 1, "a"),
        ({"$ref": "#/$defs/N"}, True, "a"),
        ({"properties": {"$ref": "#/components/schemas/Fields"}, "required": ["a"]}, {"a": "x"}, {"a": 1}),
    ],
    ids=str,
)
def test_a_schema_keeps_its_meaning(body, source, accepted, refused):
    own = {"$id": "https://example.com/own", "type": "integer", "$defs": {"N": {"type": "boolean"}}}
    validator = OAS30Validator(body(source, E={"type": "string", "enum": ["a"]}, Own=own, Fields={"a": TEXT})[0])
    assert (validator.is_valid(accepted), validator.is_valid(refused)) == (True, False)


def test_a_second_credential_is_needed_too_and_that_is_said_aloud(run):
    parameters = [{"name": name, "in": "header"} for name in ("X-Api-Key", "X-Reset-Token")]
    source = document(
        {"/x": {"get": {"parameters": parameters}}}, components={"securitySchemes": SCHEMES}, security=[{"root": []}]
    )
    tools, conversion = run(source)
    assert conversion.spec["paths"]["/x"]["get"]["security"] == [{"root": [], "X-Api-Key": []}]
    assert list(tools["get_x"]["input_schema"]["properties"]) == ["header_X-Reset-Token"]
    assert "WxO sends one credential" in conversion.warnings()[0]


def test_a_form_that_may_be_json_is_sent_so_and_other_methods_are_counted(run):
    post = {"consumes": [JSON], "parameters": [{"name": "text", "in": "formData", "type": "string", "required": True}]}
    item = {"post": post, "additionalOperations": {"COPY": {}}}
    tools, conversion = run({"swagger": "2.0", "host": "a.com", "paths": {"/x/{id:[0-9]{3}}": item}})
    inputs = tools["post_x_by_id"]["input_schema"]["properties"]
    assert (list(inputs), inputs["__requestBody__"]["required"]) == (["path_id", "__requestBody__"], ["text"])
    assert [each["reason"] for each in conversion.skipped] == ["WxO cannot send the method COPY"]
