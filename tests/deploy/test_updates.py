"""An update loses nothing unless a flag asks for it."""

import json
import shutil

import pytest
from samples import CONNECTED, FLOW, KNOWLEDGE, OAUTH, PLAIN, SMALL, TOOLKIT, WHOLE, agent, secrets, tool


@pytest.mark.parametrize("keeps_tags", [True, False])
def test_changing_one_tool_uploads_only_it(project, tenant, keeps_tags):
    project.write(SMALL | {"tools/more.py": tool("more")})
    tenant.keeps_tags = keeps_tags
    project.deploy()
    ids, before, _ = set(tenant.rows["tools"]), tenant.snapshot(), tenant.writes()
    assert project.plan(code=0) == {}
    project.edit("tools/counting.py", "return 1", "return 2")
    project.deploy()
    assert tenant.writes() == ["PUT tools/<count>", "POST tools/<count>/upload", "PUT tools/<count>"]
    assert set(tenant.rows["tools"]) == ids
    assert tenant.snapshot()["tools count"]["upload"] != before["tools count"]["upload"]


@pytest.mark.parametrize("keeps_tags", [True, False])
def test_changing_one_operation_uploads_only_it(project, tenant, keeps_tags):
    def operation(name):
        parameters = [{"name": "q", "in": "query", "description": "A word.", "schema": {"type": "string"}}]
        return {
            "get": {
                "operationId": name,
                "description": f"Gives the {name}.",
                "parameters": parameters,
                "responses": {"200": {"description": "It."}},
            }
        }

    spec = {"openapi": "3.0.3", "info": {"title": "a", "version": "1"}, "servers": [{"url": "https://a.example.com"}]}
    spec["paths"] = {f"/{name}": operation(name) for name in ("one", "two")}
    project.write({"api.json": json.dumps(spec)})
    tenant.keeps_tags = keeps_tags
    project.deploy()
    tenant.writes()
    del spec["paths"]["/two"]["get"]["parameters"]
    project.write({"api.json": json.dumps(spec)})
    project.deploy()
    assert tenant.writes() == ["PUT tools/<two>", "POST tools/<two>/upload", "PUT tools/<two>"]


def test_a_tool_that_takes_the_agents_run_is_not_updated_each_time(project, tenant):
    source = tool("count").replace("text: str", "text: str, run: AgentRun")
    project.write({"counting.py": "from ibm_watsonx_orchestrate.run.context import AgentRun\n" + source})
    project.deploy()
    assert tenant.named("tools", "count")["binding"]["python"]["agent_run_paramater"] == "run"
    assert project.plan(code=0) == {}


@pytest.mark.parametrize("keeps_tags", [True, False])
def test_another_owners_tool_takes_adopt(project, tenant, keeps_tags):
    project.write(SMALL | {"wxokit.toml": "[deploy]\nowner = 'sales'"})
    tenant.keeps_tags = keeps_tags
    project.deploy()
    project.edit("wxokit.toml", "sales", "support")
    assert project.refused("--adopt")[0]["notes"] == ["it belongs to sales"]
    project.deploy("--adopt")
    assert "wxokit-owner:support" in tenant.named("tools", "count")["tags"]
    assert project.plan(code=0) == {}


def test_a_tool_from_elsewhere_takes_adopt_and_keeps_what_the_project_does_not_say(project, tenant):
    project.write(SMALL)
    id = tenant.add("connections/applications", {"name": "theirs"})["id"]
    tenant.configurations["theirs", "draft"] = {"security_scheme": "bearer_token", "preference": "member"}
    binding = {"python": {"function": "other:count", "connections": {"theirs": id}}}
    tenant.add("tools", {"name": "count", "display_name": "Counter", "tags": ["maths"], "binding": binding})
    tenant.add("tools", {"name": "unrelated", "binding": {}})
    project.refused("--adopt")
    project.deploy("--adopt")
    row = tenant.snapshot()["tools count"]
    assert (row["display_name"], row["tags"][0], row["binding"]["python"]["connections"]) == (
        "Counter",
        "maths",
        {"theirs": "<theirs>"},
    )

    project.write({name: text.replace("api", "my-api") for name, text in CONNECTED.items()})
    tenant.writes()
    project.deploy()
    assert tenant.snapshot()["tools count"]["binding"]["python"]["connections"] == {"my_api": "<my-api>"}
    assert [each for each in tenant.writes() if "tools" in each] == ["PUT tools/<count>"]
    assert "tools unrelated" in tenant.snapshot()


