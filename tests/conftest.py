import json
import os
import socket
import threading
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

import jsonschema_rs
import pytest
import uvicorn
from hypothesis import HealthCheck, settings

SHARED = Path(__file__).parents[2] / "shared"
EVENT_SCHEMA = jsonschema_rs.validator_for(json.loads((files("wxokit") / "event.schema.json").read_text()))

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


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
