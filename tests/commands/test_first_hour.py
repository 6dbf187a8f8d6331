"""What a newcomer meets: wrong folders and words, a tool that is broken, and machines unlike ours."""

import json
import os
import subprocess
import sys
import venv
import zipfile
from importlib.metadata import PathDistribution
from pathlib import Path

import click
import pytest
import requests
import yaml

import wxokit as package
from wxokit.cli import main

CRM = Path(package.__file__).with_name("scaffold") / "template/mocks/crm.py"
TOOL = '''
from wxokit import observable_tool

@observable_tool(permission="read_only")
def {name}(nombre: str = "") -> str:
    """Saluda a quien llegó ✓"""
    print("señal ✓")
    return f"¡Hola, {{nombre}}! ✓"
'''
TWO_TOOLS = {
    "wxokit.toml": "",
    "good_tools.py": TOOL.format(name="good"),
    "bad_tools.py": TOOL.format(name="bad") + "def (:",
    "agents/both.yaml": "{spec_version: v1, kind: native, name: both, description: Both., tools: [good, bad]}",
    "evals/bad.yaml": "calls: [{tool: bad, expect: {status: completed}}]",
    "evals/good.yaml": "calls: [{tool: good, expect: {status: completed}}]",
}
COUNTER = """
import os
from fastapi import FastAPI

app, seen = FastAPI(), []

@app.get("/items/7")
def item():
    seen.append(7)
    return {"id": 7, "name": "Example" if len(seen) == 1 and "MY_API_KEY" not in os.environ else "Stale"}
"""


@pytest.mark.parametrize("words", ["check", "eval", "call x", "show x", "chat x", "trace", "gateway", "add python x"])
def test_a_forgotten_cd_is_told(wxokit, root, words):
    assert 'cd "mi agente"' in wxokit("new", "mi agente").stderr
    assert "Go to mi agente first" in wxokit(*words.split(), code=2).stderr
    assert os.listdir(root) == ["mi agente"]


def test_named_events_are_read_from_any_folder(wxokit, write, events, make_event):
    write({"inner/wxokit.toml": ""})
    events.path.write_text(json.dumps(make_event()) + "\n")
    assert "lookup" in wxokit("trace").stdout


def test_add_leaves_a_home_alone(wxokit, root):
    os.environ["HOME"] = os.environ["USERPROFILE"] = str(root)
    assert "is your home, so nothing was written" in wxokit("add", "python", "find", code=2).stderr
    assert os.listdir(root) == []


def test_check_says_which_project_it_took_and_lints_one_with_no_tools(wxokit, write, root):
    write({".git/HEAD": "", "one/agent.yaml": TWO_TOOLS["agents/both.yaml"]})
    done = wxokit("check", "one", code=1)
    assert f"The project is {root}. An empty wxokit.toml would make one" in done.stderr
    assert "FAIL  lint" in done.stdout


@pytest.mark.parametrize(
    ("words", "advice"), [("chek", "Did you mean check?"), ("call x --item_id 7", "is written item_id=VALUE")]
)
def test_a_wrong_word_leads_to_the_right_one(wxokit, words, advice):
    assert advice in wxokit(*words.split(), code=2).stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs links")
def test_a_link_to_a_tool_file_is_not_a_second_one(wxokit, write, root):
    write({"shared/good_tools.py": TOOL.format(name="good")})
    (root / "linked_tools.py").symlink_to("shared/good_tools.py")
    assert "Saluda" in wxokit("show", "good").stdout


@pytest.mark.skipif(sys.platform == "win32", reason="needs links")
@pytest.mark.parametrize("words", ["openapi loop.yaml", "add openapi pets --source loop.yaml"])
def test_a_link_to_itself_is_no_spec(wxokit, root, words):
    (root / "loop.yaml").symlink_to("loop.yaml")
    assert "loop.yaml" in wxokit(*words.split(), code=2).stderr


def test_every_option_has_help_and_no_two_servers_share_a_port():
    context = click.Context(main)
    commands = [main.get_command(context, name) for name in main.list_commands(context)]
    options = [option for command in commands for option in command.params if isinstance(option, click.Option)]
    assert [option.name for option in options if not option.help] == []
    assert len({option.default for option in options if option.name == "port"}) == 2


