import json

import pytest
from harness import Far, Gateway, stdio_command


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def far(tmp_path_factory):
    with Far(tmp_path_factory.mktemp("far")) as far:
        yield far


@pytest.fixture(scope="session")
def gateway(tmp_path_factory, far):
    """One gateway in front of the same server, reached in every way."""
    folder = tmp_path_factory.mktemp("gateway")
    (folder / "wxokit.secrets.toml").write_text('[team.local]\ntoken = "user-team"\n[env.local]\nREGION = "south"')
    settings = f"""
        [gateway.http]
        url = "{far.url}/mcp"
        max_result_bytes = 10_000
        [gateway.old]
        url = "{far.url}/old/mcp"
        [gateway.sse]
        url = "{far.url}/sse"
        transport = "sse"
        [gateway.stdio]
        command = {stdio_command(far.log)}
        connection = "env"
        env = {{ CRM_SECRET = "${{FAR_SECRET}}" }}

        [gateway.curated]
        url = "{far.url}/mcp"
        only = ["order", "p*t", "hang", "whoam"]
        rename = {{ order = "place_order" }}
        describe = {{ order = "Order boxes.", "order.quantity" = "How many boxes." }}
        redact = ["tags"]
        [gateway.impatient]
        url = "{far.url}/old/mcp"
        timeout = 2

        [gateway.team]
        url = "{far.url}/locked/mcp"
        connection = "team"
        [gateway.keyed]
        url = "{far.url}/locked/mcp"
        headers = {{ X-API-Key = "${{FAR_KEY}}" }}
        max_result_bytes = 10_000
        [gateway.own]
        url = "{far.url}/locked/mcp"
        forward = true
        [gateway.own_old]
        url = "{far.url}/locked/old/mcp"
        forward = true
        [gateway.own_key]
        url = "{far.url}/locked/mcp"
        forward = "X-API-Key"
        [gateway.own_name]
        url = "{far.url}/locked/mcp"
        forward = "X-User"
        [gateway.unchecked]
        url = "{far.url}/mcp"
        forward = true

        [gateway.sour]
        url = "{far.url}/sour/old/mcp"
        [gateway.moved]
        url = "{far.url}/mcp/"
        [gateway.lost]
        url = "{far.url}/nowhere"
        [gateway.broken]
        command = {json.dumps(["python", "-c", "raise SystemExit(3)"])}
    """
    with Gateway(folder, settings, FAR_SECRET="far-secret-value", FAR_KEY="user-keyed") as gateway:
        yield gateway
