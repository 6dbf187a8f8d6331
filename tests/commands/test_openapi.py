import json
import os
import subprocess
import sys

import pytest
import yaml
from fastapi import FastAPI, Request, Response

PETS = """\
openapi: 3.0.3
info: {title: Pets, version: 1.0}
servers: [{url: "https://pets.example.com/v2"}]
security: [{key: []}]
components:
  securitySchemes:
    key: {type: apiKey, in: query, name: key}
paths:
  /pets/{id}:
    parameters:
      - {name: id, in: path, schema: {type: string}}
    put:
      operationId: updatePet
      tags: [pets]
      parameters:
        - {name: tags, in: query, schema: {type: array, items: {type: string}}}
        - {name: X-Dry-Run, in: header, required: no, schema: {type: boolean}}
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "parts/pet.yaml#/Pet"}
      responses:
        200:
          description: The pet
          content:
            application/json:
              schema: {$ref: "parts/pet.yaml#/Pet"}
    head: {}
"""
FILES = {
    "api/pets.yaml": PETS,
    "api/parts/pet.yaml": "Pet:\n  properties:\n    age: {$ref: ../age.json}\n    país: {enum: [no, on]}",
    "api/age.json": '{"type": "integer"}',
}


def test_several_yaml_files_become_one_spec_and_a_report(write, wxokit, root, imported):
    write(FILES)
    result = wxokit(
        "openapi", "api/pets.yaml", "--tag", "PETS", "--only", "HEAD *", "-o", "out/p.yaml", "--report", "r.json"
    )
    spec = yaml.safe_load((root / "out/p.yaml").read_bytes())
    assert imported(spec)["updatePet"]["output_schema"]["properties"] == {
        "age": {"type": "integer"},
        "país": {"enum": ["no", "on"]},
    }
    assert json.loads((root / "r.json").read_text()) == {
        "skipped": [{"operation": "HEAD /pets/{id}", "reason": "WxO cannot send the method HEAD"}],
        "changed": [
            {"operation": "PUT /pets/{id}", "reason": "It had no description, and takes its method and path for one"}
        ],
    }
    assert (
        result.stderr == "skipped HEAD /pets/{id}: WxO cannot send the method HEAD.\n1 tools, 1 skipped, 1 changes.\n"
    )
    assert json.loads(wxokit("openapi", "api/pets.yaml").stdout) == spec
    assert json.loads(wxokit("openapi", "out/p.yaml").stdout)["paths"] == spec["paths"]


def test_the_source_is_never_written_over(write, wxokit, root):
    write(FILES)
    wxokit("openapi", "api/pets.yaml", "-o", "api/../api/pets.yaml", code=2)
    assert (root / "api/pets.yaml").read_text() == PETS


def test_a_reference_leaves_the_specs_folder_only_when_allowed(write, wxokit, root):
    write(FILES | {"api/parts/pet.yaml": "Pet: {$ref: ../../other/pet.json}", "other/pet.json": '{"title": "Outside"}'})
    assert "use --allow-refs other" in wxokit("openapi", "api/pets.yaml", code=1).stderr
    assert "Outside" in wxokit("openapi", "api/pets.yaml", "--allow-refs", "other").stdout
    if os.name != "nt":
        (root / "api/parts/pet.yaml").unlink()
        (root / "api/parts/pet.yaml").symlink_to(root / "other/pet.json")
        assert "outside the spec's folder" in wxokit("openapi", "api/pets.yaml", code=1).stderr


@pytest.fixture
def site(serve):
    """A server with these files, which echoes any other request."""
    app, asked = FastAPI(), []
    files = FILES | {"api/pets.yaml": PETS.replace("https://pets.example.com", "")}

    @app.api_route("/{path:path}", methods=["GET", "PUT"])
    async def answer(path: str, request: Request):
        asked.append(path)
        if path in files:
            return Response(files[path])
        sent = {"path": request.scope["raw_path"].decode(), "query": request.url.query, "body": await request.json()}
        return sent | {"dry": request.headers.get("x-dry-run")}

    with serve(app) as url:
        yield url, asked