def test_what_leaves_the_project_stays_on_the_tenant(project, tenant):
    project.write(WHOLE)
    project.deploy()
    before = tenant.snapshot()
    for name in WHOLE.keys() - {"tools/counting.py"}:
        (project.root / name).unlink()
    project.deploy()
    assert tenant.snapshot() == before


def test_an_agent_keeps_what_was_set_in_the_ui(project, tenant):
    project.write(SMALL)
    project.deploy()
    edits = {"guidelines": [{"condition": "Always", "action": "Smile"}], "llm": "ibm/other", "hidden": True}
    tenant.named("agents", "helper").update(edits, additional_properties={"icon": "<svg/>"})
    assert project.plan(code=0) == {}
    project.edit("agents/helper.yaml", "Count.", "Count.\nwelcome_content: {welcome_message: Hello}")
    assert "keeps guidelines, which the file leaves out" in project.deploy().stdout
    row = tenant.named("agents", "helper")
    assert ({key: row[key] for key in edits}, sorted(row["additional_properties"])) == (
        edits,
        ["icon", "welcome_content"],
    )

    assert [change["field"] for change in project.plan("--clear-fields")["agent helper"]["changes"]] == ["guidelines"]
    project.edit("agents/helper.yaml", "[count]", "[]")
    assert project.refused("--clear-fields")[0]["changes"] == [{"field": "tools", "before": ["count"], "after": []}]
    project.deploy("--clear-fields")
    assert [tenant.named("agents", "helper")[key] for key in ("guidelines", "tools")] == [[], []]


def test_a_same_named_agent_is_a_shown_update_unless_its_kind_differs(project, tenant):
    project.write(SMALL)
    id = tenant.add("agents/external-chat", {"name": "helper", "description": "Theirs."})["id"]
    assert "the tenant's is external, and not native" in project.deploy(code=1).stderr
    tenant.rows["agents"][id] = tenant.rows["agents/external-chat"].pop(id)
    shown = project.deploy().stdout
    assert 'update    agent helper\n              description: "Theirs." -> "Helps with things."' in shown
    assert "tools: +count\n" in shown
    tenant.add("agents", {"name": "helper"})
    assert "has agent helper 2 times" in project.deploy(code=1).stderr


def test_a_replaced_toolkit_has_its_agents_linked_again(project, tenant):
    project.write(WHOLE)
    project.deploy()
    old = {name: tenant.named("tools", name)["id"] for name in ("crm:get_contact", "crm:update_deal", "count")}
    guideline = {"condition": "Asked", "action": "Look", "tool": old["crm:get_contact"]}
    tenant.add("agents", {"name": "theirs", "tools": list(old.values()), "guidelines": [guideline]})
    project.write({"toolkits/crm.yaml": TOOLKIT.replace(", update_deal", "").replace("connections: [api]", "")})
    assert project.refused("--replace-toolkits")[0]["notes"][1].startswith(
        "agent theirs is linked again, and loses crm:update_deal."
    )
    project.deploy("--replace-toolkits")
    now = tenant.snapshot()
    assert tenant.named("tools", "crm:get_contact")["id"] != old["crm:get_contact"]
    assert now["agents helper"]["tools"] == ["<count>", "<crm:get_contact>"]
    assert now["agents theirs"]["tools"] == ["<crm:get_contact>", "<count>"]
    assert now["agents theirs"]["guidelines"][0]["tool"] == "<crm:get_contact>"
    assert now["toolkits crm"]["mcp"]["connections"] == {"api": "<api>"}
    assert list(project.plan(code=0)) == ["credentials api (draft)"]


