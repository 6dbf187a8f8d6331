"""What the gateway adds to a call, and what it lets through."""

import json
import uuid

import anyio
import httpx2
import pytest
from harness import TOKEN, answer, eventually, said
from mcp import MCPError

pytestmark = pytest.mark.anyio

UPSTREAMS = ["http", "old", "sse", "stdio"]
CALLERS = ["auto", "legacy", "sse"]
WAYS = [*((name, "auto") for name in UPSTREAMS), ("http", "legacy"), ("old", "legacy"), ("stdio", "sse")]


@pytest.mark.parametrize(("name", "mode"), WAYS)
async def test_arguments_are_repaired_and_the_call_is_traced(gateway, far, name, mode):
    result = await gateway.call(name, "order", {"quantity": "5", "gift": "false", "tags": '["a"]'}, mode=mode)
    repaired = {"quantity": 5, "gift": False, "tags": ["a"]}
    assert (result.is_error, result.structured_content, json.loads(said(result))) == (False, repaired, repaired)
    started, completed = gateway.last_call()
    assert (started["event"], completed["event"]) == ("tool.order.started", "tool.order.completed")
    assert (completed["kind"], completed["domain"], completed["input"], completed["output"]) == (
        "mcp",
        name,
        repaired,
        repaired,
    )
    assert [repair["path"] for repair in started["repairs"]] == ["quantity", "gift", "tags"]
    assert far.notes(tool="order")[-1]["traceparent"] == f"00-{started['trace_id']}-{started['span_id']}-01"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"quantity": "15.000"}, "thousands or decimals"),
        ({"quantity": 1, "gifts": True}, "Did you mean gift?"),
        ({}, "quantity is missing"),
        ({"quantity": "0"}, "quantity cannot be 0. Send 1 or more."),
        ({"quantity": 1, "tags": json.loads("[" * 70 + "]" * 70)}, "nested more than 64 levels"),
    ],
)
async def test_a_refused_call_never_reaches_the_upstream(gateway, far, arguments, message):
    before = far.notes(tool="order")
    result = await gateway.call("http", "order", arguments)
    assert result.is_error
    assert message in said(result)
    assert [event["status"] for event in gateway.last_call()] == ["started", "refused"]
    assert far.notes(tool="order") == before


async def test_the_allowlist_new_names_and_descriptions(gateway, far):
    async with gateway.client("curated") as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert list(tools) == ["place_order", "plant", "hang"]
        assert tools["place_order"].description == "Order boxes."
        assert tools["place_order"].input_schema["properties"]["quantity"]["description"] == "How many boxes."
        assert (await client.call_tool("place_order", {"quantity": 2})).structured_content == {"quantity": 2}
        assert gateway.last_call()[1]["event"] == "tool.place_order.completed"
        before = far.notes()
        for hidden in ("purge", "order"):
            with pytest.raises(MCPError, match=f"There is no tool {hidden}"):
                await client.call_tool(hidden, {})
            assert [event["status"] for event in gateway.last_call()] == ["started", "refused"]
        assert far.notes() == before
    await eventually(
        lambda: "gateway.curated.only: whoam matches no tool. Did you mean whoami?" in gateway.log.read_text()
    )


async def test_secrets_are_hidden_in_the_trace_alone(gateway):
    arguments = {"quantity": 1, "pin": "open-sesame", "tags": ["diagnosis"]}
    assert (await gateway.call("curated", "place_order", arguments)).structured_content == arguments
    assert gateway.last_call()[1]["output"] == {"quantity": 1, "pin": "[redacted]", "tags": "[redacted]"}


async def test_a_cycle_is_cut_for_the_model_and_still_repaired_at_every_depth(gateway):
    async with gateway.client("http") as client:
        (plant,) = [tool for tool in (await client.list_tools()).tools if tool.name == "plant"]
        assert "$ref" not in plant.model_dump_json()
        assert plant.description == "plant"
        # The client checks the result against the mended output schema.
        result = await client.call_tool("plant", {"root": {"size": None, "children": [{"children": [{"size": "3"}]}]}})
    assert result.structured_content == {"root": {"size": None, "children": [{"children": [{"size": 3}]}]}}


@pytest.mark.parametrize("name", UPSTREAMS)
async def test_every_page_of_tools_arrives(gateway, name):
    names = list(await gateway.tools(name))
    assert (len(names), names[0], names[-1]) == (11, "order", "purge")


@pytest.mark.parametrize("mode", CALLERS)
async def test_errors_and_files_pass_through(gateway, mode):
    async with gateway.client("old", mode=mode) as client:
        result = await client.call_tool("fail")
        assert (result.is_error, said(result)) == (True, "The order is closed.")
        assert gateway.last_call()[1]["error"] == {"type": "ToolError", "message": "The order is closed."}
        with pytest.raises(MCPError) as raised:
            await client.call_tool("reject")
        assert (raised.value.code, raised.value.message, raised.value.data) == (
            -32050,
            "The quota is used up.",
            {"retry_after": 30},
        )
        assert gateway.last_call()[1]["status"] == "failed"
        assert (await client.call_tool("picture")).content[0].data == "AAAA" * 50
        assert gateway.last_call()[1]["output"] == {"type": "image", "mimeType": "image/png"}


