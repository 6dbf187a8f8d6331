"""The rules on Python code, each on the forms that people write and on their harmless neighbours."""

import textwrap

import pytest

HEAD = """import os, httpx, requests
import requests as rq
from urllib.parse import quote, urljoin
from urllib.request import urlopen
from ibm_watsonx_orchestrate.agent_builder.tools import tool, ToolPermission
from ibm_watsonx_orchestrate.run import connections
from wxokit import service, setting
BASE = setting("BASE_URL")
"""


def tool(body, signature="user: str, count: int = 1", decorator="@tool", name="check_user"):
    code = textwrap.indent(textwrap.dedent(body).strip(), "    ")
    beside = (
        {"tools/requirements.txt": "azure-identity==1.0\n", "docs/openai/example.py": ""}
        if "azure" in body or "openai" in body
        else {}
    )
    return beside | {
        "tools/users.py": f'{HEAD}{decorator}\ndef {name}({signature}):\n    """Tell who this is."""\n{code}\n'
    }


CASES = {
    "no-timeout": (
        [
            "requests.get(BASE)",
            "rq.request('GET', BASE)",
            "requests.post(BASE, timeout=None)",
            "httpx.get(BASE, timeout=None)",
            "urlopen(BASE)",
            "s = requests.Session()\ns.get(BASE)",
            "with requests.Session() as s:\n    s.put(BASE)",
            "from requests import get\nget(BASE)",
            "requests.get((BASE  " + "#" * 80 + "\n) )",
        ],
        [
            "requests.get(BASE, timeout=5)",
            "requests.get(BASE, **options)",
            "httpx.get(BASE)",
            "urlopen(BASE, None, 5)",
            "service('a').get('/users')",
            "os.environ.get('A')",
            "requests_seen = {}\nrequests_seen.get(user)",
        ],
    ),
    "argument-in-url": (
        [
            "requests.get(f'{BASE}/users/{user}')",
            "url = BASE + '/users/' + user\nrequests.get(url)",
            "requests.get('%s/users/%s' % (BASE, user))",
            "requests.get('{}/users/{name}'.format(BASE, name=user))",
            "requests.get(f'{BASE}/users/{quote(user)}')",
            "requests.get(urljoin(BASE, user))",
            "clean = user.strip()\nhttpx.delete(url=f'{BASE}/users/{clean}')",
            "requests.get(f'{BASE}/users?name={user}')",
            "service('a').get(f'/users/{user}')",
            "client.get(f'/users/{user}')",
            "url = BASE\nurl += f'/users/{user}'\nrequests.get(url)",
            "if count:\n    url = f'{BASE}/all'\nelse:\n    url = f'{BASE}/users/{user}'\nrequests.get(url)",
            "requests.get('/'.join([BASE, 'users', user]))",
            "_api_request('GET', f'/users/{user}')",
        ],
        [
            "requests.get(f'{BASE}/users/{quote(user, safe=\"\")}')",
            "user = quote(user, safe='')\nrequests.get(f'{BASE}/users/{user}')",
            "requests.get(f'{BASE}/users?name={quote(user)}')",
            "requests.get(f'{BASE}/users', params={'name': user})",
            "requests.get(f'{BASE}/pages/{count}')",
            "requests.get(f'{BASE}/users/{IDS[user]}')",
            "service('a').get('/users/{user}', path={'user': user})",
            "return f'{BASE}/users/{user}'",
            "cache.get(f'users/{user}')",
        ],
    ),
    "hard-coded-url": (
        [
            "requests.get('https://api.example.com/users')",
            "host = 'https://api.example.com'\nrequests.get(f'{host}/users')",
            "base_url = os.getenv('BASE_URL', 'http://localhost:8000')",
            "httpx.Client(base_url='https://api.example.com')",
            "me.base = 'https://api.example.com'\nme.session.get(f'{me.base}/users')",
        ],
        ["return {'help': 'https://docs.example.com'}", "requests.get(f'https://{setting(\"HOST\")}/users')"],
    ),
    "tls-unverified": (
        [
            "requests.get(BASE, verify=False)",
            "httpx.Client(verify=False)",
            "session.verify = False",
            "import aiohttp\naiohttp.TCPConnector(ssl=False)",
            "check = False\nrequests.get(BASE, verify=check)",
        ],
        ["requests.get(BASE, verify='ca.pem')", "import jwt\njwt.decode(user, verify=False)"],
    ),
    "disk-write": (
        [
            "open('a.txt', 'w')",
            "open(user, mode='ab')",
            "path.open('w')",
            "path.write_text(user)",
            "os.makedirs('out')",
            "frame.to_csv(Path('out.csv'))",
            "import logging\nlogging.basicConfig(filename='a.log')",
            "frame.to_csv('out.csv')",
            "import tempfile\ntempfile.mkstemp()",
        ],
        [
            "open('a.txt')",
            "open('w', 'rb')",
            "frame.to_csv()",
            "book.save(buffer)",
            "if __name__ == '__main__':\n    open('a', 'w')",
        ],
    ),
    "hard-coded-secret": (
        [
            "password = 'S3cr3t!pass'",
            "API_KEY = 'q7ZxTbd4LmN0pQr5sTuVwXyZ12aBcDeF'",
            "IAMAuthenticator('q7ZxAbd4LmN0pQr5sTuVwXyZ12aBcDeF')",
            "requests.get(BASE + '?appid=9f8e7d6c5b4a39281706f5e4d3c2b1a0')",
            "contraseña = 'Verano2027!'",
            "headers = {'Authorization': 'Bearer 9f8e7d6c5b4a39281706f5e4'}",
            "connect(api_key='a1b2c3d4e5f6a7b8c9d0')",
            "key = os.getenv('API_KEY', 'sk-' 'a1b2c3d4e5f6a7b8c9d0e1f2')",
            "requests.get(BASE, auth=('admin', 'Pa55w0rd-2027'))",
            "dsn = 'postgresql://app:Zq81xT0p@db.example.com/app'",
        ],
        [
            "password = setting('PASSWORD')",
            "api_key = 'YOUR_API_KEY_HERE'",
            "token = '<token>'",
            "row = {'clave_catastral': '09A1B2C3D4E5F6'}",
            "SECRET_CRN = 'crn:v1:bluemix:public:secrets-manager:a1b2'",
            "CREDENTIALS_JSON = 'service-account-4f2a9c1b.json'",
            "PASSWORD_ALPHABET = 'abcdefgh23456789'",
            "TOKEN_HEADER = 'X-Auth-Token'",
            "token_url = 'https://iam.example.com/token'",
            "body = {'grant_type': 'client_credentials', 'token_type': 'Bearer'}",
            "headers = {'Authorization': f'Bearer {user}'}",
            "password_prompt = 'Type your password'",
        ],
    ),
    "environment-variable": (
        ["os.environ['A']", "os.getenv('A')"],
        ["os.environ['A'] = user", "pass  # os.getenv('A')"],
    ),
    "missing-requirement": (["from azure.storage.blob import A", "import openai"], ["import azure.identity"]),
    "undeclared-connection": (["connections.key_value('crm')", "service('crm')"], ["connections.key_value(user)"]),
}