def test_a_url_is_fetched_and_a_remote_reference_only_when_allowed(site, write, wxokit):
    url, asked = site
    write({"local.yaml": PETS.replace("parts/", f"{url}/api/parts/")})
    assert "was not followed" in wxokit("openapi", "local.yaml", code=1).stderr
    assert "was not followed" in wxokit("openapi", f"{url}/api/pets.yaml", code=1).stderr
    assert "was not followed" in wxokit("openapi", "local.yaml", "--allow-refs", f"{url}/api/parts", code=1).stderr
    assert asked == ["api/pets.yaml", "api/parts/pet.yaml"]
    spec = json.loads(wxokit("openapi", f"{url}/api/pets.yaml", "--allow-refs", f"{url}/api/").stdout)
    assert spec["servers"] == [{"url": f"{url}/v2"}]


def test_an_exposed_app_gives_only_its_public_operations(scaffold, wxokit, imported):
    spec = json.loads(wxokit("openapi", "app.main:app", "--server", "https://a.example.com/api/v1").stdout)
    assert (list(imported(spec)), spec["servers"]) == (
        ["run_full_case", "get_case_status", "approve_case"],
        [{"url": "https://a.example.com"}],
    )
    assert "It has no server" in wxokit("openapi", "app.main:app", code=1).stderr
    assert list(imported(json.loads(wxokit("openapi", "mocks.ad:app", "--server", "https://a.com").stdout))) == [
        "reset_password"
    ]
    assert "app.main:nope: does not load. AttributeError" in wxokit("openapi", "app.main:nope", code=1).stderr


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", '{"paths": {},}', "a.json:1: is not valid JSON"),
        (
            "a.json",
            '{\n// note\n"paths": {}}',
            "a.json:2: is not valid JSON: Expecting property name enclosed in double quotes. JSON has no",
        ),
        ("a.yaml", "name: agent", "a.yaml: It has no `paths`"),
        ("a.yaml", "", "It has no `paths`"),
        ("a.yaml", "swagger: '1.2'\npaths: {}", "Its version is 1.2"),
        ("a.yaml", "paths: {/a: {$ref: '#/paths/~1a'}}", "leads back to itself"),
        ("a.yaml", "paths: {/a: {$ref: gone.yaml}}", "gone.yaml: cannot be read"),
        ("a.yaml", "paths: &a {/a: *a}", "inside its own anchor"),
    ],
)
def test_a_file_that_is_no_spec(write, wxokit, name, text, message):
    write({name: text})
    assert message in wxokit("openapi", name, code=1).stderr


def test_a_key_given_twice_is_reported(write, wxokit):
    write({"a.yaml": "paths:\n  /a: {get: {}}\n  /a: {put: {}}"})
    assert (
        "given twice, and the last holds: /a (line 3)"
        in wxokit("openapi", "a.yaml", "--server", "https://a.com").stderr
    )


def with_schema(schema):
    return '{"paths": {"/a": {"post": {"requestBody": {"content": {"application/json": {"schema": %s}}}}}}}' % schema  # noqa: UP031


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap")
@pytest.mark.parametrize(
    ("name", "make", "message"),
    [
        ("large.json", lambda: with_schema('{"description": "' + "x" * 50_000_000 + '"}'), "larger than 50 MB"),
        ("deep.json", lambda: with_schema('{"items": ' * 100_000 + "{}" + "}" * 100_000), "nested more than 100"),
        ("just-deep.json", lambda: with_schema('{"items": ' * 101 + "{}" + "}" * 101), "nested more than 100"),
        (
            "data.json",
            lambda: with_schema('{"example": ' + "[" * 101 + "1" + "]" * 102 + "}").replace("[1", "[[1"),
            "nested more than 100",
        ),
        ("deep.yaml", lambda: "paths:\n  " + "- " * 100_000, "nested more than 100"),
        (
            "bomb.yaml",
            lambda: "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30)),
            "aliases expand",
        ),
        ("text.yaml", lambda: f"a: &a {'x' * 1_000_000}\nb: [{'*a, ' * 10_000}]", "aliases expand"),
    ],
)
def test_past_a_limit_a_spec_is_refused_within_300_mb_and_5_s_of_work(root, name, make, message):
    (root / name).write_text(make())
    cap = "import resource as r; r.setrlimit(r.RLIMIT_AS, (3 * 10**8,) * 2); r.setrlimit(r.RLIMIT_CPU, (5, 5))"
    code = f"{cap}; from wxokit.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", code, "openapi", name, "--server", "https://a.com"], capture_output=True, text=True
    )
    assert (done.returncode, message in done.stderr, "Traceback" in done.stderr) == (1, True, False), done.stderr


