import importlib.util
import json
import os
import pickle
import shutil
import sys
import traceback
from importlib.metadata import version

import pytest

import wxokit as installed_wxokit
from wxokit.adk.client import Worker
from wxokit.build import build
from wxokit.project.config import find_project
from wxokit.project.python_files import find_tool_files


def tool(name="answer", body="return 1", head="", decorator="observable_tool"):
    source = "wxokit" if decorator == "observable_tool" else "ibm_watsonx_orchestrate.agent_builder.tools"
    return f'{head}\nfrom {source} import {decorator}\n@{decorator}\ndef {name}():\n    """Answer."""\n    {body}\n'


@pytest.fixture(scope="module")
def worker():
    with Worker() as worker:
        yield worker


@pytest.fixture
def report(root, write, worker):
    def report(files):
        write(files)
        project = find_project(root)
        return build(project, find_tool_files(project), worker)

    return report


@pytest.fixture
def error(report):
    def error(files):
        (message,) = report(files).errors
        return message

    return error


@pytest.fixture
def load(tmp_path, monkeypatch, events):
    """Load a built file in this process, which has wxokit loaded."""
    monkeypatch.setattr(sys, "meta_path", sys.meta_path.copy())

    def load(built):
        path = built.bundle.write(tmp_path / "out" / built.bundle.stem)
        spec = importlib.util.spec_from_file_location(path.stem, path)
        monkeypatch.setitem(sys.modules, path.stem, module := importlib.util.module_from_spec(spec))
        spec.loader.exec_module(module)
        return module

    return load


EVERY_IMPORT = {
    "pkg/__init__.py": "from .tools.many import answer",
    "pkg/tools/many.py": tool(
        head="""\
from __future__ import annotations
import sibling, lib.deep.leaf
import lib.deep.leaf as leaf
from . import near
from ..common.models import Model
from lib import *
from typing import TYPE_CHECKING
from srcpkg import S
if TYPE_CHECKING:
    import only_for_types
try:
    import not_installed_anywhere
except ImportError:
    pass
if __name__ == "__main__":
    import only_for_scripts
HERE = 'h'""",
        body="from pkg.late import L; "
        "return sibling.back() + lib.deep.leaf.X + leaf.X + near.N + Model(n='1').n + A + L + S",
    ),
    "pkg/tools/sibling.py": "def back():\n    import many\n    return many.HERE",
    "pkg/tools/near.py": "N = '''n\\\n'''[:1] + \"'''\"[:0]",
    "pkg/common/models.py": """\
        from __future__ import annotations
        import dataclasses
        from pydantic import BaseModel
        @dataclasses.dataclass
        class Part:
            n: int
        class Model(BaseModel):
            n: str
            part: Part | None = None
        """,
    "pkg/late.py": "L = 'l'",
    "pkg/unused.py": "raise SystemExit('never imported')",
    "lib/__init__.py": "from .deep.leaf import X as A",
    "lib/deep/leaf.py": b"\xef\xbb\xbfX = '\xc3\xb1'\r\n",
    "src/srcpkg/__init__.py": b"# coding: latin-1\nS = '\xe9'\n",
}


def test_a_built_file_runs_alone_with_every_kind_of_import(write, wxokit, alone, root, tmp_path):
    write(EVERY_IMPORT)
    wxokit("build")
    assert sorted(os.listdir("dist/many")) == ["many.py", "requirements.txt"]
    assert "never imported" not in (root / "dist/many/many.py").read_text(encoding="utf-8")
    (tmp_path / "empty").mkdir()
    shutil.copy("dist/many/many.py", tmp_path / "empty")
    assert (
        alone(tmp_path / "empty", "import many; print(ascii(many.answer().content))").stdout
        == "'h\\xf1\\xf1n1\\xf1l\\xe9'\n"
    )


def test_embedded_modules_are_private_to_their_file(report, load):
    head = "import helper, wxokit"
    one, two = map(
        load,
        report(
            {
                "a/one.py": tool("first", "return helper.NAME", head),
                "a/helper.py": "NAME = 'a'",
                "b/two.py": tool("second", "import helper; return helper.NAME", head),
                "b/helper.py": "NAME = 'b'",
            }
        ).built,
    )
    assert (one.first().content, two.second().content) == ("a", "b")
    assert len({id(one.wxokit), id(two.wxokit), id(installed_wxokit)}) == 3
    assert sys.modules["wxokit"] is installed_wxokit
    assert importlib.util.find_spec("helper") is None


