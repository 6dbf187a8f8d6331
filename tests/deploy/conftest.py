import json
import os
import subprocess
import sys

import pytest
from click.testing import CliRunner
from fake_tenant import FakeTenant, Server

from wxokit.adk import transport
from wxokit.cli import main
from wxokit.deploy import steps

# One process for all the commands, since each would spend over a second on IBM's imports.
ORCHESTRATE = """
import json, sys
from ibm_watsonx_orchestrate.cli.main import app
for words in json.loads(sys.argv[1]):
    sys.argv = ["orchestrate", *words]
    assert not app(words, standalone_mode=False), words
"""


def pytest_addoption(parser):
    parser.addoption("--full-sweep", action="store_true", help="fail each request of every deploy in every way")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("tenant")) as server:
        yield server


@pytest.fixture(autouse=True)
def tenant(server, _own_environment, monkeypatch):
    """A new tenant, and the only one that a deploy can find."""
    server.tenant = FakeTenant()
    os.environ.update(server.variables)
    monkeypatch.setattr(transport, "PAUSES", (0, 0, 0))
    monkeypatch.setattr(steps, "POLL", 0)
    return server.tenant


class Workplace:
    """A project in the working directory."""

    def __init__(self, root, tenant):
        self.root, self.tenant = root, tenant

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text, encoding="utf-8")

    def edit(self, name, old, new):
        text = (self.root / name).read_text(encoding="utf-8")
        assert old in text
        self.write({name: text.replace(old, new)})

    def wxokit(self, *words, code=0, **options):
        done = CliRunner().invoke(main, words, catch_exceptions=False, **options)
        assert done.exit_code == code, done.output
        return done

    def deploy(self, *words, code=0):
        return self.wxokit("deploy", "--yes", *words, code=code)

    def refused(self, flag):
        """The steps of a plan that cannot be applied without this flag."""
        before = self.tenant.snapshot()
        done = self.deploy("--format", "json", code=1)
        assert (f"Pass {flag} " in done.stderr, self.tenant.snapshot()) == (True, before), done.stderr
        return [step for step in json.loads(done.stdout)["steps"] if flag in step["needs"]]

    def plan(self, *words, code=3):
        """The steps that would write, by their titles."""
        steps = json.loads(self.wxokit("deploy", "--plan", "--format", "json", *words, code=code).stdout)["steps"]
        return {f"{step['kind']} {step['name']}": step for step in steps if step["action"] not in ("unchanged", "skip")}


@pytest.fixture(scope="session")
def _root(tmp_path_factory):
    return tmp_path_factory.mktemp("work").resolve() / "my projéct"


@pytest.fixture
def project(_root, tenant, tmp_path, monkeypatch):
    """Every test has the same path, and the proofs of the one before, so that the same tool is not proved again."""
    _root.mkdir()
    if (proofs := _root.with_name("proofs")).exists():
        (_root / ".wxokit").mkdir()
        proofs.rename(_root / ".wxokit/proofs")
    with monkeypatch.context() as patch:
        patch.chdir(_root)
        yield Workplace(_root, tenant)
    if (_root / ".wxokit/proofs").exists():
        (_root / ".wxokit/proofs").rename(proofs)
    _root.rename(tmp_path / "used")


@pytest.fixture
def orchestrate(server):
    """Run IBM's CLI against the tenant."""

    def run(*commands):
        environment = {name: value for name, value in os.environ.items() if not name.startswith(("WXO", "PYTEST"))}
        command = [sys.executable, "-c", ORCHESTRATE, json.dumps([*server.activation, *commands])]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stdout + done.stderr

    return run
