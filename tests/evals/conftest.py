import itertools
import json
import textwrap
from contextlib import closing

import pytest
from click.testing import CliRunner
from fastapi import FastAPI, Request, Response

from wxokit.cli import main
from wxokit.evals.bench import Bench
from wxokit.evals.runner import run_scenario
from wxokit.project.config import find_project
from wxokit.sandbox.endpoint import Endpoint

HEAD = "spec_version: v1\nkind: native\n"
PLAIN_TOOLS = '''
from ibm_watsonx_orchestrate.agent_builder.tools import ToolPermission, tool
from ibm_watsonx_orchestrate.run.context import AgentRun

@tool
def purge(everything: bool = False):
    """IBM's default calls this read-only."""
    return {"purged": "all" if everything else "old"}

@tool(permission=ToolPermission.READ_ONLY, display_name="Count Rows")
def count(rows: int = 1):
    """This one says that it is."""
    return rows + 1

@tool
def remember(note: str, run: AgentRun):
    """Keep a note in the context."""
    before, run.request_context["note"] = run.request_context.get("note"), note
    return {"before": before}
'''
OWN_TOOLS = '''
import asyncio, os, pathlib, socket, sqlite3, subprocess, sys, tempfile
import httpx, requests
from wxokit import observable_tool, service, setting

@observable_tool(connections=["stock"], permission="read_only")
def get_stock(item: str, client: str = "service"):
    """Its connection has no mock."""
    if client == "service":
        return service("stock").get("/items/{item}", path={"item": item})
    url = f"{setting('BASE_URL')}/items/{item}"
    return httpx.get(url).json() if client == "httpx" else requests.get(url).json()

@observable_tool(redact=["pin"])
def issue_card(holder: str, limits: dict[str, int] | None = None, note: str = ""):
    """Its secret has a name that only it knows to hide."""
    return {"holder": holder, "pin": "pin-" + os.urandom(4).hex()}

@observable_tool
def attempt(how: str, target: str = ""):
    """Do what the platform, or a scenario, does not allow."""
    host, _, port = target.rpartition(":")
    {
        "open": lambda: open(target, "w"),
        "append": lambda: os.open(target, os.O_RDWR),
        "mkdir": lambda: os.mkdir(target + ".d"),
        "remove": lambda: pathlib.Path(target).unlink(),
        "sqlite": lambda: sqlite3.connect(target + ".db"),
        "temporary": tempfile.NamedTemporaryFile,
        "harmless": lambda: (open(target).read(), open(os.devnull, "w"), sqlite3.connect(":memory:")),
        "requests": lambda: requests.get(f"http://{target}", timeout=9),
        "httpx": lambda: httpx.get(f"http://{target}"),
        "socket": lambda: socket.socket().connect((host, int(port))),
        "asyncio": lambda: asyncio.run(asyncio.open_connection(host, int(port))),
        "program": lambda: subprocess.run([sys.executable, "-c", ""]),
    }[how]()
'''
CHAIN = ("get_company", "search_credits", "build_profile", "package_zip", "upload")
FILES = {
    "wxo/tools/python/plain_tools.py": PLAIN_TOOLS,
    "wxo/tools/python/own_tools.py": OWN_TOOLS,
    "wxo/tools/python/chain_tools.py": "from ibm_watsonx_orchestrate.agent_builder.tools import tool\n"
    + "".join(f'@tool\ndef {name}(key: str = ""):\n    "One link."\n    return key\n' for name in CHAIN),
    "wxo/agents/chain.yaml": f"{HEAD}name: chain\ndescription: One tool a step.\ntools: [{', '.join(CHAIN)}]",
    "wxo/agents/clerk.yaml": f"""{HEAD}name: clerk
description: Keeps the records.
instructions: You work for {{team}}. Keep {{braces}}.
context_variables: [team]
guidelines: [{{condition: the user asks how many, action: Count them., tool: count}}]
tools: [purge, remember, issue_card, get_stock, monthly_flow]
knowledge_base: [handbook]
collaborators: [helpdesk, outsider]
""",
    "wxo/agents/outsider.yaml": "spec_version: v1\nkind: external\nname: outsider\ndescription: Far.\napi_url: x",
}


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text), encoding="utf-8")


@pytest.fixture
def wxokit():
    def run(*arguments, code=0, typed=None):
        result = CliRunner().invoke(main, list(map(str, arguments)), input=typed, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run


@pytest.fixture(scope="session")
def shared_bench(tmp_path_factory):
    """The example project with more tools and agents, and one run of its mocks for every test."""
    root = tmp_path_factory.mktemp("my projéct").resolve()
    CliRunner().invoke(main, ["new", str(root)], catch_exceptions=False)
    write_files(root, FILES)
    with Bench(find_project(root)) as bench:
        yield bench


@pytest.fixture
def bench(shared_bench, monkeypatch):
    monkeypatch.chdir(shared_bench.project.root)
    return shared_bench


@pytest.fixture
def run(bench):
    """Run a scenario, given as YAML or as the data of one of IBM's test cases."""

    def run(scenario, model=None):
        path = bench.project.root / "evals" / ("it.yaml" if isinstance(scenario, str) else "it.json")
        write_files(path.parent, {path.name: scenario if isinstance(scenario, str) else json.dumps(scenario)})
        return run_scenario(path, bench, model)

    return run


@pytest.fixture
def small(tmp_path, monkeypatch):
    """Write into a project that has no mock to wait for, and which is the working directory."""
    root = tmp_path / "small projéct"
    names = ("wxo/tools/python/plain_tools.py", "wxo/tools/python/own_tools.py", "wxo/agents/clerk.yaml")
    write_files(root, {"wxokit.toml": ""} | {name: FILES[name] for name in names})
    monkeypatch.chdir(root)
    return lambda files: write_files(root, files)


class Remote:
    """A chat completions endpoint. A reply is a text, a `(name, arguments)`, a list of those or a response."""

    def __init__(self):
        self.replies, self.requests, self.headers = [], [], []
        self.app, ids = FastAPI(), itertools.count()

        @self.app.post("/v1/chat/completions")
        async def complete(request: Request):
            self.requests.append(await request.json())
            self.headers.append(dict(request.headers))
            reply = self.replies.pop(0) if self.replies else "Done."
            if isinstance(reply, Response):
                return reply
            reply = reply(self.requests[-1]["messages"]) if callable(reply) else reply
            message = {"role": "assistant", "content": reply if isinstance(reply, str) else None}
            for name, arguments in [] if isinstance(reply, str) else reply if isinstance(reply, list) else [reply]:
                function = {
                    "name": name,
                    "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments),
                }
                message.setdefault("tool_calls", []).append(
                    {"id": f"c{next(ids)}", "type": "function", "function": function}
                )
            return {"id": "1", "object": "chat.completion", "choices": [{"index": 0, "message": message}]}


@pytest.fixture(scope="session")
def shared_remote(serve):
    remote = Remote()
    with serve(remote.app) as url:
        remote.url = f"{url}/v1"
        yield remote


@pytest.fixture
def remote(shared_remote):
    shared_remote.replies, shared_remote.requests, shared_remote.headers = [], [], []
    return shared_remote


@pytest.fixture
def model(remote):
    """The real client, before an endpoint that will give these replies."""
    with closing(Endpoint(remote.url, "tiny")) as endpoint:

        def model(*replies):
            remote.replies = list(replies)
            return endpoint

        yield model