@pytest.mark.parametrize(
    "lookup",
    [
        "importlib.import_module('texts.es')",
        "importlib.import_module(name=f'texts.{code}')",
        "import_module('texts.' + code)",
        "import_module('texts.%s' % code)",
        "import_module('.{}'.format(code), 'texts')",
        "import_module(f'.texts.{code}', __package__)",
        "import_module(f'{__package__}.texts.{code}')",
        "import_module(f'texts.{code}')",
        "import_module(f'words_{code}')",
        "import_module(dict(es='texts.es')[code])",
        "import_module(name := f'texts.{code}')",
        "import_module('texts').load(code)",
        "__import__('texts.es').es",
    ],
)
def test_a_module_that_is_imported_by_name_travels(report, load, lookup):
    head = "import importlib.util\nfrom importlib import import_module\ncode = 'ES'.lower()"
    files = {
        "t/t.py": tool(body=f"return vars({lookup})['HELLO'], bool(importlib.util.find_spec('json'))", head=head),
        "t/texts/__init__.py": "from importlib import import_module\nload = lambda c: import_module(f'{__name__}.{c}')",
        "t/texts/es.py": "HELLO = 'hola'",
        "t/texts/test_es.py": "import pytest",
        "t/words_es.py": "HELLO = 'hola'",
        "t/unrelated.py": "import nowhere",
    }
    (built,) = report(files).built
    assert load(built).answer().content == ("hola", True)
    assert "texts" not in sys.modules


def test_a_computed_import_is_left_alone_where_the_project_has_nothing_to_carry(report, load):
    source = tool(body="return importlib.import_module('JSON'.lower()).dumps(1)", head="import importlib")
    assert load(report({"t.py": source, "u.py": tool("other")}).built[0]).answer().content == "1"


@pytest.mark.parametrize("protocol", [2, 5])
def test_a_pickle_finds_the_classes_of_its_own_built_file(write, wxokit, alone, root, monkeypatch, protocol):
    body = "made = pickle.loads(FILE.read_bytes()); return pickle.loads(pickle.dumps(made)).owner"
    head = "import pathlib, pickle\nFILE = pathlib.Path(__file__).with_name('rate.pkl')"
    module = type(sys)("shop.rates")
    module.Rate = type("Rate", (), {"__module__": "shop.rates"})
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "shop", module)
        patch.setitem(sys.modules, "shop.rates", module)
        pickled = pickle.dumps(module.Rate(), protocol)
    for name in ("one", "two"):
        source = f"class Rate:\n    owner = '{name}'"
        write(
            {f"{name}/{name}.py": tool(name, body, head), f"{name}/rate.pkl": pickled, f"{name}/shop/rates.py": source}
        )
    write({"wxokit.toml": '[tools."one/one.py"]\ndata = ["rate.pkl"]\n[tools."two/two.py"]\ndata = ["rate.pkl"]'})
    wxokit("build")
    code = "import one.one, two.two; print(one.one.one().content, two.two.two().content, one.one.one().content)"
    assert alone(root / "dist", code).stdout == "one two one\n"


def test_a_file_that_the_code_names_and_that_does_not_travel_is_pointed_out(report):
    head = (
        "from pathlib import Path\nHOME = Path(__file__).parents[1]\nFILES = HOME / 'data' / 'rates.csv', HOME / '.env'"
    )
    files = {"t/t.py": tool(head=head), "data/rates.csv": "", "data/other.csv": "", ".env": "", "wxokit.toml": ""}
    (warning,) = report(files).built[0].warnings
    assert warning.startswith("t/t.py names data/rates.csv, which will not be on the platform.")
    assert report({"wxokit.toml": '[tools."t/t.py"]\ndata = ["data/rates.csv"]'}).built[0].warnings == []


def test_the_adks_doubt_about_a_docstring_is_passed_on_only_if_a_description_is_lost(report):
    docstring = '"""Answer.\n\n    Args:\n        city: Where.\n    Returns:\n        The weather.\n    """'
    source = tool(decorator="tool").replace('"""Answer."""', docstring)
    assert report({"t.py": source.replace("answer()", "answer(city: str)")}).built[0].warnings == []
    (warning,) = report({"t.py": source.replace("answer()", "answer(city: str, day: str)")}).built[0].warnings
    assert "no description for `day` of answer." in warning