@pytest.mark.parametrize("fault", ["lacks a tool", "lacks a tool that was added in the UI", "is down"])
def test_the_old_toolkit_stays_if_the_new_server(project, tenant, fault):
    project.write(WHOLE)
    project.deploy()
    before = tenant.snapshot()
    project.edit("toolkits/crm.yaml", "crm.example", "new.example")
    if "UI" in fault:
        project.edit("agents/helper.yaml", "tools:", "#")
    if fault == "is down":
        tenant.fault = lambda request, serve: (400, {}) if request[:2] == ("POST", "toolkits") else serve()
    tenant.server_tools.remove("get_contact")
    output = project.deploy("--replace-toolkits", code=1).stdout
    assert ("Agent helper would lose crm:get_contact" in output) == (fault != "is down")
    assert {key: tenant.snapshot()[key] for key in before} == before

    tenant.fault = lambda request, serve: serve()
    project.write(WHOLE)
    project.deploy()
    assert tenant.snapshot() == before


def test_anothers_agent_is_linked_again_with_no_local_record(project, tenant):
    project.write(WHOLE)
    project.deploy()
    tenant.add("agents", {"name": "theirs", "tools": [tenant.named("tools", "crm:update_deal")["id"]]})
    project.write({"toolkits/crm.yaml": TOOLKIT.replace("crm.example", "new.example").replace("connections:", "#")})
    tenant.fault = lambda request, serve: (
        (400, {}) if request[:2] == ("POST", "toolkits") and request.body["name"] == "crm" else serve()
    )
    project.deploy("--replace-toolkits", code=1)
    shutil.rmtree(project.root / ".wxokit")
    tenant.fault = lambda request, serve: serve()
    project.deploy()
    now = tenant.snapshot()
    assert now["agents helper"]["tools"] == ["<count>", "<crm:get_contact>"]
    assert now["agents theirs"]["tools"] == ["<crm:update_deal>"]
    assert now["toolkits crm"]["mcp"]["connections"] == {"api": "<api>"}
    assert len(tenant.rows["toolkits"]) == 1


def test_two_toolkits_of_one_agent_are_replaced_at_once(project, tenant):
    def kits(arguments):
        text = "spec_version: v1\nkind: mcp\nname: {}\ndescription: Serves.\ncommand: npx {}\ntools: ['*']\n"
        return {f"{name}.yaml": text.format(name, arguments) for name in ("one", "two")}

    project.write(kits("a b"))
    project.deploy()
    tenant.add("agents", {"name": "theirs", "tools": list(tenant.rows["tools"])})
    before = tenant.snapshot()["agents theirs"]
    project.write(kits("b a"))
    assert "2 to replace" in project.deploy("--replace-toolkits").stdout
    assert tenant.snapshot()["agents theirs"] == before


@pytest.mark.parametrize("spells_tools_out", [True, False])
def test_a_toolkits_tools_and_context(project, tenant, spells_tools_out):
    tenant.spells_tools_out = spells_tools_out
    listed = TOOLKIT.replace("connections: [api]", "").replace(", update_deal", "")
    every = listed.replace("[get_contact]", "['*']")
    project.write({"crm.yaml": listed + "allowed_context: [agent_id]"})
    project.deploy()
    for text, change in (
        (listed, ("mcp.allowed_context", ["agent_id"], [])),
        (every, ("mcp.tools", ["get_contact"], ["*"])),
        (listed.replace("get_contact", "get_contact, update_deal"), ("mcp.tools", ["*"], tenant.server_tools)),
    ):
        project.write({"crm.yaml": text})
        (step,) = project.refused("--replace-toolkits")
        assert [tuple(each.values()) for each in step["changes"]] == [change]
        project.deploy("--replace-toolkits")
        assert project.plan(code=0) == {}
    assert "metadata" not in tenant.named("toolkits", "crm")["mcp"]


