"""Plans agents. An update sends what the file declares, so what was set in the tenant's UI stays."""

from functools import cache
from graphlib import CycleError, TopologicalSorter
from typing import Any

from wxokit.adk.payloads import Payload
from wxokit.adk.refusals import AdkError
from wxokit.adk.tenant import MORE, Json
from wxokit.project.errors import ProjectError

from .fields import changes, is_empty, merged, surplus
from .sources import AGENT_LINKS, Sources
from .state import refs_in
from .steps import Plan, Step

#: What `--clear-fields` empties when the file leaves it out.
_BLANKS: dict[str, Any] = {key: [] for key in (*AGENT_LINKS, "guidelines", "context_variables")}
_BLANKS |= {"instructions": "", "plugins": {"agent_pre_invoke": [], "agent_post_invoke": []}}
# These travel in one object, which the tenant may replace whole.
_TOGETHER = ("starter_prompts", "welcome_content", "icon", "compaction_settings", MORE)
# A key that is gone from one of these is meant to go.
_WHOLE = ("structured_output",)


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


def _create(plan: Plan, step: Step, body: Json) -> None:
    def run() -> None:
        plan.state.note(step.ref, id := plan.tenant.create(body["kind"], plan.state.resolved(body)))
        if body.get("is_schedulable") is not None:
            # IBM's CLI sets this in a request of its own.
            plan.tenant.update("native", id, {"is_schedulable": body["is_schedulable"]})

    step.action, step.run = "create", run


def _update(plan: Plan, step: Step, agent: Payload, row: Json) -> None:
    have, want = plan.state.linked(row), plan.state.linked(agent.declared)
    want |= {key: agent.full[key] for key in _WHOLE if key in want}
    left_out = [key for key in _BLANKS if key not in want and not is_empty(have.get(key))]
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

    def run() -> None:
        plan.tenant.update(row["kind"], row["id"], plan.state.resolved(body))

    if step.changes:
        step.action, step.run = "update", run
        step.guard_blanks()