def test_settings_for_a_file_that_is_not_python_make_no_tool(report):
    done = report({"t.py": tool(), "flow.json": "{}", "wxokit.toml": '[tools."flow.json"]\nconnections = ["crm"]'})
    assert ([built.bundle.stem for built in done.built], done.errors) == (["t"], [])


def test_an_app_that_gives_two_specs_is_imported_once(write, wxokit, root):
    app = """\
        from fastapi import FastAPI
        open("loads.txt", "a").write("x")
        app = FastAPI()
        for name in ("one", "two"):
            app.get(f"/{name}", operation_id=name, description="Count.")(lambda: 1)
        """
    table = '[openapi.{0}]\nsource = "api:app"\nonly = ["{0}"]\nserver = "https://api.example.com"\n'
    write({"api.py": app, "wxokit.toml": table.format("one") + table.format("two")})
    assert wxokit("build").stdout.count("-k openapi") == 2
    assert (root / "loads.txt").read_text() == "x"


def test_tracebacks_keep_the_authors_file_and_line(report, load, root):
    modules = []
    for name, fault in (("one", "1 / 0"), ("two", "2 // 0")):
        files = {f"t/{name}.py": tool(name, "helper.fail()", "import helper"), "t/helper.py": f"def fail():\n  {fault}"}
        modules += map(load, report(files).built)
        shutil.rmtree(root / "t")
    with pytest.raises(ZeroDivisionError) as caught:
        modules[0].one()
    frames = [(frame.filename, frame.lineno, frame.line) for frame in traceback.extract_tb(caught.tb)[-2:]]
    assert frames == [("t/one.py", 6, "helper.fail()"), ("t/helper.py", 2, "1 / 0")]


def test_output_is_the_same_from_any_folder_and_line_ending(write, wxokit, root, tmp_path, monkeypatch):
    write(EVERY_IMPORT)
    wxokit("build")
    other = tmp_path / "elsewhere"
    shutil.copytree(root, other, ignore=shutil.ignore_patterns("dist", ".wxokit"))
    (other / "pkg/tools/many.py").write_bytes((root / "pkg/tools/many.py").read_bytes().replace(b"\n", b"\r\n"))
    monkeypatch.chdir(other)
    wxokit("build")
    built = (other / "dist/many/many.py").read_bytes()
    assert built == (root / "dist/many/many.py").read_bytes()
    assert os.fsencode(tmp_path) not in built


@pytest.mark.parametrize("decorator", ["tool", "observable_tool"])
def test_key_value_entries_reach_the_environment_before_the_module_loads(report, load, connect, decorator):
    source = tool(body="return URL", head="import os\nURL = os.environ.get('BASE_URL')", decorator=decorator)
    (built,) = report({"t.py": source}).built
    connect("ad_demo", BASE_URL="first")
    assert load(built).answer().content == "first"
    connect("other", BASE_URL="second")
    with pytest.raises(Exception, match="'ad_demo' and 'other' give BASE_URL different values"):
        load(built)


def test_a_tool_from_another_tool_file_is_published_once(report, load):
    done = report(
        {
            "a.py": tool(
                "first", "return second().content + third().content", "from b import second\nfrom _c import third"
            ),
            "b.py": tool("second"),
            "_c.py": tool("third"),
        }
    )
    assert [[each.name for each in built.tools] for built in done.built] == [["first", "third"], ["second"]]
    assert load(done.built[0]).first().content == 2


def test_discovery_passes_over_what_is_no_tool(report):
    ignored = ["_template.py", "test_it.py", "tests/a.py", ".hidden/a.py", "env/lib/a.py", "other/a.py"]
    files = dict.fromkeys(ignored, tool()) | {"env/pyvenv.cfg": "", "other/wxokit.toml": "", "broken.py": "tool ("}
    files |= {".gitignore": "build/\n*_old.py\n", "build/lib/a.py": tool(), "real_old.py": tool()}
    files |= {"chain.py": "from langchain.tools import tool\n@tool\ndef f(): ...", "real.py": tool()}
    done = report(files)
    assert ([built.bundle.stem for built in done.built], done.errors) == (["real"], [])