@pytest.mark.parametrize(("rule", "body"), [(rule, body) for rule, (bad, _) in CASES.items() for body in bad])
def test_a_fault(lint, rule, body):
    assert lint.rules(tool(body), "--select", rule) == [rule]


@pytest.mark.parametrize(("rule", "body"), [(rule, body) for rule, (_, good) in CASES.items() for body in good])
def test_a_harmless_neighbour(lint, rule, body):
    assert lint(tool(body), "--select", rule) == []


@pytest.mark.parametrize(
    ("name", "decorator", "body", "severity"),
    [
        ("reset_password", "@tool", "requests.post(BASE)", "warning"),
        ("tidy", "@tool(permission=ToolPermission.READ_ONLY)", "requests.delete(BASE)", "warning"),
        ("tidy", "@tool", "cursor.execute('DELETE FROM users')", "warning"),
        ("delete_user", "@tool", "client.users.delete(user)", "warning"),
        ("summary", "@tool", "requests.post(BASE)", "hint"),
        ("search_users", "@tool", "requests.post(BASE)", None),
        ("reset_password", "@tool(permission=ToolPermission.WRITE_ONLY)", "requests.post(BASE)", None),
        ("reset_password", "@observable_tool", "requests.post(BASE)", None),
    ],
)
def test_a_tool_that_writes(lint, name, decorator, body, severity):
    found = lint(tool(body, decorator=decorator, name=name), "--select", "read-only-mutation")
    assert [each["severity"] for each in found] == [severity] * bool(severity)