@pytest.mark.parametrize(("name", "mode"), WAYS)
async def test_progress_passes_through(gateway, far, name, mode):
    seen, note = [], uuid.uuid4().hex

    async def on_progress(*step):
        seen.append(step)
        if len(seen) == 2:
            far.release(note)

    async with gateway.client(name, mode=mode) as client:
        assert not (await client.call_tool("steps", {"note": note}, progress_callback=on_progress)).is_error
    assert sorted(seen) == [(1, 2, "step 1"), (2, 2, "step 2")]


@pytest.mark.parametrize(("name", "mode"), WAYS)
async def test_cancellation_passes_through(gateway, far, name, mode):
    note = uuid.uuid4().hex
    async with gateway.client(name, mode=mode) as client:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(client.call_tool, "hang", {"note": note})
            await eventually(lambda: far.notes(arguments={"note": note}))
            tasks.cancel_scope.cancel()
        await eventually(lambda: far.notes(cancelled=note))
        (failed,) = await eventually(lambda: gateway.events(input={"note": note}, status="failed"))
        assert failed["error"]["type"] == "Cancelled"
        assert not (await client.call_tool("order", {"quantity": 1})).is_error


async def test_a_slow_call_is_ended_and_not_repeated(gateway, far):
    note = uuid.uuid4().hex
    result = await gateway.call("impatient", "hang", {"note": note})
    assert said(result) == (
        "impatient did not answer within 2 s. The call may have been carried out: check before you repeat it."
    )
    assert gateway.last_call()[1]["status"] == "failed"
    await eventually(lambda: far.notes(cancelled=note))
    assert len(far.notes(arguments={"note": note})) == 1


async def test_the_size_of_a_result_is_limited(gateway):
    assert not (await gateway.call("http", "large", {"note": "4000"})).is_error
    result = await gateway.call("http", "large", {"note": "6000"})
    assert result.is_error
    assert "was carried out, but its result has 12," in said(result)
    assert gateway.last_call()[1]["error"]["type"] == "ResultTooLarge"
    assert "answered with more than 20 MB" in said(await gateway.call("http", "large", {"note": "11000000"}))


async def test_a_request_past_the_limit_is_refused(gateway):
    response = gateway.post("http", "tools/call", {"name": "order", "arguments": {"pin": "x" * 10_000_001}})
    assert response.status_code == 413


@pytest.mark.parametrize("revision", ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"])
async def test_each_old_revision_is_served(gateway, revision):
    response = gateway.initialize("http", revision)
    assert answer(response)["result"]["protocolVersion"] == revision
    headers = {"Mcp-Session-Id": response.headers["mcp-session-id"], "traceparent": f"00-{'ab' * 16}-{'cd' * 8}-01"}
    gateway.post("http", "notifications/initialized", headers=headers)
    call = gateway.post("http", "tools/call", {"name": "order", "arguments": {"quantity": "7"}}, headers=headers)
    assert json.loads(answer(call)["result"]["content"][0]["text"]) == {"quantity": 7}
    assert {(event["trace_id"], event["parent_id"]) for event in gateway.last_call()} == {("ab" * 16, "cd" * 8)}


async def test_the_current_revision_is_served(gateway):
    async with gateway.client("old") as client:
        assert client.protocol_version == "2026-07-28"
        await client.call_tool("order", {"quantity": 1}, meta={"traceparent": f"00-{'12' * 16}-{'34' * 8}-01"})
    assert gateway.last_call()[0]["parent_id"] == "34" * 8


async def test_a_local_server_gets_only_its_own_variables(gateway):
    async with gateway.client("stdio") as client:
        found = {
            name: (await client.call_tool("variable", {"note": name})).structured_content["found"]
            for name in ("WXOKIT_GATEWAY_TOKEN", "FAR_KEY", "REGION", "CRM_SECRET")
        }
    assert found == {"WXOKIT_GATEWAY_TOKEN": None, "FAR_KEY": None, "REGION": "south", "CRM_SECRET": "far-secret-value"}
    assert gateway.last_call()[1]["output"] == {"found": "[redacted]"}


def test_other_addresses(gateway):
    assert httpx2.get(f"{gateway.url}/health").json() == {"status": "ok"}
    assert "/NAME/mcp" in httpx2.post(f"{gateway.url}/mcp").json()["error"]["message"]
    assert httpx2.post(f"{gateway.url}/http/sse", headers={"X-API-Key": TOKEN}).status_code == 405