def test_proofs_are_cached_by_content(report):
    files = {"t.py": tool(head="import helper"), "helper.py": "A = 1"}
    assert [report(changes).built[0].cached for changes in (files, files, {"helper.py": "A = 2"})] == [
        False,
        True,
        False,
    ]
    assert "ZeroDivisionError" in report({"helper.py": "1 / 0"}).errors[0]


WRAPPED = """
from wxokit import observable_tool
def logged(fn):
    def wrapper():
        "Wrap."
        return fn()
    return wrapper
@{}
@{}
def answer():
    "Answer."
"""


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            {"t.py": tool(body="import pytest")},
            f"t.py:6: pytest is installed here, but not on the platform. Add pytest=={version('pytest')}",
        ),
        (
            {"t.py": tool(head="__import__('FASTAPI'.lower())")},
            "does not load. fastapi is installed here, but not on the platform",
        ),
        ({"t.py": tool(head="__import__('wxokit.cli'.upper().lower())")}, "does not load. ModuleNotFoundError"),
        (
            {"t.py": tool(head="import nowhere")},
            "t.py:1: nowhere is not in the project, the requirements or Python 3.12",
        ),
        ({"t.py": tool(head="import distutils")}, "t.py:1: distutils is"),
        (
            {"t.py": tool(head="import absent"), "requirements.txt": "absent==1.0"},
            "Run `pip install -r requirements.txt`",
        ),
        ({"t.py": tool(head="from .gone import a")}, "t.py:1: there is no module .gone"),
        ({"t.py": tool(head="from ... import a")}, "t.py:1: this relative import leaves the project"),
        ({"t.py": tool(head="import wxokit.cli")}, "t.py:1: a built tool carries only"),
        ({"t.py": tool(body="import_module(input())"), "h.py": ""}, "t.py:6: this import's name is computed"),
        ({"t.py": tool(head="def f[T = int](): ...")}, "The platform runs Python 3.12"),
        ({"t.py": tool(head="import h"), "h.py": "\n\nx = ("}, "h.py:3: '(' was never closed"),
        ({"t.py": tool(head="# ñ").encode("cp1252")}, "t.py:1: is not UTF-8 text"),
        ({"t.py": tool().encode("utf-16")}, "t.py:1: is not UTF-8 text"),
        (
            {"t.py": tool(head="import os; os.environ['BASE_URL']")},
            "Read settings inside the tool's function.\n  t.py:1",
        ),
        ({"t.py": tool(head="import os; os._exit(3)")}, "ended with exit code 3"),
        ({"t.py": tool(head="raise SystemExit(0)")}, "called sys.exit(0)"),
        ({"t.py": tool().replace("answer()", "answer(args: int)")}, "rename the parameter args"),
        ({"email.py": tool()}, "would load the other `email` module"),
        ({"my-tool.py": tool()}, "the platform refuses this name"),
        ({"t.py": tool(decorator="tool").replace("@tool", "@tool(name='a b')")}, "refuses the name 'a b'"),
        (
            {"t.py": WRAPPED.format("logged", "observable_tool")},
            "t.py:9: `answer` is not a tool once the file has loaded",
        ),
        ({"t.py": WRAPPED.format("observable_tool", "logged")}, "the platform would call `wrapper`"),
        ({"t.py": tool(body="import h"), "h.py": "def f():\n  await x"}, "h.py:2: 'await' outside async function"),
        (
            {"t.py": tool(head="import h"), "h/__init__.py": "import pkgutil\nALL = pkgutil.iter_modules(__path__)"},
            "h/__init__.py:2: iter_modules would find nothing",
        ),
        (
            {"t.py": tool(head="import absent.api"), "absent/api.py": "", "requirements.txt": "absent==1.0"},
            "these requirements are not installed here: absent",
        ),
        (
            {"t.py": tool(head="import google.auth"), "requirements.txt": "google-absent==1.0"},
            "are not installed here: google-absent",
        ),
        ({"a/a.py": tool(), "b/b.py": tool()}, "give each one's folder a wxokit.toml"),
        ({"uvicorn.py": tool()}, "would load the other `uvicorn` module"),
        ({"a.py": tool(), "b.py": tool()}, "b.py: the tool name answer is also used in a.py"),
    ],
)
def test_what_would_fail_on_the_platform_fails_the_build(error, files, message):
    assert message in error(files)