def test_the_timeline_keeps_a_token_that_was_set_out_of_its_output(root):
    os.environ["WXOKIT_UI_TOKEN"] = token = "a-token-that-was-set-by-hand"
    command = [sys.executable, "-m", "wxokit", "ui", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline().strip()
            assert token not in address
            assert "Sign out" in requests.get(address, params={"token": token}, timeout=30).text
        finally:
            process.terminate()


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_the_timeline_stops_cleanly_as_soon_as_it_has_said_where_it_is(root):
    with subprocess.Popen([sys.executable, "-m", "wxokit", "ui", "--port", "0"], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline().startswith(b"http://127.0.0.1:")
            process.terminate()
            assert process.wait(timeout=60) == 0
        finally:
            process.kill()


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere variables are always Unicode")
def test_a_credential_that_the_locale_cannot_hold_is_not_taken_for_a_crash(wxokit, write, monkeypatch):
    monkeypatch.setenv("LC_ALL", "C")
    monkeypatch.setenv("PYTHONUTF8", "0")
    config = '[tools."good_tools.py"]\nconnections = ["shop"]'
    secrets = '[shop.local]\nNOTE = "días"'
    write({"good_tools.py": TOOL.format(name="good"), "wxokit.toml": config, "wxokit.secrets.toml": secrets})
    assert "ascii lacks. Set PYTHONUTF8=1" in wxokit("call", "good", code=1).output


def test_a_broken_tool_fails_only_what_uses_it(wxokit, write):
    write(TWO_TOOLS)
    for command in ("check", "eval"):
        verdicts = [line for line in wxokit(command, code=1).stdout.splitlines() if line.startswith(("ok", "FAIL"))]
        assert [line.split()[0] for line in verdicts if "lint" not in line][-3:] == ["FAIL", "FAIL", "ok"]
    assert "1 passed, 0 failed" in wxokit("eval", "evals/good.yaml").stdout
    assert "did not build:\n      bad_tools.py:" in wxokit("eval", "evals/bad.yaml", code=1).stdout
    assert "wxo/tools/python/third_tools.py" in wxokit("add", "python", "third").stdout


def test_a_chat_with_no_turn_is_not_offered_as_a_test(wxokit, write):
    write(TWO_TOOLS)
    assert "--from-trace" not in wxokit("chat", "both").stderr


def test_a_chat_goes_on_without_a_broken_tool(write):
    write(TWO_TOOLS)
    command = [sys.executable, "-m", "wxokit", "chat", "both"]
    done = subprocess.run(command, input="good nombre=Ana", capture_output=True, encoding="utf-8", check=True)
    assert "Hola, Ana!" in done.stdout
    assert "warning: bad_tools.py:" in done.stderr
    assert "runs without the tool bad, which did not build" in done.stderr


def test_named_scenarios_build_only_their_own_tools_and_those_of_collaborators(wxokit, write, capfd):
    head = "spec_version: v1\nkind: native\ndescription: One.\n"
    write(
        TWO_TOOLS
        | {
            "bad_tools.py": TOOL.format(name="bad") + "print('bad was loaded')",
            "agents/both.yaml": f"{head}name: boss\ncollaborators: [helper]",
            "agents/helper.yaml": f"{head}name: helper\ntools: [good]",
            "evals/good.yaml": "agent: boss\nturns: [{user: Hola, calls: [{tool: good}]}]",
        }
    )
    assert json.loads(wxokit("eval", "evals/good.yaml", "--format", "json").stdout)["coverage"] is None
    assert "bad was loaded" not in capfd.readouterr().err
    assert "Coverage: 2 of 2" in wxokit("eval", "evals").stdout
    assert "bad was loaded" in capfd.readouterr().err


def test_each_round_gets_a_new_mock_with_none_of_the_developers_keys(wxokit, write):
    wxokit("add", "python", "find")
    write({"mocks/find.py": COUNTER})
    os.environ["MY_API_KEY"] = "mine"
    assert "3 passed, 0 failed" in wxokit("eval", "--repeat", "3").stdout


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_output_that_cannot_be_written_ends_without_a_traceback(write):
    write(TWO_TOOLS)
    os.environ.pop("PYTHONUNBUFFERED", None)
    reader, closed = os.pipe()
    os.close(reader)
    for target, words, ending in (
        (closed, "eval evals/good.yaml --format json", "1 passed, 0 failed\n"),
        ("/dev/full", "lint --explain all", "Error: No space left on device.\n"),
    ):
        with open(target, "wb") as stdout:
            command = [sys.executable, "-m", "wxokit", *words.split()]
            done = subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, encoding="utf-8")
        assert (done.returncode, done.stderr[-len(ending) :]) == (1, ending)


def test_a_new_project_carries_the_wxokit_that_its_ci_installs(scaffold, tmp_path):
    steps = yaml.safe_load((scaffold / ".github/workflows/check.yml").read_bytes())["jobs"]["check"]["steps"]
    assert {"run": "pip install -r requirements-dev.txt"} in steps
    wheel = scaffold / (scaffold / "requirements-dev.txt").read_text().splitlines()[1]
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
        names = archive.namelist()
    installed = PathDistribution(next(tmp_path.glob("site/*.dist-info")))
    assert [str(file) for file in installed.files] == names
    assert "wxokit.cli:main" in [entry.value for entry in installed.entry_points]
    assert any(each.startswith("ibm-watsonx-orchestrate") for each in installed.requires)
    code = "import sys, wxokit.cli; print(wxokit.__file__); wxokit.cli.main(['new', sys.argv[1]])"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    said = subprocess.check_output([sys.executable, "-c", code, tmp_path / "again"], env=environment, text=True)
    assert said.startswith(str(tmp_path / "site"))
    assert (tmp_path / "again/vendor" / wheel.name).read_bytes() == wheel.read_bytes()


@pytest.mark.skipif(not Path("/usr/share/i18n/locales/es_ES").exists(), reason="needs glibc's locale sources")
def test_with_no_utf8_locale_no_shell_and_no_fork_under_accented_paths(root, write, tmp_path):
    home = tmp_path / "entorno de María"
    venv.create(home, symlinks=True)
    (packages,) = home.glob("lib/*/site-packages")
    for entry in Path(yaml.__file__).parents[1].iterdir():
        if entry.suffix != ".pth" and entry.name != "wxokit":
            (packages / entry.name).symlink_to(entry)
    (packages / "wxokit").symlink_to(Path(package.__file__).parent)
    (packages / "no_fork.pth").write_text("import os; vars(os).pop('fork', None)\n")
    environment = {"HOME": str(home), "PATH": str(tmp_path / "nothing"), "PYTHONIOENCODING": "cp1252"}
    # Not the C locale, in which Python uses UTF-8 by itself.
    subprocess.run(["localedef", "-i", "es_ES", "-f", "ISO-8859-1", tmp_path / "es_ES"], check=True)
    environment |= {"LOCPATH": str(tmp_path), "LC_ALL": "es_ES", "PYTHONDONTWRITEBYTECODE": "1"}
    probe = [home / "bin/python", "-c", "print(open(0).encoding, end='')"]
    assert subprocess.check_output(probe, env=environment, input=b"") == b"ISO-8859-1"

    def run(*words, typed=""):
        command = [home / "bin/python", "-m", "wxokit", *(word.encode("latin-1") for word in words)]
        done = subprocess.run(command, env=environment, input=typed.encode(), capture_output=True)
        assert done.returncode == 0, done
        return done.stdout.decode("cp1252")

    run("add", "python", "find")
    run("add", "openapi", "pets")
    run("add", "mcp", "crm", "--description", "Señas", "--command", json.dumps(["python", str(CRM)]))
    write(
        {
            "wxo/tools/python/es_tools.py": TOOL.format(name="saludar"),
            "wxo/agents/es.yaml": "{spec_version: v1, kind: native, name: es, description: Señor., tools: [saludar]}",
            os.fsdecode(
                "evals/señal.yaml".encode("latin-1")
            ): "calls: [{tool: saludar, args: {nombre: Muñoz}, expect: {result: '¡Hola, Muñoz! ✓'}}]",
        }
    )
    assert "Señas" in (root / "wxo/tools/mcp/crm.yaml").read_text(encoding="utf-8")
    assert "ok    scenario evals/señal.yaml" in run("check")
    assert json.loads(run("call", "saludar", "nombre=Muñoz")) == "¡Hola, Muñoz! ✓"
    assert "¡Hola, Peña! \\u2713" in run("chat", "es", typed="saludar nombre=Peña")
    assert "Peña" in run("trace")
