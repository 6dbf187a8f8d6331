"""Files as people save them: each gives the clean file's result, or an error that names the cause."""

import csv
import io
import json

import pytest

from wxokit import write_audit
from wxokit.project import gateway_settings
from wxokit.project.agents import Agents
from wxokit.project.config import Project, find_project
from wxokit.project.connections import declared_connection, local_credentials
from wxokit.project.errors import ProjectError
from wxokit.project.scenarios import find_scenarios, read_scenario
from wxokit.project.specs import convert_source
from wxokit.project.toolkit_snapshots import read_snapshot
from wxokit.project.toolkits import read_toolkit
from wxokit.store.parsing import read_log

SECRET = "hunter2"
GOAL = {"type": "tool_call", "name": "one", "tool_name": "count", "args": {"text": "abc"}}
CLEAN = {
    "wxokit.toml": '[openapi.pets]\nsource = "specs/pets.yaml"\nonly = ["get_pet"]\n',
    "wxokit.secrets.toml": f'[api.local]\ntoken = "{SECRET}"\nport = 5432\n',
    "agents/helper.yaml": "spec_version: v1\nkind: native\nname: helper\ndescription: Helps.\n",
    "api.yaml": "spec_version: v1\napp_id: api\nenvironments:\n  draft:\n    kind: bearer\n",
    "crm.yaml": "spec_version: v1\nkind: mcp\nname: crm\ndescription: Deals.\ncommand: serve\ntools: [find]\n",
    "crm.tools.json": json.dumps({"tools": [{"name": "find", "inputSchema": {"type": "object"}}]}, indent=2),
    "evals/a.yaml": 'agent: helper\nturns:\n  - user: Hello\n    answer: {excludes: "sorry"}\n',
    "evals/b.json": json.dumps({"agent": "helper", "starting_sentence": "Count.", "goal_details": [GOAL]}, indent=2),
    "pets.yaml": """\
openapi: 3.0.3
servers: [{url: "https://pets.example.com"}]
paths:
  /pets:
    get:
      parameters:
        - name: country
          in: query
          schema:
            $ref: "#/country"
country: {enum: ["cl", no]}
""",
}
READERS = {
    "wxokit.toml": find_project,
    "wxokit.secrets.toml": lambda root: local_credentials(Project(root)),
    "agents/helper.yaml": lambda root: Agents(root).get("helper"),
    "api.yaml": lambda root: declared_connection(Project(root), "api"),
    "crm.yaml": lambda root: read_toolkit(root / "crm.yaml").tools,
    "crm.tools.json": lambda root: read_snapshot(root / "crm.yaml"),
    "evals/a.yaml": lambda root: list(map(read_scenario, find_scenarios(root))),
    "evals/b.json": lambda root: list(map(read_scenario, find_scenarios(root))),
    "pets.yaml": lambda root: convert_source("pets.yaml", root),
}


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Save one file, and read it as the commands do."""
    monkeypatch.chdir(tmp_path)

    def read(name, content, saved_as=None):
        path = tmp_path / (saved_as or name)
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return READERS[name](tmp_path.resolve())

    return read


def edited(name, old, new):
    assert old in CLEAN[name]
    return CLEAN[name].replace(old, new, 1)


def error_of(read, *arguments):
    with pytest.raises(ProjectError) as caught:
        read(*arguments)
    assert SECRET not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("name", CLEAN)
def test_a_bom_and_windows_line_ends_change_nothing(read, name):
    clean = read(name, CLEAN[name])
    assert clean
    assert read(name, CLEAN[name].replace("\n", " \r\n").encode("utf-8-sig")) == clean


@pytest.mark.parametrize("name", CLEAN)
@pytest.mark.parametrize(
    ("save", "cause"),
    [
        (lambda text: text.encode("utf-16"), "UTF-8 encoding"),
        (lambda text: text.encode("utf-16-le"), ("UTF-8 encoding", "control character U+0000")),
        (lambda text: f"{text}\n# año".encode("cp1252"), "UTF-8 encoding"),
        (lambda text: f"{text}\n<<<<<<< HEAD\na\n=======\nb\n>>>>>>> main\n", "merge conflict"),
        (lambda text: f"```\n{text}\n```", "Markdown fence"),
    ],
)
def test_any_file_that_cannot_be_read_is_named_with_the_cause(read, name, save, cause):
    error = error_of(read, name, save(CLEAN[name]))
    assert error.startswith(f"{name}:")
    assert any(each in error for each in ([cause] if isinstance(cause, str) else cause))


@pytest.mark.parametrize(
    ("name", "old", "new", "said"),
    [
        ("wxokit.toml", "specs/pets", r"specs\pets", "single quotes"),
        ("wxokit.toml", "specs/pets", r"specs\new", ":2: holds a backslash"),
        ("wxokit.toml", "only", 'source = "b"\nonly', "given twice"),
        ("wxokit.toml", "only", "\u200bonly", "Line 3 holds an invisible character"),
        ("wxokit.toml", '"specs/pets.yaml"', "7", "source must be text. Put it in quotes"),
        ("wxokit.toml", '"specs/pets.yaml"', "7" * 5000, "is not valid TOML"),
        ("wxokit.secrets.toml", SECRET, rf"CORP\t{SECRET}", ":2: holds a backslash"),
        ("wxokit.secrets.toml", SECRET, f"{SECRET}\u00a0", "api.local.token starts or ends with a no-break space"),
        ("wxokit.secrets.toml", SECRET, "${TOKEN}", "api.local.token names a variable"),
        *(("wxokit.secrets.toml", "5432", number, "port must be text") for number in ("+5691234", "0x1F", "1_000")),
        ("api.yaml", "app_id: api", "app_id:\u00a0api", "no-break space"),
        ("crm.yaml", "[find]", "[find\u200b]", ":6: This has the invisible character U+200B"),
        ("crm.yaml", "[find]", "[on]", "crm.yaml:6: tools must be a list of texts. Put each in quotes"),
        ("api.yaml", "kind: bearer", "kind: no", "api.yaml:5: environments.draft.kind must be text"),
        ("crm.tools.json", "[", '[{"name": "find", "inputSchema": {"a": 1}},', "as an earlier tool's is"),
        ("evals/a.yaml", '"sorry"', "“sorry”", ":4: has curly quotes"),
        ("evals/a.yaml", ': "sorry"', ":sorry", "Put a space after the colon"),
        ("evals/a.yaml", "Hello", "Ñá\x1a", ":3: is not valid YAML: it holds a control character"),
        ("evals/b.json", '"abc"', '"abc", "text": "x"', "the key text is given twice"),
        ("evals/b.json", '"Count."', "“Count.”", ":3: is not valid JSON: Expecting value. Use straight double quotes"),
        ("evals/b.json", "Count.", r"C:\Users", "Write a backslash twice"),
        ("pets.yaml", '"#/country"', "#/country", ":10: has an empty $ref"),
        ("pets.yaml", "in: query", "\u00a0in: query", ":8: holds a no-break space"),
        ("pets.yaml", '"#/country"', '"https://[x"', "pets.yaml: the $ref"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_what_would_be_misread_is_an_error(read, name, old, new, said):
    assert said in error_of(read, name, edited(name, old, new))


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("wxokit.toml", '"specs/pets.yaml"', r"'specs\pets.yaml'"),
        ("wxokit.toml", "specs/pets.yaml", r"specs\\pets.yaml"),
        ("wxokit.toml", "]\n", '] # not "specs\\new"\n'),
        ("api.yaml", "app_id: api", "app_id: api\napp_id: api"),
        ("crm.yaml", "v1", "1"),
        ("crm.yaml", "Deals.", "“Deals.”"),
        ("pets.yaml", "no]", '"no"]'),
    ],
)
def test_another_spelling_gives_the_same(read, name, old, new):
    assert read(name, edited(name, old, new)) == read(name, CLEAN[name])


def test_a_scenario_that_would_be_passed_over_is_an_error(read, tmp_path):
    assert "Name it a.yaml." in error_of(read, "evals/a.yaml", CLEAN["evals/a.yaml"], "evals/a.yaml.txt")
    (tmp_path / "evals/a.yaml.txt").unlink()
    (tmp_path / "evals/linked").symlink_to("../common")
    assert "evals/linked: is a link" in error_of(read, "evals/a.yaml", CLEAN["evals/a.yaml"], "common/a.yaml")


def test_escapes_that_are_meant_are_kept(read):
    entries = (
        r'pem = "-----BEGIN KEY-----\nabc\n"',
        r'tab = """a\tb"""',
        r"user = 'CORP\nancy'",
        r'note = "One.\nTwo."',
    )
    assert read("wxokit.secrets.toml", "\n".join(["[api.local]", "port = 5432", *entries]))["api"] == {
        "pem": "-----BEGIN KEY-----\nabc\n",
        "tab": "a\tb",
        "user": "CORP\\nancy",
        "note": "One.\nTwo.",
        "port": "5432",
    }


def test_a_strangers_spec_with_curly_quotes_converts_with_a_note(read):
    (note,) = read("pets.yaml", edited("pets.yaml", '"cl"', "“cl”")).warnings()
    assert note == "note: These values keep their curly quotes, since YAML knows only straight ones: line 11."


@pytest.mark.parametrize("name", ["wxokit.toml", "wxokit.secrets.toml", "crm.tools.json"])
def test_an_optional_file_is_not_passed_over_in_silence(read, name, tmp_path):
    assert f"Name it {name}." in error_of(read, name, CLEAN[name], f"{name}.txt")
    (tmp_path / name).mkdir()
    assert f"{name}: cannot be read" in error_of(read, name, "", "other")


def test_a_command_line_keeps_its_backslashes_on_windows(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(gateway_settings.os, "name", "nt")
        words = gateway_settings.split_command(r'C:\tools\serve.exe "a b"')
    assert words == [r"C:\tools\serve.exe", "a b"]


def test_an_app_is_imported_once_for_all_its_specs(tmp_path):
    app = "import types\nopen('loads', 'ab', 0).write(b'x')\napp = types.SimpleNamespace(state=0, openapi=lambda: {})"
    (tmp_path / "main.py").write_text(app.format({"paths": {"/a": {"get": {}}, "/b": {"get": {}}}}), encoding="utf-8")
    apps = {}
    for path in ("/a", "/b"):
        conversion = convert_source("main:app", tmp_path, [path], "https://api.example.com", apps=apps)
        assert list(conversion.spec["paths"]) == [path]
    assert (tmp_path / "loads").read_text(encoding="utf-8") == "x"


def as_csv(lines):
    csv.writer(text := io.StringIO()).writerows(["09:00", line, ""] for line in lines)
    return text.getvalue()


@pytest.mark.parametrize(
    "export", [as_csv, lambda lines: json.dumps(list(map(json.loads, lines)), sort_keys=True, indent=2)]
)
def test_a_log_is_read_as_a_log_store_exports_it(events, export):
    write_audit("C-1", "noted", {"said": 'a "word"', "empty": ""})
    write_audit(None, "noted")
    assert read_log(io.BytesIO(export(events.text().splitlines()).encode())).events == events()


def test_a_log_in_utf16_is_refused_with_the_remedy(events):
    write_audit("C-1", "noted")
    with pytest.raises(ValueError, match="Out-File -Encoding utf8"):
        read_log(io.BytesIO(events.text().encode("utf-16")))