def test_one_files_requirements_do_not_serve_the_next(report):
    dynamic = "__import__('PYTEST'.lower())"
    done = report(
        {"a/one.py": tool("one", head=dynamic), "a/requirements.txt": "pytest", "b/two.py": tool(head=dynamic)}
    )
    assert [built.bundle.stem for built in done.built] == ["one"]
    assert "b/two.py: does not load. pytest is installed here" in done.errors[0]


def test_requirements_are_pinned(report):
    listed = "\ufeff# all\r\nPyTest >= 1  # runner\r\n-r more.txt\r\nwxokit\r\nibm_watsonx_orchestrate>=1\r\n"
    more = "requests[socks]\nabsent==1.0 \\\n  --hash=sha256:00\npywin32; sys_platform == 'win32'\niniconfig==0.1\n"
    (built,) = report(
        {"t/t.py": tool(head="import pluggy"), "requirements.txt": listed.encode(), "more.txt": more}
    ).built
    assert built.bundle.files["requirements.txt"].decode().split() == [
        *["absent==1.0", "iniconfig==0.1", f"pytest=={version('pytest')}", f"requests[socks]=={version('requests')}"]
    ]
    assert built.warnings == [
        f"more.txt:5: iniconfig is pinned to 0.1, but was tried here with {version('iniconfig')}."
    ]


@pytest.mark.parametrize(
    ("listed", "message"),
    [
        ("absent>=1", "requirements.txt:1: absent>=1 has no exact version, and it is not installed"),
        ("pytest<1", "has no exact version"),
        ("pytest==1\npytest==2", "no version satisfies"),
        ("requests==2.20.0", "cannot be installed beside the ADK"),
        ("\npip install requests", "requirements.txt:2: this is not a requirement"),
        ('a==1; python_version ~= "x"', "this is not a requirement"),
        ("-i https://example.com/simple?token=hunter2", "-i cannot go"),
        ("-e .", "-e cannot go to the platform"),
        ("--extra-index-url https://me:hunter2@example.com/simple", "--extra-index-url cannot go"),
        ("a @ https://me:hunter2@example.com/a.whl", "comes from a URL"),
        ("-r requirements.txt", "includes itself"),
        ("-r gone.txt", "gone.txt: cannot be read"),
        ("requests".encode("utf-16"), "is not UTF-8 text"),
    ],
)
def test_requirements_that_cannot_be_pinned(error, listed, message):
    said = error({"t.py": tool(), "requirements.txt": listed})
    assert message in said
    assert "hunter2" not in said


def with_data(*patterns, body="return 1"):
    return {
        "wxokit.toml": f'[tools."tools/t.py"]\ndata = {json.dumps(patterns)}',
        "tools/t.py": tool(body=body, head="from pathlib import Path\nHERE = Path(__file__).parent"),
        "tools/rates.csv": "1",
        "assets/a/b.txt": "2",
        **dict.fromkeys(
            [
                ".env",
                "assets/.env",
                "assets/prod.env.bak",
                "secrets.toml",
                "venv/pyvenv.cfg",
                "assets/.git/config",
                ".git/config",
            ],
            "SECRET",
        ),
        "wxokit.secrets.toml": "# SECRET",
    }


def test_data_travels_in_a_clean_package_root(write, wxokit, alone, root):
    write(
        with_data(
            "rates.csv",
            "assets",
            body="return (HERE / 'rates.csv').read_text() + (HERE / '../assets/a/b.txt').read_text()",
        )
    )
    assert wxokit("build").stdout.endswith(" -r dist/t/requirements.txt -p dist/t\n")
    files = sorted(path.relative_to(root / "dist/t").as_posix() for path in root.glob("dist/t/**/*") if path.is_file())
    assert files == [
        "__init__.py",
        "assets/a/b.txt",
        "requirements.txt",
        "t.py",
        "tools/rates.csv",
        "tools/wxokit-keep",
    ]
    assert alone(root / "dist/t", "import t; print(t.answer().content)").stdout == "12\n"


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege")
def test_no_pattern_or_link_brings_secrets_or_earlier_output(write, wxokit, root):
    write(with_data("**", "."))
    (root / "assets/link.txt").symlink_to(root / ".env")
    builds = []
    for _ in range(2):
        wxokit("build")
        builds.append(
            {path: path.read_bytes() for path in root.glob("dist/**/*") if path.is_file() and path.name != "t.py"}
        )
    assert builds[0] == builds[1]
    assert root / "dist/t/assets/a/b.txt" in builds[0]
    assert not any(b"SECRET" in content for content in builds[0].values())


