"""`wxokit lint` beside IBM's own parsers, which load the same files in one process, and at ten times the size."""

import json
import statistics
import sys

from harness import WXOKIT, Table, duration, main, medians, run, write_files

TARGET, MOST_GROWTH = 5.0, 12
# It is told each file's kind, and what needs a tenant is left out.
PEER = """
import asyncio, json, logging, sys, types
from ibm_watsonx_orchestrate.agent_builder.agents import types as agent_types
from ibm_watsonx_orchestrate.agent_builder.toolkits.base_toolkit import BaseToolkit
from ibm_watsonx_orchestrate.agent_builder.tools import utils
from ibm_watsonx_orchestrate.cli.commands.agents import agents_controller as agents
from ibm_watsonx_orchestrate.cli.commands.connections import connections_controller as connections
from ibm_watsonx_orchestrate.cli.commands.knowledge_bases import knowledge_bases_controller as knowledge
from ibm_watsonx_orchestrate.cli.commands.tools.tools_controller import import_openapi_tool
logging.disable()
default = types.SimpleNamespace(is_default=True, name="default")
agent_types.ModelsController = lambda: types.SimpleNamespace(formatted_list_all=lambda: [default])
connections.get_connections_client = lambda: types.SimpleNamespace(get=lambda **options: True)
connections.add_configuration = connections.is_local_dev = lambda *given: None
utils.get_requirements = lambda **options: []
utils.__validate_python_connections = lambda tool: None
LOAD = {
    "agents": agents.parse_file, "connections": connections._parse_file, "mcp": BaseToolkit.from_spec,
    "knowledge": knowledge.parse_file, "python": utils.extract_python_tools,
    "openapi": lambda name: asyncio.run(import_openapi_tool(name, None)),
}
for kind, name in json.load(open(sys.argv[1])):
    LOAD[kind](name)
"""
GUIDANCE = "  - Confirm each detail with the user before you act, and say what you did in one sentence.\n" * 20
FILES = {
    "agents/front_N.yaml": "spec_version: v1\nkind: native\nname: front_N\ndescription: Routes requests.\n"
    f"style: react\nllm: groq/openai/gpt-oss-120b\ninstructions: |\n{GUIDANCE}collaborators: [orders_N, billing_N]\n",
    "agents/orders_N.yaml": "spec_version: v1\nkind: native\nname: orders_N\ndescription: Tracks orders.\n"
    f"instructions: |\n{GUIDANCE}tools:\n  - find_order_N\n  - crm_N:get_contact\nknowledge_bases: [manuals_N]\n",
    "agents/billing_N.yaml": "spec_version: v1\nkind: native\nname: billing_N\ndescription: Explains invoices.\n"
    f"instructions: |\n{GUIDANCE}tools: [find_invoice_N, list_0_N, list_1_N]\n"
    "guidelines:\n  - condition: An invoice is late.\n    action: Offer a plan.\n    tool: find_invoice_N\n",
    **{
        f"connections/{name}_N.yaml": f"spec_version: v1\nkind: connection\napp_id: {name}_N\nenvironments:\n"
        "  draft:\n    kind: bearer\n    type: team\n  live:\n    kind: bearer\n    type: team\n"
        for name in ("shop", "crm")
    },
    "tools/mcp/crm_N.yaml": "spec_version: v1\nkind: mcp\nname: crm_N\ndescription: Contacts.\n"
    "url: https://crm.example.com/mcp\ntransport: streamable_http\ntools: [get_contact]\nconnections: [crm_N]\n",
    "knowledge/manuals_N.yaml": "spec_version: v1\nkind: knowledge_base\nname: manuals_N\ndescription: Manuals.\n"
    "conversational_search_tool:\n  index_config:\n    - milvus: {collection: manuals, limit: 10}\n",
    **{
        f"tools/python/{name}_N.py": f'''import requests
from ibm_watsonx_orchestrate.agent_builder.tools import tool
from ibm_watsonx_orchestrate.run import connections
from pydantic import BaseModel


class Found(BaseModel):
    id: str
    total: float


@tool(expected_credentials=[{{"app_id": "shop_N", "type": "bearer_token"}}])
def find_{name}_N(customer: str, limit: int = 10) -> list[Found]:
    """List a customer's latest records.

    Args:
        customer: The customer's number.
        limit: How many to give.
    """
    shop = connections.bearer_token("shop_N")
    headers = {{"Authorization": f"Bearer {{shop.token}}"}}
    response = requests.get(f"{{shop.url}}/{name}s/{{customer}}", params={{"limit": limit}}, headers=headers)
    response.raise_for_status()
    return [Found(id=each["id"], total=each["total"]) for each in response.json()]
'''
        for name in ("order", "invoice")
    },
    "tools/openapi/shop_N.yaml": "openapi: 3.0.3\nservers:\n  - url: https://shop.example.com\npaths:\n"
    + "".join(
        f"  /items{index}:\n    get:\n      operationId: list_{index}_N\n      description: List the items on sale.\n"
        "      parameters:\n        - {name: limit, in: query, description: How many., schema: {type: integer}}\n"
        "      responses:\n        '200':\n          description: The items.\n          content:\n"
        "            application/json:\n              schema: {$ref: '#/components/schemas/Item'}\n"
        for index in range(3)
    )
    + "components:\n  schemas:\n    Item:\n      type: object\n      properties: {id: {type: string}}\n",
}


def generated(folder, count):
    """One project of this many files. Half of them have a finding, as in public repositories."""
    numbers = [f"_{number}" for number in range(count // len(FILES))]
    files = {name.replace("_N", each): text.replace("_N", each) for each in numbers for name, text in FILES.items()}
    return write_files(folder, files)


def lint(folder):
    return run([*WXOKIT, "lint"], folder, codes=(0, 1))


def compare(table, title, folder, rounds):
    kinds = ("agents", "connections", "mcp", "knowledge", "python", "openapi")
    paths = [path for path in sorted(folder.rglob("[!_]*")) if path.suffix in (".yaml", ".py")]
    listing = folder.parent / "files.json"
    listing.write_text(json.dumps([(path.parent.name, str(path)) for path in paths if path.parent.name in kinds]))
    # The first round leaves both their bytecode, as an install does.
    pairs = [(lint(folder), run([sys.executable, "-c", PEER, listing], folder)) for _ in range(rounds + 1)]
    ours, theirs = medians(pairs[1:])
    gain = theirs / ours
    table.row(title, duration(ours), duration(theirs), f"{gain:.1f}x", f"{TARGET:g}x", met=gain >= TARGET)
    return ours


def benchmark(folder):
    run([*WXOKIT, "new", folder / "example"])
    table = Table("Lint", "Project", "Lint", "IBM's parsers", "Ratio", "Target")
    compare(table, "the example", folder / "example", 11)
    base = compare(table, "1,000 files", generated(folder / "thousand", 1000), 3)
    many = generated(folder / "many", 10_000)
    longest = statistics.median(lint(many) for _ in range(3))
    growth, target = longest / base, f"at most {MOST_GROWTH}x"
    table.row(
        "10,000 files", duration(longest), "", f"{growth:.1f}x the time of 1,000", target, met=growth <= MOST_GROWTH
    )
    return table.met


if __name__ == "__main__":
    main(benchmark)