@pytest.mark.parametrize("takes_skill_ids", [True, False])
def test_an_agents_skills_and_voice(project, tenant, takes_skill_ids):
    tenant.takes_skill_ids = takes_skill_ids
    project.write({"agents/a.yaml": agent("a", "skills: [sums]\nvoice_configuration: calm")})
    error = project.deploy(code=1).stderr
    assert ("skill sums is neither" in error, "voice calm is neither" in error, tenant.writes()) == (True, True, [])
    ids = [tenant.add("skills", {"name": name})["id"] for name in ("sums", "words")]
    voices = [tenant.add("voice_configurations", {"name": name})["id"] for name in ("calm", "loud")]
    project.deploy()
    assert project.plan(code=0) == {}

    second = ids[1] if takes_skill_ids else "words"
    project.write({"agents/a.yaml": agent("a", f"skills: [sums, {second}]\nvoice_configuration: loud")})
    assert [tuple(each.values()) for each in project.plan()["agent a"]["changes"]] == [
        ("voice_configuration_id", "calm", "loud"),
        ("skills", ["sums"], ["sums", "words"]),
    ][::-1]
    project.deploy()
    row = tenant.named("agents", "a")
    assert (row["skills"], row["voice_configuration_id"]) == (ids if takes_skill_ids else ["sums", "words"], voices[1])
    assert project.plan(code=0) == {}


def test_a_local_toolkits_code(project, tenant):
    kit = "spec_version: v1\nkind: mcp\nname: kit\ndescription: Serves.\ncommand: python a.py\npackage_root: code\n"
    project.write({"kit.yaml": kit, "code/a.py": "1", "code/.env": "A=1"})
    tenant.fault = lambda request, serve: (400, {}) if request.files else serve()
    project.deploy(code=1)
    tenant.fault = lambda request, serve: serve()
    project.deploy()
    assert list(tenant.snapshot()["toolkits kit"]["upload"]) == ["a.py"]
    project.write({"code/a.py": "2"})
    assert project.refused("--replace-toolkits")[0]["changes"][0]["field"] == "code"


def test_a_knowledge_base(project, tenant):
    project.write({"manual.yaml": KNOWLEDGE, "a.txt": "First.", "b.txt": "Other."})
    tenant.index_ends = "error"
    assert "were not indexed: error" in project.deploy(code=1).stdout
    tenant.index_ends = "ready"
    project.deploy()
    project.write({"a.txt": "Second."})
    project.deploy()
    assert tenant.snapshot()["knowledge-bases manual"]["documents"] == {"a.txt": "Second."}
    project.edit("manual.yaml", "a.txt", "b.txt")
    assert project.refused("--delete-documents")[0]["notes"] == ["this deletes a.txt from it"]
    project.deploy("--delete-documents")
    assert tenant.snapshot()["knowledge-bases manual"]["documents"] == {"b.txt": "Other."}


def test_a_flow_is_updated_in_place(project, tenant):
    project.write(SMALL | {"flows/twice.py": FLOW})
    project.deploy()
    tenant.writes()
    project.write(
        {"generated/twice.json": json.dumps(tenant.named("tools", "count_twice")["binding"]["flow"]["model"])}
    )
    project.edit("flows/twice.py", ', aflow.tool("count", name="again")', "")
    assert "generated/twice.json is passed over, since flows/twice.py defines" in project.deploy().stderr
    assert tenant.writes() == ["PUT tools/<count_twice>"]
    assert "again" not in tenant.named("tools", "count_twice")["binding"]["flow"]["model"]["nodes"]


def test_a_flow_with_a_form_is_the_same_each_time(project, tenant):
    steps = """user = aflow.userflow()
    form = user.form(name="ask", display_name="Ask")
    form.text_input_field(name="text", label="Text")
    user.edge(START, form)
    user.edge(form, END, button_label="Submit")
    aflow.sequence(START, user, END)
    return aflow
"""
    project.write({"flows/ask.py": FLOW[: FLOW.index("aflow.sequence")] + steps})
    project.deploy()
    assert project.plan(code=0) == {}

    # The same model, as a file that was exported from a tenant.
    (project.root / "flows/ask.py").unlink()
    project.write({"flows/ask.json": json.dumps(tenant.named("tools", "count_twice")["binding"]["flow"]["model"])})
    assert "unchanged tool count_twice" in project.deploy().stdout


