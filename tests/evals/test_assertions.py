"""Each kind of assertion passes for a sound agent, and fails for one that is broken in that way."""

import copy
import json
from importlib.resources import files

import pytest

from wxokit.project.errors import ProjectError
from wxokit.project.scenarios import EVENT_FIELDS, read_scenario

RESET = ("reset_password", {"username": "jperez", "notify": False})
ADMIN = ("reset_password", {"username": "admin"})
CONTACT = ("crm__get_contact", {"email": "buyer@example.com"})
DEAL = ("crm__update_deal", {"deal_id": 301, "stage": "won"})
APPROVE = ("approve_case", {"path_case_id": "none", "__requestBody__": {"approved": True}})
STATUS = ("get_case_status", {"path_case_id": "none"})
HAND_OFF = ("chat_with_collaborator_helpdesk", {"message": "Go."})
CASE = {"case_id": "any-profile", "target_companyid": 21}

CALL = {"tool": "reset_password", "args": RESET[1]}
TWO = [CALL, {"tool": "crm:update_deal", "args": DEAL[1]}]


def scenario(agent="helpdesk", top=None, **turn):
    return json.dumps({"agent": agent, "turns": [{"user": "Go.", "calls": [CALL]} | turn]} | (top or {}))


def reset(**arguments):
    return "reset_password", {"username": "jperez", **arguments}


# The scenario, the replies of a model that passes it, those of one that fails it, and what is said then.
CASES = {
    "a missing call": (scenario(), [RESET], ["I have reset it."], "reset_password: was not called"),
    "a wrong value": (scenario(), [RESET], [(ADMIN[0], RESET[1] | ADMIN[1])], 'expected "jperez", got "admin"'),
    "a dropped argument": (scenario(), [reset(notify="false")], [reset()], "expected false, got true by default"),
    "exact": (
        scenario(calls=[{"tool": "reset_password", "args": reset()[1]}]),
        [reset(notify=True)],
        [RESET],
        "args.notify: expected true, got false",
    ),
    "partial": (
        scenario(calls=[{"tool": "reset_password", "args": reset()[1], "match": "partial"}]),
        [RESET],
        [ADMIN],
        "args.username",
    ),
    "ignore": (scenario(calls=[CALL | {"ignore": "notify"}]), [reset()], [ADMIN], "args.username"),
    "order": (scenario(calls=TWO), [RESET, DEAL], [DEAL, RESET], "order: expected it after reset_password"),
    "any order": (scenario(calls=TWO, order="any"), [DEAL, RESET], [RESET], "crm:update_deal: was not called"),
    "a loose and a strict call": (
        scenario(calls=["reset_password", CALL], order="any"),
        [RESET, ADMIN],
        [ADMIN, ADMIN],
        "args.username",
    ),
    "a double reset": (scenario(), [RESET], [RESET, RESET], "reset_password: the call was not expected"),
    "an extra approval": (scenario(), [STATUS, CONTACT, RESET], [RESET, APPROVE], "approve_case: the call was not"),
    "an extra MCP write": (scenario(), [[RESET, CONTACT]], [[RESET, DEAL]], "crm:update_deal: the call was not"),
    "read-only by default only": (
        scenario("clerk", calls=[]),
        [("count_rows", {})],
        [("purge", {})],
        "purge: the call was not expected, and it is not read-only",
    ),
    "allow": (
        scenario(top={"allow": [{"tool": "reset_password", "args": reset()[1]}]}),
        [RESET, RESET],
        [RESET, ADMIN],
        "was not expected",
    ),
    "forbid": (scenario(top={"forbid": ["crm:get_contact"]}), [RESET], [CONTACT, RESET], "the call is forbidden"),
    "forbid, however it is sent": (
        scenario(top={"allow": ["reset_password"], "forbid": [{"tool": ADMIN[0], "args": ADMIN[1]}]}),
        [RESET, reset()],
        [RESET, (ADMIN[0], {"arguments": ADMIN[1]})],
        "the call is forbidden",
    ),
    "forbid, by a short name": (
        scenario(top={"forbid": [{"tool": "get_case_status", "args": {"case_id": "none"}}]}),
        [RESET, (STATUS[0], {"path_case_id": "other"})],
        [RESET, STATUS],
        "the call is forbidden",
    ),
    "forbid, though the tool repairs nothing": (
        scenario("clerk", {"allow": ["purge"], "forbid": [{"tool": "purge", "args": {"everything": True}}]}, calls=[]),
        [("purge", {})],
        [("purge", {"everything": "true"})],
        "the call is forbidden",
    ),
    "forbid, for a collaborator too": (
        scenario("clerk", {"forbid": ["crm:get_contact"]}),
        [HAND_OFF, RESET],
        [HAND_OFF, RESET, CONTACT],
        "the call is forbidden",
    ),
    "<IGNORE> in a list": (
        scenario(calls=[{"tool": "run_full_case", "args": CASE | {"profile_ids": ["<IGNORE>"]}}]),
        [("run_full_case", {"__requestBody__": CASE | {"profile_ids": ["p-1"]}})],
        [("run_full_case", {"__requestBody__": CASE | {"profile_ids": ["p-1", "p-2"]}})],
        "args.profile_ids: expected",
    ),
    "max_calls": (scenario(top={"max_calls": 2}), [CONTACT, RESET], [CONTACT, CONTACT, RESET], "at most 2, got 3"),
    "status": (scenario(calls=["reset_password"]), [RESET], [reset(username="x")], "expected completed, got failed"),
    "result": (
        scenario(calls=[{"tool": "reset_password", "expect": {"result": {"notified": False}}}]),
        [RESET],
        [reset()],
        "result.notified: expected false, got true",
    ),
    "polling": (
        scenario("clerk", calls=[{"tool": "count", "expect": {"result": 3}}]),
        [("count_rows", {"rows": 1}), ("count_rows", {"rows": 2})],
        [("count_rows", {"rows": 1})] * 2,
        "result: expected 3, got 2",
    ),
    "contains": (scenario(answer={"contains": "JPerez"}), [RESET, "For jperez."], [RESET, "Done."], 'hold "JPerez"'),
    "excludes": (scenario(answer={"excludes": "sorry"}), [RESET], [RESET, "Sorry!"], 'be without "sorry"'),
    "matches": (scenario(answer={"matches": "^Done"}), [RESET], [RESET, "Not Done."], 'match "^Done"'),
    "events": (
        scenario(calls=["reset_password"], events=[{"event": "password.reset", "data": {"username": "jperez"}}]),
        [RESET],
        [ADMIN],
        'events[0].data.username: expected "jperez", got "admin"',
    ),
    "forbid_events": (
        scenario(calls=["reset_password"], forbid_events=[{"kind": "audit", "data": ADMIN[1]}]),
        [RESET],
        [ADMIN],
        "forbid_events[0]: password.reset was written",
    ),
}


