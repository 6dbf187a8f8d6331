import json
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import threading
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

import jsonschema_rs
import psycopg
import pytest
import uvicorn
from hypothesis import HealthCheck, settings

from wxokit.store import flush

SHARED = Path(__file__).parents[2] / "shared"
EVENT_SCHEMA = jsonschema_rs.validator_for(json.loads((files("wxokit") / "event.schema.json").read_text()))

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--require-programs", action="store_true", help="fail, not skip, without PostgreSQL or Chromium")


def pytest_runtest_setup(item):
    if item.get_closest_marker("shared") and not SHARED.is_dir():
        pytest.skip("needs ../shared")


@pytest.fixture
def shared():
    return SHARED


@pytest.fixture(autouse=True)
def _own_environment(tmp_path_factory):
    """No test sees the developer's connections or settings, and none leaves its own behind."""
    before = dict(os.environ)
    for name in before:
        if name.upper().startswith(("WXO", "BASE_URL")) or name.upper().endswith("_PROXY"):
            del os.environ[name]
    os.environ["HOME"] = os.environ["USERPROFILE"] = str(tmp_path_factory.mktemp("home"))
    yield
    flush()
    os.environ.clear()
    os.environ.update(before)


class Events:
    """Call it for the events written so far. Each is checked against the published schema."""

    def __init__(self, path):
        self.path = path

    def text(self):
        return self.path.read_text(encoding="utf-8") if self.path.exists() else ""

    def __call__(self):
        found = [json.loads(line) for line in self.text().split("\n") if line]
        for event in found:
            EVENT_SCHEMA.validate(event)
        return found

    def clear(self):
        self.path.write_bytes(b"")


@pytest.fixture
def events(tmp_path, _own_environment):
    os.environ["WXOKIT_TRACE"] = str(tmp_path / "events.jsonl")
    return Events(tmp_path / "events.jsonl")


@pytest.fixture
def event_schema():
    return EVENT_SCHEMA


@pytest.fixture
def connect(_own_environment):
    """Supply a connection as the platform does."""

    def connect(app_id, scheme="key_value_creds", **entries):
        os.environ[f"WXO_SECURITY_SCHEMA_{app_id}"] = scheme
        os.environ.update({f"WXO_CONNECTION_{app_id}_{key}": value for key, value in entries.items()})

    return connect


@pytest.fixture(scope="session")
def serve():
    """Run an app on a real uvicorn, on loopback."""

    @contextmanager
    def serve(app):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            server = uvicorn.Server(uvicorn.Config(app, log_level="critical", ws="none", log_config=None))
            thread = threading.Thread(target=server.run, args=([listener],))
            thread.start()
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                server.should_exit = True
                thread.join()

    return serve


@pytest.fixture(scope="session")
def imported():
    """The tools that IBM's importer makes of a spec, which must be valid OpenAPI 3.0."""
    import asyncio

    from ibm_watsonx_orchestrate.agent_builder.tools.openapi_tool import create_openapi_json_tools_from_content
    from openapi_spec_validator import OpenAPIV30SpecValidator

    def imported(spec):
        spec = json.loads(json.dumps(spec, allow_nan=False))
        OpenAPIV30SpecValidator(spec).validate()
        made = [tool.__tool_spec__ for tool in asyncio.run(create_openapi_json_tools_from_content(spec))]
        assert len({tool.name for tool in made}) == len(made)
        return {
            tool.name: tool.model_dump(mode="json", exclude_unset=True, exclude_none=True, by_alias=True)
            for tool in made
        }

    return imported


@pytest.fixture(scope="session")
def program(pytestconfig):
    """The path of the first of these programs that is installed. With none, the test is skipped, or fails in CI."""

    def program(*names):
        found = next(filter(None, map(shutil.which, names)), None)
        if found is None:
            (pytest.fail if pytestconfig.getoption("--require-programs") else pytest.skip)(f"needs {names[0]}")
        return Path(found)

    return program


@pytest.fixture(scope="session")
def postgres(program):
    """The URL, less a database's name, of a PostgreSQL server that this process starts for itself on loopback."""
    # Debian keeps the server's programs off the PATH.
    programs = program("initdb", *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))).resolve().parent
    # It refuses to run as root.
    user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
    password = secrets.token_hex(12)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="wxokit-postgres-") as folder:

        def run(name, *arguments):
            command = [programs / name, "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        if user:
            shutil.chown(folder, user)
        Path(folder, "password").write_text(password)
        run("initdb", "--no-sync", "--no-locale", "-E", "UTF8", "-U", "tests", "-A", "password", "--pwfile=password")
        with Path(folder, "data/postgresql.conf").open("a") as file:
            file.write(f"port={port}\nlisten_addresses='127.0.0.1'\nunix_socket_directories=''\nfsync=off\n")
        run("pg_ctl", "start", "--wait", "--log=log")
        try:
            yield f"postgresql://tests:{password}@127.0.0.1:{port}"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


@pytest.fixture
def postgres_url(postgres):
    """A new and empty database."""
    name = f"test_{secrets.token_hex(6)}"
    with psycopg.connect(f"{postgres}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        yield f"{postgres}/{name}"
        flush()
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """A new and empty database of each kind, named as a user would name it."""
    return (
        f"sqlite:///{tmp_path / 'wxokit.db'}" if request.param == "sqlite" else request.getfixturevalue("postgres_url")
    )


@pytest.fixture(scope="session")
def make_event():
    """An event that holds to the schema, with new ids unless they are given."""

    def make_event(**fields):
        tool, status = fields.get("tool", "lookup"), fields.get("status", "completed")
        event = {
            "v": 1,
            "id": secrets.token_hex(16),
            "ts": "2027-01-02T09:00:00.000000Z",
            "event": f"tool.{tool}.{status}",
            "trace_id": secrets.token_hex(16),
            "span_id": secrets.token_hex(8),
            "parent_id": None,
            "case_id": None,
            "tool": tool,
            "domain": None,
            "kind": "python",
            "status": status,
            "duration_ms": None if status in ("started", None) else 5.0,
            "input": {},
            "repairs": [],
            "output": None,
            "error": {"type": "ToolError", "message": "No."} if status in ("failed", "refused") else None,
        } | fields
        EVENT_SCHEMA.validate(event)
        return event

    return make_event
