"""The local agent: what its model is told, how it hands off, and where it stops."""

import json

import pytest
from fastapi import Response

from wxokit.project.agents import Agents
from wxokit.project.errors import ProjectError
from wxokit.sandbox.conversation import EndpointError
from wxokit.sandbox.team import Team

HELLO = "agent: clerk\ncontext: {team: Payroll}\nturns: [{user: Hello, calls: []}]"


def functions(request):
    return {each["function"]["name"]: each["function"] for each in request["tools"]}


def test_the_model_gets_instructions_guidelines_tools_and_collaborators(run, model, remote):
    assert run(HELLO, model()).problems == []
    (request,) = remote.requests
    assert request["messages"] == [
        {
            "role": "system",
            "content": "You work for Payroll. Keep {braces}.\n\nGuidelines, most important first:\n"
            "- When the user asks how many: Count them. Use the tool count_rows.",
        },
        {"role": "user", "content": "Hello"},
    ]
    offered = functions(request)
    assert list(offered) == "purge remember issue_card get_stock count_rows chat_with_collaborator_helpdesk".split()
    assert list(offered["remember"]["parameters"]["properties"]) == ["note"]


def test_each_kind_of_tool_has_the_schema_that_ibms_import_makes(run, model, remote, bench):
    run("agent: helpdesk\nturns: [{user: Hello, calls: []}]", model())
    offered = functions(remote.requests[0])
    for shown, name in (("reset_password",) * 2, ("run_full_case",) * 2, ("crm__update_deal", "crm:update_deal")):
        spec = bench.toolbox[name].tool.spec
        assert offered[shown] == {"name": shown, "description": spec["description"], "parameters": spec["input_schema"]}


def test_what_is_not_simulated_is_named(run):
    assert run(HELLO).notes == [
        "not simulated: clerk runs without the knowledge base handbook.",
        "not simulated: clerk runs without the tool monthly_flow, which is a flow or is not in this project.",
        "not simulated: clerk runs without the collaborator outsider, which is not a native agent of this project.",
        "the script made no call, so only a model can fail this.",
    ]
    assert "Only a native one runs locally" in run(HELLO.replace("clerk", "outsider")).problems[0]


HANDED_OFF = """
agent: clerk
turns:
  - user: Reset jperez, then count.
    calls: [{tool: reset_password, args: {username: jperez}}, count]
"""


def test_a_script_hands_off_where_it_must(run):
    done = run(HANDED_OFF)
    assert (done.problems, done.chosen_by) == ([], "script")
    assert [call["tool"] for call in done.calls] == ["chat_with_collaborator_helpdesk", "reset_password", "count"]
    assert "forbidden" in run(f"{HANDED_OFF}forbid: [chat_with_collaborator_helpdesk]").problems[0]


def test_a_collaborator_has_its_own_instructions_and_history(run, model, remote):
    hand_off = ("chat_with_collaborator_helpdesk", {"message": "Reset jperez"})
    replies = hand_off, ("reset_password", {"username": "jperez"}), "It is reset.", ("count_rows", {}), "Two."
    done = run(HANDED_OFF, model(*replies))
    assert (done.problems, done.chosen_by, done.answers) == ([], "model tiny", ["Two."])
    system, task = remote.requests[1]["messages"]
    assert ("You help employees" in system["content"], task["content"]) == (True, "Reset jperez")
    *_, asked, result = remote.requests[3]["messages"]
    assert result == {"role": "tool", "tool_call_id": asked["tool_calls"][0]["id"], "content": "It is reset."}


def test_the_guides_chain_runs_out_of_steps_and_its_meta_tool_does_not(run):
    profiles = [f"p-{number}" for number in range(11)]
    calls = ["get_company", "search_credits", *["build_profile"] * len(profiles), "package_zip", "upload"]
    chain = f"agent: chain\nturns: [{{user: Run the case., calls: {calls}}}]\n"
    assert "reached its limit of 30 steps with no answer, after 15 calls" in run(chain).problems[0]
    assert run(f"{chain}max_steps: 31").problems == []
    cured = f"""
        agent: helpdesk
        max_steps: 3
        turns:
          - user: Run the case.
            calls: [{{tool: run_full_case, args: {{case_id: long, target_companyid: 21, profile_ids: {profiles}}}}}]
            events: [{{event: profile.built, data: {{profile: p-10}}}}, {{event: step.package_zip.completed}}]
    """
    assert run(cured).problems == []


def test_a_model_that_never_stops_is_stopped(run, model, remote):
    assert "limit of 30 steps" in run(HELLO, model(*[("nowhere", {})] * 99)).problems[0]
    assert len(remote.requests) == 15


def test_a_models_bad_calls_are_refused_and_it_is_told_why(run, model, remote):
    flat = {"case_id": "flat", "target_companyid": 21, "profile_ids": []}
    calls = [("reset_password", '{"username": "jpe'), ("reset_pasword", {}), ("run_full_case", flat)]
    done = run("agent: helpdesk\nturns: [{user: Hello, calls: []}]", model(calls))
    assert ([call["status"] for call in done.calls], done.log, len(done.problems)) == (["refused"] * 3, [], 3)
    assert [json.loads(each["content"])["error"] for each in remote.requests[1]["messages"][-3:]] == [
        "The arguments are not a JSON object. Send them again.",
        "The agent helpdesk has no tool reset_pasword. Did you mean reset_password?",
        "case_id is not an argument of run_full_case. It takes __requestBody__.",
    ]


def test_context_updates_last_from_turn_to_turn(run):
    scenario = """
        agent: clerk
        context: {note: first}
        turns:
          - {user: One, calls: [{tool: remember, args: {note: second}, expect: {result: {before: first}}}]}
          - {user: Two, calls: [{tool: remember, args: {note: third}, expect: {result: {before: second}}}]}
    """
    assert run(scenario).problems == []
    call = "{tool: remember, args: {note: a}, expect: {result: {before: null}}}"
    assert run(f"calls: [{call}, {call}]").problems == []


def test_text_that_utf8_cannot_carry_does_not_stop_the_suite(run, model):
    def reply(message):
        return Response(json.dumps({"choices": [{"message": message}]}), media_type="application/json")

    calls = [{"function": {"name": name, "arguments": '{"rows": "\\ud800"}'}} for name in ("count_rows", "\ud800")]
    parts = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Hi"}]
    done = run(HELLO, model(reply({"content": "\ud800", "tool_calls": calls}), reply({"content": parts})))
    assert ([call["status"] for call in done.calls], done.answers) == (["refused", "refused"], ["Hi"])


def test_an_endpoints_fault_is_not_the_agents(run, model):
    assert "the model gave no reply" in run(HELLO, model(Response("Too long", 400))).problems[0]
    for response, message in ((Response("No", 401), "answered 401"), (Response("<html>"), "ends in /v1")):
        with pytest.raises(EndpointError, match=message):
            run(HELLO, model(response))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("collaborators: [a]", "go round in a circle: a, a"),
        ("tools: count", "tools must be a list"),
        ("tools: [count", r"a\.yaml:\d: This is not valid YAML"),
        ("guidelines: [{action: Go}]", r"guidelines\[0\]\.condition is missing"),
    ],
)
def test_a_broken_agent_says_what_is_wrong(tmp_path, text, message):
    (tmp_path / "a.yaml").write_text(f"spec_version: v1\nkind: native\nname: a\n{text}\n")
    with pytest.raises(ProjectError, match=message):
        Team("a", Agents(tmp_path), {})