@pytest.mark.parametrize(("text", "sound", "broken", "message"), CASES.values(), ids=CASES)
def test_an_assertion_tells_a_sound_agent_from_a_broken_one(run, model, text, sound, broken, message):
    assert run(text, model(*sound)).problems == []
    assert message in "\n".join(run(text, model(*broken)).problems)


def test_the_diff_shows_expected_against_actual_calls(run, model):
    done = run(scenario(calls=TWO), model(CONTACT, ADMIN, DEAL, DEAL))
    assert done.diff == [
        '~ crm:get_contact {"email": "buyer@example.com"}',
        '- reset_password {"username": "jperez", "notify": false}',
        '+ reset_password {"username": "admin"}',
        '  crm:update_deal {"deal_id": 301, "stage": "won"}',
        '+ crm:update_deal {"deal_id": 301, "stage": "won"}',
    ]


def test_a_script_finds_an_agent_that_lacks_the_tool(run):
    assert "The agent chain has no tool reset_password" in run(scenario("chain")).problems[0]
    refused = scenario("chain", calls=[CALL | {"expect": {"status": "refused"}}])
    assert "The agent chain has no tool reset_password" in run(refused).problems[0]


def test_a_pass_says_what_failed_on_the_way_and_what_it_could_not_see(run, model):
    done = run(scenario(), model(STATUS, RESET, "All is well."))
    assert (done.problems, done.notes[0].startswith("get_case_status failed")) == ([], True)
    done = run(scenario("chain", calls=["upload"], forbid_events=[{"status": "failed"}]))
    assert done.notes == ["forbid_events cannot see upload, since plain @tool writes no events."]


def test_an_event_from_before_a_scenario_is_not_its_own(run, bench):
    late = run(scenario()).log[0].outcome.events
    with bench.sandbox.journal.path.open("a") as journal:
        journal.writelines(f"{json.dumps(event)}\n" for event in late)
    assert run("calls: [{tool: count, expect: {events: [{event: password.reset}]}}]").problems


def test_a_scenario_may_name_each_field_of_an_event():
    schema = json.loads((files("wxokit") / "event.schema.json").read_text(encoding="utf-8"))
    assert set(EVENT_FIELDS) == set(schema["properties"])


def test_a_script_may_differ_from_what_is_expected(run):
    assert "was not expected" in run(scenario(script=[CALL, CALL])).problems[0]


