"""The command: which files it reads, what it prints, and what it fixes."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

AGENT = "spec_version: v1\nkind: native\nname: ayuda\ndescription: Restablece contraseñas 🙂\n"
FAULTY = f"{AGENT}style: react\nknowledge_bases: [políticas]\nversion: 1.0\ntools: [crm/find]\n"
RULES = ["deprecated-style", "misspelt-key", "wrong-type", "toolkit-separator", "unknown-tool"]
TOOL = (
    'import requests\nfrom ibm_watsonx_orchestrate.agent_builder.tools import tool\n@tool\ndef f():\n    "Tell who."\n'
)
SAVED = {
    "a.yml": FAULTY.encode(),
    "bom.yaml": b"\xef\xbb\xbf" + FAULTY.encode(),
    "crlf.yaml": FAULTY.replace("\n", "\r\n").encode(),
    "cr.yaml": FAULTY.replace("\n", "\r").encode(),
    "marked.yaml": f"---\n{FAULTY}...".encode(),
    "indented.yaml": "".join(f"  {line}\n" for line in FAULTY.splitlines()).encode(),
    "anchors.yaml": f"base: &base\n  style: react\n{FAULTY.replace('style: react', '<<: *base')}".encode(),
    "a.json": json.dumps(yaml.safe_load(FAULTY), indent="\t").encode(),
    "one line.json": json.dumps(yaml.safe_load(FAULTY), ensure_ascii=False, separators=(",", ":")).encode(),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it(lint, name):
    found = lint({name: SAVED[name]})
    assert [each["rule"] for each in found] == RULES
    lines = SAVED[name].decode("utf-8-sig").splitlines()
    marked = [lines[each["line"] - 1][each["column"] - 1 : each["end_column"] - 1].strip('"') for each in found]
    assert marked == ["react", "knowledge_bases", "1.0", "crm/find", "crm/find"]


@pytest.mark.parametrize(
    ("name", "data", "cause", "refused", "is_checked"),
    [
        ("a.json", b"\xef\xbb\xbf" + SAVED["a.json"], "byte order mark", True, True),
        ("a.yaml", f"{FAULTY}---\n".encode(), "second YAML document", True, True),
        ("a.YAML", FAULTY.encode(), "suffix .YAML", True, True),
        ("a.yaml", FAULTY.encode("cp1252", "ignore"), "not UTF-8", False, True),
        ("a.yaml", FAULTY.encode("utf-16"), "not UTF-8", False, False),
        ("a.yaml", FAULTY.replace("name: ", "name:\t").encode(), "not tabs", True, False),
        ("a.yaml", f"```yaml\n{FAULTY}```".encode(), "Markdown fence", True, False),
        (
            "a.yaml",
            f"{AGENT}<<<<<<< HEAD\nstyle: a\n=======\nstyle: b\n>>>>>>> x\n".encode(),
            "merge conflict",
            True,
            False,
        ),
        ("a.json", SAVED["a.json"].replace(b"\n}", b",\n}"), "Remove the comma", True, False),
        ("a.json", b"// ours\n" + SAVED["a.json"], "no comments", True, False),
        ("a.json", b"// ours\n" + SAVED["one line.json"], "no comments", True, False),
        ("a.yaml", f"{FAULTY}---\n{'#' * 80}\nname: b\n".encode(), "second YAML document", True, True),
        ("agents/a.yaml", b"\r\n", "is empty", True, False),
        ("wxo/tools/openapi/a.json", b"", "is empty", True, False),
    ],
)
def test_a_file_that_cannot_be_taken_as_it_is_names_the_cause(lint, name, data, cause, refused, is_checked):
    found = lint({name: data})
    assert [each["adk_refuses"] for each in found if cause in each["message"]] == [refused]
    assert len(found) == 1 + len(RULES) * is_checked


UNRELATED = {
    "k8s.yaml": "apiVersion: v1\nkind: Connection\nname: a\ndescription: b\n---\nkind: Service\n",
    "chart/templates/a.yaml": "kind: {{ .Values.kind }}\n{{- if .a }}\n",
    "compose.yml": "services:\n  a: {image: b, command: !reset []}\n",
    "package.json": '{"name": "a", "description": "b", "paths": {}}',
    "tsconfig.json": '{ // ours\n "compilerOptions": {"paths": {},}}',
    "agents/crew.yaml": "researcher:\n  role: a\n  llm: b\n",
    "agents/other.yaml": "name: a\ndescription: b\ninstructions: c\nmodel: d\n",
    "empty.yaml": "",
    "hosts.yaml": "servers: [{host: web1}]\npaths: {logs: /var/log}\n",
    "mobile.yaml": "app_id: com.example.app\nenvironments: {staging: {}, production: {}}\n",
    "link.yaml": "kind: external\nname: a\n",
    "models/model.yaml": "spec_version: v1\nkind: model\nname: a\ndescription: b\napp_id: c\n",
    "evals/other.yaml": "prompts: [a]\n",
    "data.json": '["' + "kind" * 2_000_000 + '"]',
    "binary.yaml": b"\x00\xff\xfekind",
    "script.py": "print 'a tool'\n",
    "requirements.txt": "flask\n",
}


def test_unrelated_files_are_left_alone(lint):
    assert lint(UNRELATED) == []
    assert lint.run("lint").stdout.startswith("No agent")


BOMB = "".join(f"a{index + 1}: &a{index + 1} [{f'*a{index}, ' * 9}]\n" for index in range(9))
BAD = {
    "large.yaml": AGENT + "#" * 5_000_000,
    "deep.yaml": f"{AGENT}a: {'[' * 200_000}",
    "bomb.yaml": f"{AGENT}a0: &a0 a\n{BOMB}",
    "deep.json": '{"spec_version": "v1", "kind": "native",\n"a": ' + "[" * 200_000 + "]" * 200_000 + "}",
    "large.py": TOOL + "#" * 5_000_000,
    "deep.py": TOOL + "a = " + "(" * 5000,
    "long.py": TOOL + "a = " + " + ".join(["b"] * 100_000),
}


@pytest.mark.parametrize("name", BAD)
def test_a_file_past_a_limit_is_one_finding(lint, name):
    found = lint({name: BAD[name], "z.yaml": f"{AGENT}style: react\n".replace("ayuda", "z")})
    assert [(each["path"], each["severity"]) for each in found] == [(name, "error"), ("z.yaml", "warning")]


@pytest.mark.skipif(os.name == "nt", reason="needs links and pipes")
def test_odd_entries_do_not_stop_the_run(lint, root):
    (root / "gone.yaml").symlink_to("nowhere")
    (root / "loop").symlink_to(root)
    os.mkfifo(root / "pipe.yaml")
    (root / "folder.yaml").mkdir()
    assert lint.rules({"z.yaml": f"{AGENT}style: react\n"}) == ["unreadable-file", "deprecated-style"]


def test_what_is_ignored_is_linted_only_by_name(lint):
    skipped = [
        "dist/a.yaml",
        "p/old.yaml",
        "p/q/a.tmp.yaml",
        ".cache/a.yaml",
        "env/a.yaml",
        "vendor/a.yaml",
        "_draft.yaml",
    ]
    files = {
        ".gitignore": "dist/\r\n*.tmp.yaml\r\n\\\r\n",
        "p/.gitignore": "/old.yaml\n!keep.tmp.yaml\n",
        "env/pyvenv.cfg": "",
    }
    files |= {"wxokit.toml": '[lint]\nexclude = ["vendor"]\nselect = ["deprecated-style"]\n'}
    kept = ["p/keep.tmp.yaml", "p/q/old.yaml"]
    assert [each["path"] for each in lint(files | dict.fromkeys(skipped + kept, FAULTY))] == kept
    assert [each["path"] for each in lint({}, *skipped)] == sorted(skipped)
    assert [each["path"] for each in lint({}, "dist")] == ["dist/a.yaml"]


def test_the_gitignore_above_a_project_counts(lint):
    files = {".git/HEAD": "", ".gitignore": "old/\n", "p/wxokit.toml": "", "p/old/a.yaml": FAULTY}
    assert lint(files, "p") == []


def test_suppression(lint):
    text = (
        f"# wxokit: ignore-file[project]\n{AGENT}style: react # wxokit: ignore[deprecated-style, wrong-type]\n"
        "# wxokit: ignore[misspelt-key] we move it soon\n# More words.\nknowledge_bases: [a]\nversion: 1.0\ntools: [a]\n"
    )
    code = TOOL + "    requests.get(URL)  # noqa  # wxokit: ignore[no-timeout]\n    requests.put(URL)\n"
    found = lint({"a.yaml": text, "t.py": code}, "--ignore", "read-only-mutation")
    assert [(each["rule"], each["line"]) for each in found] == [("wrong-type", 10), ("no-timeout", 7)]
    assert lint.rules({"wxokit.toml": '[lint.ignore_in]\n"*.yaml" = ["refused"]\n"t.py" = "all"\n'}) == []


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--select", "no-timout"], "Did you mean no-timeout?"),
        (["--explain", "nothing"], "There is no rule nothing"),
        (["gone.yaml"], "gone.yaml does not exist"),
        (["--diff", "--format", "json"], "does not go with"),
    ],
)
def test_a_wrong_call(lint, arguments, said):
    result = lint.run("lint", *arguments)
    assert (result.exit_code, said in result.stderr) == (2, True)


def test_text_shows_the_line_and_the_remedy(lint):
    lint.write({"a.yaml": f"{AGENT}style: react\n"})
    result = lint.run("lint")
    assert result.stdout == (
        "a.yaml:5:8: warning[deprecated-style] The style `react` is deprecated.\n"
        " 5 | style: react\n"
        "   |        ^^^^^\n"
        "   = Use `react_core`. --fix --unsafe-fixes can write react_core.\n\n"
        "1 warning in 1 file. Fixable: 1 with --fix --unsafe-fixes.\n"
    )
    assert (result.exit_code, lint.run("lint", "--strict").exit_code) == (0, 1)


def test_a_files_text_stays_text(lint):
    lint.write({"a,b%.yaml": f'{AGENT}"x\\n::stop-commands::\\e[2J": 1\n'})
    assert "\x1b" not in lint.run("lint").stdout
    annotation, _ = lint.run("lint", "--format", "github").stdout.splitlines()
    assert annotation.startswith("::warning file=a%2Cb%25.yaml,line=5,endLine=5,col=1,endColumn=28,title=unknown-key::")
    assert "x%0A::stop-commands::\\x1b[2J" in annotation


def test_sarif(lint):
    lint.write({"my agents/ñ.yaml": FAULTY})
    log = json.loads(lint.run("lint", "--format", "sarif").stdout)
    [run] = log["runs"]
    rules = run["tool"]["driver"]["rules"]
    assert log["version"] == "2.1.0"
    assert (
        [rules[each["ruleIndex"]]["id"] for each in run["results"]]
        == [each["ruleId"] for each in run["results"]]
        == RULES
    )
    assert run["results"][0]["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "my%20agents/%C3%B1.yaml"},
        "region": {"startLine": 5, "startColumn": 8, "endLine": 5, "endColumn": 13},
    }


@pytest.mark.parametrize("options", ["", "--format json", "--format sarif", "--format github", "--diff --unsafe-fixes"])
@pytest.mark.parametrize("ignored", ["fixed-chain", "hard-coded-secret"])
def test_a_secret_is_never_printed(lint, options, ignored):
    secret = "Zq81xT0pLm4477"
    lint.write(
        {
            "t.py": TOOL + f"    requests.get(URL, headers={{'api_key': '{secret}'}}, verify=False)\n",
            "a.yaml": f"{AGENT}style: react\ncredentials: {{password: {secret}}}\n",
            "b.yaml": f"{AGENT}password: *{secret}\n",
            "c.py": TOOL + f"password = '{secret}' +\n",
            "d.yaml": f"{AGENT}style: react\ninstructions: Your password is {secret} today.\n",
            "e.py": TOOL
            + f"    dsn = 'UID=a;PWD={secret};'\n    requests.get(URL, auth=HTTPBasicAuth('a', '{secret}'))\n",
            "f.py": TOOL
            + f"    requests.get(f'{{URL}}?q={{a}}&apikey={secret}', headers={{'a': 'Bearer ' + '{secret}'}})\n",
            "g.yaml": f'spec_version: v1\nkind: mcp\nname: a\ndescription: b\ncommand: serve --password {secret} --as "a b"\n',
            "h.yaml": f"{AGENT}style: react\nclient_secret: {secret[:2]}_Breeze\n",
            "requirements.txt": f"--index-url https://ci:{secret}@packages.example.com/simple\n",
        }
    )
    said = lint.run("lint", "--ignore", ignored, *options.split()).output
    assert ("t.py" in said, secret in said, "Breeze" in said) == (True, False, False)


FIXES = [
    ("tools: a/b  # ours\n", "tools: [a:b]  # ours\n"),
    ("tools:\n  # ours\n  - 'a/b'\n  - a:c\n  - a:c\n\n# end\n", "tools:\n  # ours\n  - 'a:b'\n  - a:c\n\n# end\n"),
    ("tools: [a:b,   a:b]\n", "tools: [a:b]\n"),
    ("version: 1.10 # ours\ndisplay_name: No\n", 'version: "1.10" # ours\ndisplay_name: "No"\n'),
    ('style: "React-Core"\n---\n', 'style: "react_core"\n'),
    ("tools: &both [a/b]\nskills: *both\n", "tools: &both [a/b]\nskills: *both\n"),
    ("tools: [tools/t.py, ./a/b]\n", "tools: [tools/t.py, ./a/b]\n"),
    ("style: react\ninstruction: Be brief.\n", "style: react\ninstruction: Be brief.\n"),
]


@pytest.mark.parametrize(("before", "after"), FIXES)
@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_a_safe_fix_changes_nothing_else(lint, before, after, mark, newline):
    before, after = (mark + (AGENT + each).replace("\n", newline) for each in (before, after))
    lint({"a.yaml": before.encode()}, "--fix")
    assert lint.read("a.yaml") == after
    assert lint.run("lint", "--diff").exit_code == 0


def test_fixes_in_json(lint):
    before = '\ufeff{\n\t"kind": "Native",\n\t"name": "a",\n\t"description": "Ñ",\n\t"language_support": "es"\n}'
    assert lint({"a.json": before.encode()}, "--fix") == []
    assert lint.read("a.json") == (
        '{\n\t"spec_version": "v1",\n\t"kind": "native",\n\t"name": "a",\n\t"description": "Ñ",\n\t"language_support": ["es"]\n}'
    )


def test_a_fix_that_ibm_would_refuse_is_not_made(lint):
    lint({"a.yaml": f"{AGENT}model: {{id: a}}\nstyle: react\n"}, "--fix", "--unsafe-fixes")
    assert lint.read("a.yaml") == f"{AGENT}model: {{id: a}}\nstyle: react_core\n"


def test_two_keys_are_not_renamed_to_one(lint):
    assert "duplicate-key" not in lint.rules(
        {"a.yaml": f"{AGENT}prompt: a\nsystem_prompt: b\n"}, "--fix", "--unsafe-fixes"
    )
    assert lint.read("a.yaml") == f"{AGENT}instructions: a\nsystem_prompt: b\n"


def test_an_mcp_connection_keeps_what_it_says(lint):
    head = "spec_version: v1\nkind: connection\n"
    before = f"{head}name: crm\nidentifier: 'a #1' # \"old\"\nauth_type: mcp  # don't\npreference:\n  - environment: draft\n    type: member\n"
    lint({"c.yaml": before}, "--fix")
    assert lint.read("c.yaml") == (
        f'{head}app_id: crm\n# "old"\n# don\'t\nenvironments:\n  draft:\n    kind: bearer\n    type: member\n'
    )


IBM = "from ibm_watsonx_orchestrate.agent_builder.tools import"
OURS = "from wxokit import observable_tool"
ONE, TWO = 'def f(a: int):\n    "Tell who."\n', 'def g(a):\n    "Tell who."\n'


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (f"{IBM} tool  # IBM\n@tool(name='a')\n{ONE}", f"{OURS}  # IBM\n@observable_tool(name='a')\n{ONE}"),
        (f"{IBM} tool, ToolPermission\n@tool\n{ONE}", f"{IBM} ToolPermission\n{OURS}\n@observable_tool\n{ONE}"),
        (f"{IBM} tool\n@tool\n{ONE}@tool\n{TWO}", f"{IBM} tool\n{OURS}\n@observable_tool\n{ONE}@tool\n{TWO}"),
        (
            f"try:\n    {IBM} tool\nexcept ImportError:\n    pass\n@tool\n{ONE}",
            f"try:\n    {IBM} tool\nexcept ImportError:\n    pass\n{OURS}\n@observable_tool\n{ONE}",
        ),
    ],
)
@pytest.mark.parametrize("selected", ["plain-tool", "all"])
def test_a_plain_tool_becomes_observable(lint, before, after, selected):
    lint({"t.py": before}, "--select", selected, "--fix")
    assert lint.read("t.py") == before
    lint({}, "--select", selected, "--fix", "--unsafe-fixes")
    assert lint.read("t.py") == after


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_diff_is_the_fix_and_writes_nothing(lint, root, newline):
    before = FAULTY.rstrip().replace("\n", newline)
    lint.write({"a.yaml": before.encode()})
    result = lint.run("lint", "--diff")
    assert (result.exit_code, lint.read("a.yaml")) == (1, before)
    subprocess.run(["git", "apply", "--whitespace=nowarn"], input=result.stdout_bytes, check=True)
    patched = lint.read("a.yaml")
    lint({"a.yaml": before.encode()}, "--fix")
    assert lint.read("a.yaml") == patched != before


@pytest.mark.skipif(os.name == "nt", reason="needs links and modes")
def test_a_fix_keeps_links_and_modes(lint, root):
    lint.write({".kept/a.yaml": FAULTY})
    (root / ".kept/a.yaml").chmod(0o640)
    (root / "a.yaml").symlink_to(".kept/a.yaml")
    assert "wrong-type" not in lint.rules({}, "--fix")
    assert ((root / "a.yaml").is_symlink(), (root / "a.yaml").stat().st_mode & 0o777) == (True, 0o640)
    assert os.listdir(root / ".kept") == ["a.yaml"]


def test_the_scaffold_is_clean_and_holds_itself_to_the_checklist(lint, root, tmp_path):
    lint.run("new", ".")
    script = [root / "evals/lint_wxo_yaml.py", "--strict"]
    assert os.access(script[0], os.X_OK)
    assert subprocess.run([sys.executable, *script], cwd=tmp_path, capture_output=True).returncode == 0
    found = lint(
        {"wxo/tools/python/more.py": TOOL.replace("f()", "f(a: int)") + "    requests.get('https://a.example.com')\n"}
    )
    assert {each["rule"] for each in found if each["severity"] == "error"} == {
        *("plain-tool", "uncoerced-argument", "hard-coded-url", "missing-scenario")
    }
    assert subprocess.run([sys.executable, *script], cwd=tmp_path, capture_output=True).returncode == 1


def test_check_fails_on_an_error_and_shows_a_warning(lint):
    lint.write({"t.py": TOOL, "a.yaml": f"{AGENT}style: react\n"})
    result = lint.run("check")
    assert (result.exit_code, "ok    lint 2 files" in result.stdout, "deprecated-style" in result.stderr) == (
        0,
        True,
        True,
    )
    lint.write({"a.yaml": f"{AGENT}tools: [g]\n"})
    result = lint.run("check")
    assert (result.exit_code, "FAIL  lint" in result.stdout, "unknown-tool" in result.stdout) == (1, True, True)


def test_the_hook_and_the_workflow_run_commands_that_work(lint, root):
    lint.run("new", ".")
    [ours] = yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_bytes())
    [local] = yaml.safe_load(lint.read(".pre-commit-config.yaml"))["repos"][0]["hooks"]
    steps = yaml.safe_load(lint.read(".github/workflows/check.yml"))["jobs"]["check"]["steps"]
    commands = [ours["entry"], local["entry"], *(step["run"] for step in steps if "wxokit lint" in step.get("run", ""))]
    assert [lint.run(*command.split()[1:]).exit_code for command in commands] == [0, 0, 0]


def test_lint_loads_nothing_heavy(lint):
    lint.run("new", ".")
    lint.write({"wxo/tools/openapi/a.yaml": (Path(__file__).with_name("valid") / "spec.yaml").read_bytes()})
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "wxokit", "lint"], capture_output=True, text=True)
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "yaml" in loaded
    assert loaded.isdisjoint({"pydantic", "ibm_watsonx_orchestrate", "fastapi", "requests", "sqlalchemy", "mcp"})