def test_a_plain_repository_is_built_and_its_tools_are_sent_as_the_platform_would(site, write, wxokit, root, imported):
    write(FILES | {"api/pets.yaml": PETS.replace("https://pets.example.com", site[0])})
    for _ in range(2):
        built = wxokit("build")
        assert built.stdout == "orchestrate tools import -k openapi -f dist/pets.openapi.json\n"
    assert "need credentials. Name a `connection`" in built.stderr
    shown = json.loads(wxokit("show", "updatePet", "--format", "json").stdout)
    assert shown == imported(json.loads((root / "dist/pets.openapi.json").read_text()))["updatePet"]

    write({"wxokit.toml": '[openapi.pets]\nsource = "api/pets.yaml"\nconnection = "pets"'})
    assert "Connection 'pets' has no credentials" in wxokit("call", "updatePet", "id=1", code=1).stderr
    write({"wxokit.secrets.toml": '[pets.local]\napi_key = "k&1"'})
    sent = {"path": "/v2/pets/a%2Fb%3F", "query": "tags=x&tags=y+z&key=k%261", "body": {"age": 3}, "dry": "true"}
    short = ["id=a/b?", 'tags=["x", "y z"]', "X-Dry-Run=true", "age=3"]
    exact = ["path_id=a/b?", 'query_tags:=["x", "y z"]', "header_X-Dry-Run:=true", '__requestBody__:={"age": 3}']
    assert [json.loads(wxokit("call", "updatePet", *pairs).stdout) for pairs in (short, exact)] == [sent, sent]
    assert "id is missing" in wxokit("call", "updatePet", code=1).stderr
    for pair in ("id=../x", "id=..;x"):
        assert "no `..`" in wxokit("call", "updatePet", pair, code=1).stderr
    assert len(site[1]) == 2
    assert "updatePet (openapi)  refused" in wxokit("trace").stdout


def test_a_scenario_reaches_only_mocks(site, write, wxokit):
    scenario = "calls: [{tool: updatePet, args: {id: a}, expect: {status: completed}}]"
    write(FILES | {"api/pets.yaml": PETS.replace("https://pets.example.com", site[0]), "evals/a.yaml": scenario})
    assert "A scenario reaches only mocks" in wxokit("check", code=1).stdout
    assert site[1] == []


def test_the_scaffolds_backend_is_called_and_traced(scaffold, wxokit):
    result = wxokit("call", "run_full_case", "case_id=2024/001", "target_companyid=21", "profile_ids=p-1,p-2")
    assert json.loads(result.stdout)["status"] == "waiting"
    assert 'repair  target_companyid was "21"' in wxokit("trace", "2024/001").stdout
    assert "run_full_case was refused" in wxokit("call", "run_full_case", "case_id=1", code=1).stderr


def test_a_server_from_the_environment_is_needed_only_to_build(scaffold, wxokit):
    config = scaffold / "wxokit.toml"
    config.write_text(config.read_text().replace("https://cases.example.com", "${CASES_URL}/api/v1"))
    wxokit("check")
    assert "openapi.cases.server reads ${CASES_URL}, which is not set" in wxokit("build", code=1).stderr
    os.environ["CASES_URL"] = "https://staging.example.com"
    wxokit("build")
    assert json.loads((scaffold / "dist/cases.openapi.json").read_text())["servers"] == [
        {"url": "https://staging.example.com"}
    ]
