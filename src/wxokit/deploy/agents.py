"""Plans agents. An update sends what the file declares, so what was set in the tenant's UI stays."""

from collections.abc import Callable
from functools import cache, partial
from graphlib import CycleError, TopologicalSorter
from typing import Any

from wxokit.adk.payloads import Payload
from wxokit.adk.refusals import AdkError
from wxokit.adk.tenant import MORE, Json
from wxokit.adk.transport import RequestError
from wxokit.project.errors import ProjectError

from .fields import Change, changes, is_empty, merged, surplus
from .reading import AGENT_LINKS
from .sources import Sources
from .state import Ref, refs_in
from .steps import Plan, Step

#: What `--clear-fields` empties when the file leaves it out.
_BLANKS: dict[str, Any] = {key: [] for key in (*AGENT_LINKS, "guidelines", "context_variables")}
_BLANKS |= {"instructions": "", "plugins": {"agent_pre_invoke": [], "agent_post_invoke": []}}
# These travel in one object, which the tenant may replace whole.
_TOGETHER = ("starter_prompts", "welcome_content", "icon", "compaction_settings", MORE)
# A key that is gone from one of these is meant to go.
_WHOLE = ("structured_output",)
# IBM's CLI sets these in a request of their own.
_AFTERWARDS = ("is_schedulable", "connection_ids")


def levels(sources: Sources) -> dict[str, int]:
    """How many layers of the project's collaborators are under each agent."""
    graph = {
        name: [ref.name for ref in agent.full.get("collaborators", ()) if ref.name in sources.agents]
        for name, agent in sources.agents.items()
    }
    found: dict[str, int] = {}
    try:
        for name in TopologicalSorter(graph).static_order():
            found[name] = max((found[each] + 1 for each in graph[name]), default=0)
    except CycleError as error:
        raise ProjectError(
            f"These agents are each other's collaborators: {', '.join(error.args[1][1:])}. Break the circle."
        ) from None
    return found


def plan_agents(plan: Plan) -> None:
    default_model = cache(plan.tenant.default_model)
    for name, level in levels(plan.sources).items():
        step, agent = Step("agent", name, level=level), plan.sources.agents[name]
        row, body = plan.state.find(step.ref), agent.full
        plan.bound.update(ref for ref in refs_in(body) if ref.kind == "connection")
        if row and row["kind"] != body["kind"]:
            plan.problems.append(
                f"{step.ref}: the tenant's is {row['kind']}, and not {body['kind']}. Rename one of them."
            )
        elif row:
            _update(plan, step, agent, row)
        else:
            if body["kind"] == "native" and "llm" not in body:
                if not default_model():
                    raise AdkError(
                        f"{plan.sources.labels[step.ref]}: the tenant has no default model. Name one in `llm`."
                    )
                body = body | {"llm": default_model()}
                step.notes.append(f"it gets the tenant's default model, {default_model()}")
            _create(plan, step, body)
        plan.add([step])


def _send(plan: Plan, body: Json, send: Callable[[Json], None]) -> None:
    try:
        send(resolved := plan.state.resolved(body))
    except RequestError as error:
        if "Skills not found" not in str(error):
            raise
        # Some servers take only a skill's name. IBM's CLI then does the same.
        send(resolved | {"skills": [each.name if isinstance(each, Ref) else each for each in body["skills"]]})


def _create(plan: Plan, step: Step, body: Json) -> None:
    def send(resolved: Json) -> None:
        first = {key: value for key, value in resolved.items() if key != "connection_ids"}
        plan.state.note(step.ref, id := plan.tenant.create(body["kind"], first))
        if archive := plan.sources.packages.get(step.name):
            plan.tenant.upload("native", id, archive)
        if rest := {key: resolved[key] for key in _AFTERWARDS if key in resolved}:
            plan.tenant.update("native", id, rest)

    step.action, step.run = "create", partial(_send, plan, body, send)


def _update(plan: Plan, step: Step, agent: Payload, row: Json) -> None:
    have, want = plan.state.linked(row), plan.state.linked(agent.declared)
    named = {ref.name: ref for ref in want.get("skills", ()) if isinstance(ref, Ref)}
    have["skills"] = [named.get(each, each) for each in have.get("skills") or ()]
    want |= {key: agent.full[key] for key in _WHOLE if key in want}
    archive = plan.sources.packages.get(step.name)
    # What the tenant has filled in from a custom agent's manifest is not left out.
    left_out = [key for key in _BLANKS if key not in want and not is_empty(have.get(key)) and not archive]
    if "--clear-fields" in plan.flags:
        want |= {key: _BLANKS[key] for key in left_out}
    elif left_out:
        step.notes.append(f"keeps {', '.join(left_out)}, which the file leaves out. --clear-fields blanks that")
    compared = {key: value for key, value in want.items() if key != "app_id"}
    compared |= {"guidelines": [{"tool": None} | each for each in want["guidelines"]]} if "guidelines" in want else {}
    step.changes = list(changes(have, compared))
    for key in _WHOLE:
        step.changes += surplus(have.get(key), want.get(key), key)
    body = {key: have[key] for key in _TOGETHER if have.get(key)}
    body |= {key: value if key in _WHOLE else merged(have.get(key), value) for key, value in want.items()}

    has_changes = bool(step.changes)
    # Only a custom agent has code to download.
    if archive and not (row.get("style") == "custom" and plan.has_code("native", row["id"], archive)):
        step.changes.append(Change("code"))

    def run() -> None:
        if has_changes:
            _send(plan, body, partial(plan.tenant.update, row["kind"], row["id"]))
        if archive and Change("code") in step.changes:
            plan.tenant.upload("native", row["id"], archive)

    if step.changes:
        step.action, step.run = "update", run
        step.guard_blanks()
