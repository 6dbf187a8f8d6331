"""Projects to deploy, as files."""

import json

SECRET = "s3cret-value"
OAUTH = f'client_id = "me"\nclient_secret = "{SECRET}"\ntoken_url = "https://sso.example.com/token"'


def tool(name, result="1", imports="from ibm_watsonx_orchestrate.agent_builder.tools import tool"):
    return f'''{imports}


@tool
def {name}(text: str) -> int:
    """Count what the text holds.

    Args:
        text: What to count.

    Returns:
        The count.
    """
    return {result}
'''


def connection(app_id, kind="bearer", type="team", environments=("draft", "live")):
    sides = "".join(f"  {each}:\n    kind: {kind}\n    type: {type}\n" for each in environments)
    return f"spec_version: v1\nkind: connection\napp_id: {app_id}\nenvironments:\n{sides}"


def agent(name, more=""):
    return f"spec_version: v1\nkind: native\nname: {name}\ndescription: Helps with things.\n{more}\n"


def secrets(app_id, entries=f'token = "{SECRET}"', environments=("draft", "live")):
    return "".join(f"[{app_id}.{each}]\n{entries}\n" for each in environments)


TOOLKIT = """\
spec_version: v1
kind: mcp
name: crm
description: Contacts and deals.
url: https://crm.example.com/mcp
transport: streamable_http
tools: [get_contact, update_deal]
connections: [api]
"""
KNOWLEDGE = "spec_version: v1\nkind: knowledge_base\nname: manual\ndescription: The manual.\ndocuments: [a.txt]\n"

#: The least that has a tool and an agent.
SMALL = {
    "tools/counting.py": tool("count"),
    "agents/helper.yaml": agent("helper", "instructions: Count.\ntools: [count]"),
}
#: That tool with a connection.
CONNECTED = SMALL | {
    "connections/api.yaml": connection("api"),
    "wxokit.toml": '[tools."tools/counting.py"]\nconnections = ["api"]\n',
    "wxokit.secrets.toml": secrets("api"),
}
#: One of each thing that is written in its own way.
WHOLE = CONNECTED | {
    "toolkits/crm.yaml": TOOLKIT,
    "knowledge/manual.yaml": KNOWLEDGE,
    "knowledge/a.txt": "First.",
    "agents/helper.yaml": agent(
        "helper", 'instructions: Count.\ntools: [count, "crm:get_contact"]\nknowledge_base: [manual]'
    ),
}

FLOW = '''\
from ibm_watsonx_orchestrate.flow_builder.flows import END, START, Flow, flow
from pydantic import BaseModel


class Text(BaseModel):
    text: str


@flow(name="count_twice", input_schema=Text)
def build(aflow: Flow) -> Flow:
    """Count a text twice."""
    aflow.sequence(START, aflow.tool("count"), aflow.tool("count", name="again"), END)
    return aflow
'''
#: A repository that was written for IBM's CLI, and has no settings of ours.
PLAIN = SMALL | {
    ".git/HEAD": "",
    "flows/twice.py": FLOW,
    "knowledge/manual.yaml": KNOWLEDGE,
    "knowledge/a.txt": "First.",
    "connections/sso.yaml": connection("sso", "oauth_auth_client_credentials_flow", environments=["draft"]),
    "toolkits/local.yaml": "spec_version: v1\nkind: mcp\nname: local\ndescription: Serves.\n"
    "command: python server.py\npackage_root: server\ntools: ['*']\n",
    "toolkits/server/server.py": "print()\n",
    "agents/abroad.yaml": "spec_version: v1\nkind: external\nname: abroad\ntitle: Abroad\ndescription: Is elsewhere.\n"
    "api_url: https://abroad.example.com\napp_id: sso\n",
    "agents/elder.yaml": "spec_version: v1\nkind: assistant\nname: elder\ntitle: Elder\ndescription: Is older.\n"
    "app_id: sso\nconfig: {assistant_id: a, crn: c, environment_id: e, api_version: '2023-06-15',\n"
    "  service_instance_url: 'https://elder.example.com'}\n",
    "agents/boss.yaml": agent(
        "boss",
        """\
llm: ibm/other
instructions: Delegate.
collaborators: [helper, abroad, elder]
tools: [count_twice, "local:get_contact"]
knowledge_base: [manual]
guidelines: [{condition: Asked to count, action: Count, tool: count_twice}]
starter_prompts: {prompts: [{id: one, title: Count, prompt: Count this}]}
welcome_content: {welcome_message: Hello}""",
    ),
}

OBSERVABLE = "from wxokit import observable_tool as tool"
PYTHON_TOOLKIT = {
    "kit/kit.yaml": "spec_version: v1\nkind: python\nname: kit\ndescription: Counts.\npackage_root: code\n"
    "connections: [api]\nenvironment: {UNIT: words}\n",
    "kit/code/base.py": "ONE = 1\n",
    "kit/code/first.py": "from base import ONE\n" + tool("first", "ONE"),
    "kit/code/more/second.py": tool("second", "2"),
}
IN_PYTHON = {
    "knowledge/notes.py": """\
from ibm_watsonx_orchestrate.agent_builder.knowledge_bases.knowledge_base import KnowledgeBase

notes = KnowledgeBase(name="notes", description="The notes.", documents=["b.txt"])
""",
    "knowledge/b.txt": "Noted.",
    "agents/team.py": """\
from ibm_watsonx_orchestrate.agent_builder.agents import Agent, AgentGuideline, ExternalAgent

from knowledge.notes import notes

far = ExternalAgent(name="far", title="Far", description="Is elsewhere.", api_url="https://far.example.com")
lead = Agent(
    name="lead",
    description="Leads.",
    instructions="Delegate.",
    collaborators=[far],
    knowledge_base=[notes],
    guidelines=[AgentGuideline(condition="Asked to count", action="Count", tool="kit:first")],
)
lead.tools.append("kit:first")
""",
}
CUSTOM_AGENT = {
    "graph/agent.yaml": "spec_version: v1\nkind: agent\nname: graph\ndescription: Runs a graph.\n"
    "deployment: {code_bundle: {entrypoint: 'graph:create'}}\n",
    "graph/graph.py": "def create(): ...\n",
}
_NODES = [
    {
        "data": {
            "type": "ChatInput",
            "node": {"description": "Asks.", "template": {"code": {"value": "import feedparser"}}},
        }
    },
    {"data": {"type": "ChatOutput", "node": {"description": "Says."}}},
]
_NEWS = {"name": "news", "description": "Reads.", "id": "1", "last_tested_version": "1.6.0", "data": {"nodes": _NODES}}
LANGFLOW = {"flows/news.json": json.dumps(_NEWS)}
CONTENT_SOURCE = {
    "knowledge/drive.yaml": "spec_version: v1\nkind: knowledge_base\nname: drive\ndescription: The drive.\n"
    "content_source: {type: box, app_id: api}\ndocuments: [/a.pdf, /b.pdf]\n"
}
RARER = PYTHON_TOOLKIT | IN_PYTHON | CUSTOM_AGENT | LANGFLOW | CONTENT_SOURCE
#: The connection that those use.
API = {name: CONNECTED[name] for name in ("connections/api.yaml", "wxokit.secrets.toml")}