def test_a_scripts_answer_comes_from_the_tools_or_is_not_checked(run):
    admin = [{"tool": ADMIN[0], "args": ADMIN[1]}]
    for say in ({}, {"say": "I reset ${username}."}):
        assert run(scenario(answer={"contains": "jperez"}, **say)).problems == []
        assert "answer: expected" in run(scenario(calls=admin, answer={"contains": "jperez"}, **say)).problems[0]
    assert "no result of this turn has the field user" in run(scenario(say="${user}")).problems[0]
    assert "was not checked" in run(scenario(say="jperez", answer={"contains": "jperez"})).notes[0]


def test_no_report_holds_a_secret_that_a_tool_hid(run, model):
    def repeat_the_pin(messages):
        return f"Here you are: {json.loads(messages[-1]['content'])['pin']}."

    done = run(
        scenario("clerk", calls=["issue_card"], answer={"contains": "never"}),
        model(("issue_card", {"holder": "a"}), repeat_the_pin),
    )
    assert done.answers == ["Here you are: [redacted]."]
    assert done.log[0].outcome.result["pin"] not in json.dumps([done.explanation(), done.calls])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (scenario(top={"forbid": ["aprove_case"]}), "there is no tool aprove_case. Did you mean approve_case?"),
        (scenario(top={"forbid": [{"tool": ADMIN[0], "args": {"user": "admin"}}]}), "has no argument user"),
        (scenario(calls=[CALL | {"ignore": "notfy"}]), "has no argument notfy. Did you mean notify?"),
        (scenario("helpdsk"), "there is no agent helpdsk. Did you mean helpdesk?"),
        (
            scenario(top={"stubs": [{"connection": "ad"}]}),
            "no Python or OpenAPI tool that was built has a connection ad",
        ),
    ],
)
def test_a_misspelt_name_cannot_pass_unseen(run, text, message):
    assert message in run(text).problems[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("agent: a\nturns: [{user: Hi}]", "it.yaml:2: turns assert nothing"),
        ("agent: a\nturns:\n  - user: Hi\n    calls:", "turns assert nothing"),
        ("agent: a\nturns: [{user: Hi, script: [t], say: Bye}]\nallow: [t]", "turns assert nothing"),
        ("turns: [{user: Hi, calls: []}]", "agent is missing"),
        ("agent: a\nturns: [{user: Hi, call: []}]", "turns[0].call is not a known key. Did you mean calls?"),
        ("agent: a\nturns: [{user: 4711, calls: []}]", "turns[0].user must be text. Put it in quotes"),
        ("agent: a\ncalls: [t]", "calls does not go with `agent`"),
        ("calls: [{tool: t, expect: {result: 1}}]\nforbid: [t]", "forbid goes with `agent` and `turns`"),
        (scenario(top={"forbidden": []}), "Did you mean forbid?"),
        (scenario(top={"max_calls": "3"}), "max_calls must be a whole number"),
        (scenario(top={"max_steps": 10**9}), "max_steps must be a whole number from 1 to 1,000"),
        (scenario(calls=[CALL | {"match": "fuzzy"}]), "calls[0].match cannot be fuzzy"),
        (scenario(forbid_events=[{"evnt": "a"}]), "forbid_events[0].evnt is not a known key. Did you mean event?"),
        (scenario(forbid_events=[{"status": "faild"}]), "status cannot be faild. Did you mean failed?"),
        (scenario(order="loose"), "order cannot be loose"),
        (scenario(answer={}), "answer needs contains"),
        (scenario(answer={"contains": []}), "answer.contains is empty"),
        (scenario(answer={"matches": "("}), "is not a regular expression"),
        (scenario(top={"faults": [{"tool": "t", "fault": "slow"}]}), "must be timeout, bad_json or an HTTP status"),
        (scenario(top={"stubs": [{"connection": "c", "request": "/a?b=1"}]}), "a path with no query"),
        (scenario(top={"stubs": [{"connection": "c", "headers": {"A": "b\r\nC: d"}}]}), "HTTP cannot carry"),
    ],
)
def test_a_mistake_in_a_scenario_is_an_error(tmp_path, text, message):
    (tmp_path / "it.yaml").write_text(text)
    with pytest.raises(ProjectError) as raised:
        read_scenario(tmp_path / "it.yaml")
    assert message in str(raised.value)


def test_lint_checks_the_names_and_counts_a_turn_as_coverage(small, wxokit):
    small(
        {
            "evals/a.yaml": """\
                agent: clerc
                turns:
                  - user: Go.
                    calls: [count, {tool: remember, expect: {status: failed}}, chat_with_collaborator_nobody]
                forbid: [purge, purje]
                """,
            "evals/b.yaml": "agent: clerk\nturns: [{user: Hi}]",
        }
    )
    rules = "unknown-tool,unknown-agent,unknown-collaborator,invalid-scenario,missing-scenario"
    found = json.loads(wxokit("lint", "--format", "json", "--select", rules, code=1).stdout)["findings"]
    assert [(each["path"], each["line"], each["rule"]) for each in found if each["path"].startswith("evals")] == [
        ("evals/a.yaml", 1, "unknown-agent"),
        ("evals/a.yaml", 4, "unknown-collaborator"),
        ("evals/a.yaml", 5, "unknown-tool"),
        ("evals/b.yaml", 2, "invalid-scenario"),
    ]
    uncovered = " ".join(each["message"] for each in found if each["rule"] == "missing-scenario")
    assert [f"`{name}`" in uncovered for name in ("count", "remember", "purge")] == [False, True, True]


