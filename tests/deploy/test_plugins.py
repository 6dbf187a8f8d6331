from samples import agent

PLUGIN = """\
from ibm_watsonx_orchestrate.agent_builder.tools import tool
from ibm_watsonx_orchestrate.agent_builder.tools.types import (
    AgentPreInvokePayload, AgentPreInvokeResult, PluginContext, PythonToolKind,
)


@tool(description="Checks a message.", kind=PythonToolKind.AGENTPREINVOKE)
def guard(plugin_context: PluginContext, agent_pre_invoke_payload: AgentPreInvokePayload) -> AgentPreInvokeResult:
    return AgentPreInvokeResult()
"""


def test_a_plugin_is_marked_as_one_and_linked(project, tenant):
    project.write({"guarding.py": PLUGIN, "a.yaml": agent("a", "plugins: {agent_pre_invoke: [{plugin_name: guard}]}")})
    project.deploy()
    now = tenant.snapshot()
    assert now["tools guard"]["binding"]["python"]["type"] == "agent_pre_invoke"
    assert now["agents a"]["plugins"]["agent_pre_invoke"] == [{"plugin_name": "guard", "plugin_id": "<guard>"}]
    assert project.plan(code=0) == {}
