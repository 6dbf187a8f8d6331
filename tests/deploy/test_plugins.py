from samples import API, PYTHON_TOOLKIT, agent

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


def test_another_agents_plugin_is_not_deleted_with_its_toolkits_tool(project, tenant):
    project.write(PYTHON_TOOLKIT | API)
    project.deploy()
    plugin = {"plugin_id": tenant.named("tools", "kit:second")["id"]}
    tenant.add("agents", {"name": "theirs", "plugins": {"agent_pre_invoke": [plugin]}})
    before = tenant.snapshot()
    (project.root / "kit/code/more/second.py").unlink()
    assert "kit:second, which is a plug-in of agent theirs" in project.deploy("--delete-tools", code=1).output
    assert tenant.snapshot() == before