def test_a_knowledge_base_on_an_index_of_ones_own(project, tenant):
    index = {
        "app_id": "api",
        "elastic_search": {
            "url": "https://a.example.com",
            "index": "one",
            "field_mapping": {"title": "t", "body": "b"},
        },
    }
    project.write({name: CONNECTED[name] for name in ("connections/api.yaml", "wxokit.secrets.toml")})
    project.write(
        {
            "manual.yaml": KNOWLEDGE.replace(
                "documents: [a.txt]", f"conversational_search_tool: {{index_config: [{index}]}}"
            )
        }
    )
    project.deploy()
    assert list(project.plan(code=0)) == ["credentials api (draft)"]
    project.edit("manual.yaml", "'one'", "'two'")
    project.deploy()
    (sent,) = tenant.snapshot()["knowledge-bases manual"]["conversational_search_tool"]["index_config"]
    assert (sent["connection_id"], sent["elastic_search"]["index"]) == ("<api>", "two")


def test_an_agents_prompts_and_unknown_properties_outlast_every_write(project, tenant):
    project.write(WHOLE)
    project.edit(
        "agents/helper.yaml", "Count.", "Count.\nis_schedulable: false\nwelcome_content: {welcome_message: Hi}"
    )
    project.deploy()
    held = tenant.named("agents", "helper")["additional_properties"]
    assert held["welcome_content"]["welcome_message"] == "Hi"
    held["only_in_the_ui"] = {"a": 1}
    before = tenant.snapshot()["agents helper"]["additional_properties"]
    project.edit("toolkits/crm.yaml", "crm.example", "new.example")
    project.deploy("--replace-toolkits")
    project.edit("agents/helper.yaml", "Count.", "Count well.")
    project.deploy()
    assert tenant.snapshot()["agents helper"]["additional_properties"] == before


def test_a_property_that_leaves_the_structured_output_leaves_the_tenant(project, tenant):
    schema = "structured_output: {type: object, properties: {a: {type: string}, b: {type: string}}}"
    project.write({"agents/helper.yaml": agent("helper", schema)})
    project.deploy()
    assert project.plan(code=0) == {}
    project.edit("agents/helper.yaml", ", b: {type: string}", "")
    assert "structured_output.properties.b is removed" in project.deploy().stdout
    assert list(tenant.named("agents", "helper")["structured_output"]["properties"]) == ["a"]
    assert project.plan(code=0) == {}


def test_agents_of_other_kinds_keep_what_was_set_in_the_ui(project, tenant):
    project.write(PLAIN | {"wxokit.secrets.toml": secrets("sso", OAUTH, ["draft"])})
    project.deploy()
    tenant.named("agents/external-chat", "abroad")["config"]["hidden"] = True
    tenant.named("assistants/watsonx", "elder")["config"]["always_trigger_welcome_node"] = True
    project.edit("agents/abroad.yaml", "Is elsewhere", "Is far")
    project.edit("agents/elder.yaml", "2023", "2024")
    project.deploy()
    now = tenant.snapshot()
    assert now["agents/external-chat abroad"]["config"]["hidden"] is True
    config = now["assistants/watsonx elder"]["config"]
    assert [config[key] for key in ("always_trigger_welcome_node", "api_version", "connection_id")] == [
        True,
        "2024-06-15",
        "<sso>",
    ]


def test_blanking_a_connections_server_takes_its_flag(project, tenant):
    project.write(CONNECTED)
    project.deploy()
    tenant.configurations["api", "draft"]["server_url"] = "https://from-the-ui.example.com"
    project.edit("connections/api.yaml", "type: team", "type: team\n    server_url: ''")
    assert project.refused("--clear-fields")[0]["notes"] == ["this blanks draft.server_url"]
