"""Reads a test case of IBM's evaluation framework (1.5.2) as a scenario of one turn."""

from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from .documents import Table, read_json
from .errors import suggest
from .scenario_parts import HAND_OFF, Scenario, Step, Turn

_KEYS = ("agent", "story", "starting_sentence", "goals", "goal_details", "max_user_turns", "runtime_context")
_LABELS = ("dataset_name", "tags")
_RULES = ("strict", "optional", "ignore", "fuzzy")
_UNCHECKED = ("tool_response", "conversational_search")
_USER_TURNS = 5
# Each goal is compared with every other, and with every call.
_MOST_GOALS = 200


def whole_number(table: Table, key: str, least: int, most: int = 1_000_000) -> int | None:
    value = table.values.get(key)
    if key in table.values and (type(value) is not int or not least <= value <= most):
        raise table.error(f"must be a whole number from {least} to {most:,}", key)
    return value


def read_test_case(path: Path) -> Scenario:
    case = read_json(path)
    case.allow(*_KEYS, *_LABELS, "file_upload")
    details = [Table(each, path, f"goal_details[{n}]") for n, each in enumerate(case.require("goal_details", list))]
    if len(details) > _MOST_GOALS:
        raise case.error(f"has {len(details)} goals, and the limit is {_MOST_GOALS}. Split the case", "goal_details")
    goals = {goal.require("name", str): goal for goal in details}
    if len(goals) < len(details):
        raise case.error("gives two goals one name. Rename one", "goal_details")
    notes = ["file_upload is not simulated."] if case.values.get("file_upload") else []
    places: dict[str, int] = {}
    calls, keywords = [], []
    for name, earlier in _in_order(case, goals).items():
        goal = goals[name]
        if (kind := goal.require("type", str)) == "tool_call":
            calls.append(_call(goal, frozenset(places[each] for each in earlier if each in places)))
            places[name] = len(places)
        elif kind == "text":
            keywords += goal.texts("keywords") if goal.values.get("keywords") else []
        elif kind in _UNCHECKED:
            notes.append(f"the goal {name} is a {kind}, which is not checked.")
        else:
            raise goal.error(f"cannot be {kind}. {suggest(kind, ('tool_call', 'text', *_UNCHECKED))}", "type")
    if not calls and not keywords:
        raise case.error("asserts nothing. Give it a tool_call, or a text with keywords", "goal_details")
    turns = whole_number(case, "max_user_turns", 1, 100) if case.values.get("max_user_turns") is not None else None
    turn = Turn(
        case.where(),
        case.require("starting_sentence", str),
        tuple(calls),
        tuple(calls),
        say="Done.",
        answer={"contains": keywords} if keywords else {},
        story=case.get("story", str) or "",
        replies=(turns or _USER_TURNS) - 1,
    )
    context = case.get("runtime_context", dict) or {}
    return Scenario(path, agent=case.require("agent", str), turns=(turn,), context=context, notes=tuple(notes))


def _in_order(case: Table, goals: dict[str, Table]) -> dict[str, set[str]]:
    """Each goal with all that must come before it. `goals` in the file maps a goal to those that follow it."""
    order, before = case.table("goals"), {name: set[str]() for name in goals}
    for name in order.values:
        for each in (name, *order.texts(name)):
            if each not in goals:
                raise order.error(f"names {each}, which is not in goal_details. {suggest(each, goals)}")
        for follower in order.texts(name):
            before[follower].add(name)
    try:
        names = list(TopologicalSorter({name: sorted(earlier) for name, earlier in before.items()}).static_order())
    except CycleError as error:
        raise order.error(f"go round in a circle: {', '.join(error.args[1])}") from None
    for name in names:
        before[name] = before[name].union(*(before[each] for each in before[name]))
    return {name: before[name] for name in names}


def _call(goal: Table, after: frozenset[int]) -> Step:
    goal.allow("type", "name", "tool_name", "args", "arg_matching", "response", "keywords")
    tool, arguments, rules = goal.require("tool_name", str), goal.get("args", dict) or {}, goal.table("arg_matching")
    for name, rule in rules.values.items():
        if rule not in _RULES:
            raise rules.error(f"cannot be {rule}. {suggest(str(rule), _RULES)}", name)
    # A hand-off's message is the model's own wording.
    if arguments == {"IGNORE": None} or tool.startswith(HAND_OFF):
        return Step(goal.where(), tool, is_partial=True, after=after)
    return Step(goal.where(), tool, arguments, rules=rules.values, after=after)