@pytest.mark.parametrize(
    "docstring",
    [
        "Args:\n        user (str): Who.",
        "Args:\n        user:\n            Who.",
        ":param user: Who.",
        ":param str user: Who.",
        "Parameters\n    ----------\n    user : str\n        Who.",
    ],
)
def test_each_style_describes_a_parameter(lint, docstring):
    code = f'{HEAD}@tool\ndef check(user: str, other: str):\n    """Tell who it is.\n\n    {docstring}\n    """\n'
    [found] = lint({"t.py": code}, "--select", "undescribed-parameter")
    assert "`other`" in found["message"]


@pytest.mark.parametrize("listing", ["- user: Who.", "    user:\n        other: What."])
def test_a_listing_that_describes_nothing(lint, listing):
    code = f'{HEAD}@tool\ndef check(user: str):\n    """Tell who it is.\n\n    Args:\n    {listing}\n    """\n'
    assert lint.rules({"t.py": code}) == ["undescribed-parameter"]


def test_a_model_that_holds_itself(lint):
    model = "from pydantic import BaseModel\nclass Part(BaseModel):\n    parts: list['Part']\n"
    assert lint.rules({"t.py": model + tool("pass", "part: Part")["tools/users.py"]}) == ["dropped-schema"]


def test_a_python_toolkit_has_its_modules_and_its_environment(lint):
    files = tool("from . import more\nos.getenv('A')", "") | {"tools/more.py": ""}
    assert lint.rules(files) == ["local-import", "environment-variable"]
    assert lint({"k.yaml": "spec_version: v1\nkind: python\nname: a\ndescription: b\npackage_root: tools\n"}) == []


def test_helpers_are_checked_once_and_other_code_is_not(lint):
    fault = "import requests, openpyxl\nrequests.get(URL)\n"
    files = {"tools/_client.py": "from . import deep\n", "tools/deep.py": fault, "tools/script.py": fault}
    files |= {f"tools/{name}.py": f'{HEAD}import _client\n@tool\ndef {name}():\n    "Tell who."\n' for name in "ab"}
    assert [(each["path"], each["rule"]) for each in lint(files, "--ignore", "local-import")] == [
        ("tools/deep.py", "missing-requirement"),
        ("tools/deep.py", "no-timeout"),
    ]


@pytest.mark.parametrize(
    ("module", "line"),
    [
        ("bs4", "beautifulsoup4==4.12.3"),
        ("docx", "python-docx==1.1.2"),
        ("google.auth", "google-auth==2.30.0"),
        ("psycopg2", "psycopg2-binary==2.9.9 ; sys_platform == 'linux'"),
        ("ibm_db", "IBM_DB==3.2.3  # the driver"),
        ("openpyxl", "-r ../shared.txt"),
        ("yaml", ""),
        ("zoneinfo", ""),
    ],
)
def test_a_requirement_covers_its_module(lint, module, line):
    files = {"wxokit.toml": "", "tools/requirements.txt": line, "shared.txt": "openpyxl==3.1.5"}
    assert lint(tool(f"import {module}", "") | files) == []


def test_a_backends_requirements_are_not_a_tools(lint):
    assert lint(tool("return 1", "") | {"requirements.txt": "fastapi\n"}) == []
    assert lint.rules(tool("import fastapi", "")) == ["unpinned-requirement"]


def test_columns_count_characters(lint):
    [found] = lint(tool("año = '🙂'; requests.get(BASE)", ""), "--select", "no-timeout")
    assert (found["column"], found["end_column"]) == (16, 28)


def test_nothing_is_run(lint, root):
    assert "disk-write" in lint.rules({"t.py": tool("return 1", "")["tools/users.py"] + "open('ran', 'w')\n"})
    assert not (root / "ran").exists()


@pytest.mark.shared
def test_the_guides_own_files(lint, shared):
    guide = (shared / "guide.es.txt").read_text(encoding="utf-8")
    code = guide[guide.index("# === inline compat") : guide.index("\nImport\n")]
    connection = guide[guide.index("spec_version: v1") : guide.index("\nSetup\n")]
    lint.run("new", ".")
    files = {"wxo/tools/python/ad_tools.py": code, "wxo/tools/mcp/hubspot.yaml": connection}
    assert set(lint.rules(files)) == {"argument-in-url", "undescribed-parameter", "mcp-connection"}
    assert "mcp-connection" not in lint.rules({}, "--fix")
    assert lint.read("wxo/tools/mcp/hubspot.yaml") == (
        "spec_version: v1\nkind: connection\napp_id: hubspot_mcp\nenvironments:\n"
        "  draft:\n    kind: bearer\n    type: team\n  live:\n    kind: bearer\n    type: team\n"
    )