@pytest.mark.parametrize(
    ("pattern", "message"),
    [(".env", "never travel"), (".git", "never travel"), ("*.xlsx", "matches no file"), ("../outside.txt", "outside")],
)
def test_data_that_cannot_travel(error, root, pattern, message):
    (root.parent / "outside.txt").touch()
    assert message in error(with_data(pattern))


def test_a_build_replaces_only_its_own_output(write, wxokit, root):
    write({"t.py": tool(), "out/t/notes.txt": "mine"})
    assert "holds files that wxokit did not build" in wxokit("build", "--out", "out", code=1).stderr
    assert os.listdir("out/t") == ["notes.txt"]
    wxokit("build")
    write({"dist/t/.env": "stale"})
    wxokit("build")
    assert sorted(os.listdir("dist/t")) == ["requirements.txt", "t.py"]


def test_one_broken_file_does_not_stop_the_others(write, wxokit):
    write({"bad.py": tool("bad", head="import nowhere"), "good.py": tool()})
    result = wxokit("build", code=1)
    assert result.stdout == "orchestrate tools import -k python -f dist/good/good.py -r dist/good/requirements.txt\n"
    assert "Error: bad.py:1: nowhere" in result.stderr


def test_two_files_of_one_name_do_not_replace_each_others_output(write, wxokit):
    write({"a/t.py": tool("one"), "b/t.py": tool("two")})
    wxokit("check")
    wxokit("build", "a")
    assert "dist/t/t.py is built from a/t.py, which has the same file name" in wxokit("build", "b", code=1).stderr


@pytest.mark.parametrize(
    "files",
    [
        {"p/__init__.py": "V = 1", "p/h.py": "", "p/t.py": tool(head="import p.h", body="return p.V")},
        {
            "p/__init__.py": "__all__ = ['a']",
            "p/a.py": "V = 1",
            "t.py": tool(head="from p import *", body="return a.V"),
        },
        {"lib/h.py": "V = 1", "t.py": tool(head="import sys; sys.path.append('lib'); import h", body="return h.V")},
        {"h.py": "def bump():\n import t\n t.N += 1", "t.py": tool(head="import h; N = 0", body="h.bump(); return N")},
        {
            "wxokit.toml": '[tools."t.py"]\ndata = "p/d.txt"',
            "p/__init__.py": "",
            "p/d.txt": "1",
            "t.py": tool(
                head="import importlib.resources as r, p", body="return int((r.files(p) / 'd.txt').read_text())"
            ),
        },
        {
            "shared.py": "from wxokit import observable_tool\ndef ours(fn):\n  return observable_tool(domain='a')(fn)",
            "t.py": 'from shared import ours\n@ours\ndef answer():\n  "Answer."\n  return 1',
        },
        {"requirements.txt": "-e .", "tools/t.py": tool()},
    ],
    ids=["package-init", "star", "sys-path", "circular", "resources", "own-decorator", "backend-requirements"],
)
def test_a_built_file_behaves_as_its_source(report, load, files):
    done = report(files)
    assert done.errors == []
    assert load(done.built[0]).answer().content == 1


def test_a_proof_depends_on_the_variables_that_the_file_reads(report):
    files = {"t.py": tool(head="import os; os.environ['REGION']")}
    os.environ["REGION"] = "eu"
    report(files)
    os.environ["UNREAD"] = "1"
    assert report(files).built[0].cached
    del os.environ["REGION"]
    assert "KeyError" in report(files).errors[0]


def test_an_app_that_two_specs_name_is_imported_once(wxokit, write, root):
    app = """
        from fastapi import FastAPI
        with open("imports.txt", "a") as file:
            file.write("x")
        app = FastAPI()
        for name in "ab":
            app.get(f"/{name}", operation_id=name, description="Answer.")(lambda: 1)
    """
    table = '[openapi.{0}]\nsource = "main:app"\nonly = ["{0}"]\nserver = "http://127.0.0.1"\n'
    write({"main.py": app, "wxokit.toml": table.format("a") + table.format("b")})
    assert len(wxokit("build").stdout.splitlines()) == 2
    assert (root / "imports.txt").read_text() == "x"