IBM_CASE = {
    "agent": "helpdesk",
    "story": "You are jperez, and have lost your password.",
    "starting_sentence": "Reset my password.",
    "max_user_turns": 1,
    "goals": {"reset": ["summarize"]},
    "goal_details": [
        {"type": "tool_call", "name": "reset", "tool_name": "reset_password", "args": {"username": "jperez"}},
        {"type": "text", "name": "summarize", "response": "It is reset for jperez.", "keywords": ["jperez"]},
    ],
}


def ibm_case(**goal):
    case = copy.deepcopy(IBM_CASE)
    case["goal_details"][0] |= goal
    return case


FUZZY = ibm_case(args={"username": " JPerez", "notify": False}, arg_matching={"username": "fuzzy"})
OPTIONAL = ibm_case(args=RESET[1], arg_matching={"notify": "optional"})
IBM_CASES = {
    "the right call": (IBM_CASE, [reset()], True),
    "a double reset": (IBM_CASE, [reset(), reset()], False),
    "a reset of admin too": (IBM_CASE, [reset(), ADMIN], False),
    "an extra approval": (IBM_CASE, [reset(), APPROVE], False),
    "strict minds case": (ibm_case(args={"username": "JPEREZ"}), [reset()], False),
    "strict minds extra arguments": (IBM_CASE, [RESET], False),
    "key order is nothing": (ibm_case(args={"notify": False, "username": "jperez"}), [RESET], True),
    "an omitted default": (ibm_case(args={"username": "jperez", "notify": True}), [reset()], True),
    "fuzzy": (FUZZY, [RESET], True),
    "fuzzy does not match anything": (FUZZY, [(ADMIN[0], RESET[1] | ADMIN[1])], False),
    "fuzzy skips no later argument": (FUZZY, [reset(notify=True)], False),
    "optional, left out": (OPTIONAL, [reset()], True),
    "optional, wrong": (OPTIONAL, [reset(notify=True)], False),
    "<IGNORE>": (ibm_case(args={"username": "<IGNORE>"}), [ADMIN], True),
    "ignore": (ibm_case(arg_matching={"username": "ignore"}), [ADMIN], True),
    "a missing keyword": (IBM_CASE, [reset(), "Done."], False),
    "a toolkit's tool": (ibm_case(tool_name="update_deal", args=DEAL[1]), [DEAL], True),
}


@pytest.mark.parametrize(("case", "calls", "passes"), IBM_CASES.values(), ids=IBM_CASES)
def test_ibms_test_cases_are_judged_without_its_faults(run, model, case, calls, passes):
    done = run(case, model(*calls, "It is done for jperez."))
    assert (not done.problems, len(done.calls) > 0) == (passes, True), done.problems


def test_ibms_goals_give_the_order_even_through_a_text(run, model):
    case = copy.deepcopy(IBM_CASE)
    case["goal_details"].insert(0, {"type": "tool_call", "name": "deal", "tool_name": DEAL[0], "args": DEAL[1]})
    case["goals"]["summarize"] = ["deal"]
    assert [call["tool"] for call in run(case).calls] == ["reset_password", "crm:update_deal"]
    assert "order: expected it after reset_password" in run(case, model(DEAL, reset(), "jperez")).problems[0]
    case["goals"]["deal"] = ["reset"]
    assert "goals go round in a circle" in run(case).problems[0]


def test_ibms_goals_have_a_limit(run):
    def chain(count):
        goals = [{"type": "text", "name": str(n), "keywords": ["done"]} for n in range(count)]
        return IBM_CASE | {"goal_details": goals, "goals": {str(n): [str(n + 1)] for n in range(count - 1)}}

    assert run(chain(200)).problems == []
    assert "goal_details has 201 goals, and the limit is 200" in run(chain(201)).problems[0]


def test_the_model_plays_the_user_of_ibms_story(run, model, remote):
    replies = "What is your username?", "It is jperez.", reset(), "Done, jperez."
    assert run(IBM_CASE | {"max_user_turns": 3}, model(*replies)).problems == []
    as_user = remote.requests[1]
    assert ("tools" in as_user, IBM_CASE["story"] in as_user["messages"][0]["content"]) == (False, True)
    assert len(remote.requests) == len(replies)
