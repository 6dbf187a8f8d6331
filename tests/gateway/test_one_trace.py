"""One contract for the three kinds of tool."""

import json
import subprocess
import sys
from typing import Literal

import pytest
from fastapi import FastAPI
from harness import Gateway, clean_environment, lines, said
from pydantic import BaseModel

pytestmark = pytest.mark.anyio

BODY = '''
def place_order(
    quantity: int, gift: bool, skus: list[str], size: Literal["small", "large"], limit: int | None = 3
) -> dict[str, Any]:
    """Place an order."""
    return {"quantity": quantity, "gift": gift, "skus": skus, "size": size, "limit": limit}
'''
HEAD = "from typing import Any, Literal\n"
MANGLED = {"quantity": "5", "gift": "False", "skus": '["a-1", "b-2"]', "size": "LARGE", "limit": "null"}
REPAIRED = {"quantity": 5, "gift": False, "skus": ["a-1", "b-2"], "size": "large", "limit": None}


async def test_the_same_mangled_arguments_get_the_same_repairs_and_events(tmp_path, serve, event_schema):
    class Order(BaseModel):
        quantity: int
        gift: bool
        skus: list[str]
        size: Literal["small", "large"]
        limit: int | None = 3

    app = FastAPI()

    @app.post("/orders")
    def place_order(order: Order) -> Order:
        """Place an order."""
        return order

    (tmp_path / "orders.py").write_text(f"{HEAD}from wxokit import observable_tool\n@observable_tool{BODY}")
    (tmp_path / "_server.py").write_text(
        f"{HEAD}from mcp.server import MCPServer\nserver = MCPServer()\n@server.tool(){BODY}server.run()"
    )
    trace, refusals = tmp_path / "gateway.jsonl", set()
    with serve(app) as url:
        settings = f'[gateway.mcp]\ncommand = "python _server.py"\n[gateway.api]\nopenapi = "{url}/openapi.json"'
        with Gateway(tmp_path, settings) as gateway:
            for sent in (MANGLED, MANGLED | {"quantity": "15.000"}):
                command = [sys.executable, "-m", "wxokit", "call", "place_order", *map("=".join, sent.items())]
                environment = clean_environment(WXOKIT_TRACE=str(trace))
                python = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
                results = [await gateway.call(name, "place_order", sent) for name in ("api", "mcp")]
                if sent is MANGLED:
                    assert [json.loads(python.stdout), *(each.structured_content for each in results)] == [REPAIRED] * 3
                else:
                    refusals = {python.stderr.rpartition("was refused: ")[2].strip(), *map(said, results)}

    events = lines(trace)
    for event in events:
        event_schema.validate(event)
    by_kind = {kind: [each for each in events if each["kind"] == kind] for kind in ("python", "openapi", "mcp")}
    own = ("id", "ts", "trace_id", "span_id", "kind", "domain", "duration_ms")
    python, openapi, mcp = (
        [{key: each[key] for key in each if key not in own} for each in found] for found in by_kind.values()
    )
    assert python == openapi == mcp
    assert [event["status"] for event in python] == ["started", "completed", "started", "refused"]
    assert [repair["path"] for repair in python[0]["repairs"]] == list(MANGLED)
    assert (python[1]["input"], python[1]["output"], refusals) == (REPAIRED, REPAIRED, {python[3]["error"]["message"]})