def test_a_toolkit_whose_kind_was_pasted_is_not_passed_over(wxokit, write):
    write({"crm.yaml": "spec_version: v1\nkind: mcp\u200b\nname: crm\ndescription: Deals.\ncommand: serve\n"})
    assert "crm.yaml:2: This has the invisible character U+200B" in wxokit("build", code=1).stderr


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("class Node:\n  def copy(self) -> Node: ...", "name 'Node' is not defined. Import it or define it. If it"),
        ("class Node:\n  child: list[Node] = []", "name 'Node' is not defined"),
        ("async def f(*, a: Later): ...\nclass Later: ...", "name 'Later' is not defined"),
        ("if False:\n  from decimal import Decimal\ndef f(**a: Decimal): ...", "name 'Decimal' is not defined"),
        ("try:\n  1 / 0\nexcept Exception:\n  a: Later = 1", "name 'Later' is not defined"),
        ("def f():\n  class A:\n    a: A\nf()", "'A'"),
        ("def f[T](a: T, b: Later): ...", "name 'Later' is not defined"),
        ("def f(a: 'Later' | None): ...", "TypeError"),
    ],
)
def test_an_annotation_that_the_platform_cannot_evaluate_is_refused(error, code, message):
    said = error({"t.py": tool(head="import h"), "h.py": code})
    assert message in said
    assert "\n  h.py:" in said


@pytest.mark.parametrize(
    "code",
    [
        "'Doc.'\nfrom __future__ import annotations\ndef f(a: Later): ...",
        "def f(a: 'Later'):\n  b: Later = 1\n  f.c: Later = 2\nf(1)",
        "def f[T, *Ts](a: list[T], *b: *Ts) -> T: ...\nclass A[T]:\n  a: T\n  def f(self) -> T: ...",
        "import typing\nTs = typing.TypeVarTuple('Ts')\ndef f(*a: *Ts): ...",
        "class A:\n  def f(self) -> 'A': ...\nassert A.__doc__ is None",
        "class A:\n  B = int\n  def list(self, b: B) -> list[int]: ...",
        "type Tree = list[Tree]\na: a = int",
    ],
)
def test_an_annotation_that_the_platform_takes_is_taken(report, code):
    assert report({"t.py": tool(head="import h"), "h.py": code}).errors == []


BOOKING = '''
from datetime import date
from pydantic import BaseModel
from wxokit import observable_tool

class Booking(BaseModel):
    start: date
    rooms: list[int]
    date: str | None = None

    def list(self): ...

@observable_tool
def date(day: date, booking: Booking) -> str:
    """Count the days."""
    return str((booking.start - day).days)
'''


def test_a_name_that_gets_another_meaning_further_down_keeps_its_first(wxokit, write):
    write({"booking.py": BOOKING})
    said = wxokit("call", "date", "day=2027-01-02", 'booking={"start": "2027-01-05", "rooms": ["1"]}').stdout
    assert said.strip('"\n') == "3"


@pytest.mark.parametrize(
    "code",
    [
        "class A(typing.TypedDict):\n  a: T",
        "class A(typing.NamedTuple):\n  a: T",
        "@dataclasses.dataclass\nclass A:\n  'Doc.'\n  if True:\n    a: T\n  locals = 1\nassert A(1).__doc__ == 'Doc.'",
        "class B:\n  __a: T\nclass A:\n  a: B.__annotations__['_B__a']",
        "def f(a: T): ...\n@functools.wraps(f)\ndef A(*more): ...",
        "class B:\n  @staticmethod\n  async def f(*a: T): ...\nA = B.f",
        "def A[U](a: T): ...",
    ],
)
def test_an_annotation_holds_what_it_meant_where_it_stands(report, code):
    check = "assert typing.get_type_hints(A) == {'a': int}"
    module = f"import dataclasses, functools, typing\nT = int\n{code}\nT = None\n{check}"
    assert report({"t.py": tool(head="import h"), "h.py": module}).errors == []
