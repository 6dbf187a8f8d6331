"""Plans releases. The comment on each is a hash of the draft that it was made of, and of all that the agent uses."""

import json
import threading
from functools import cache, partial

from wxokit.adk import payloads
from wxokit.adk.refusals import AdkError
from wxokit.adk.tenant import Json, Tenant
from wxokit.build.archives import unzipped

from .agents import levels
from .fields import digest
from .parallel import in_parallel
from .reading import ToolSource
from .state import Ref, State
from .steps import Plan, Step
from .tools import hash_of

_TIME_LIMIT = 300
_FIELDS = {
    "agent": frozenset[str]().union(*payloads.AGENT_FIELDS.values(), ["connection_ids"]) - {"version", "change_log"},
    "tool": payloads.TOOL_FIELDS - {"version", "change_log"},
    "knowledge_base": frozenset({"description", "conversational_search_tool"}),
    "toolkit": frozenset({"python"}),
}


def plan_releases(plan: Plan, tools: dict[str, ToolSource]) -> None:
    depth = levels(plan.sources)
    changed = {step.ref for step in plan.writes if step.kind != "connection"}
    hashes = {Ref("tool", name): hash_of(tool) for name, tool in tools.items()}
    uploads = {Ref("toolkit", name): each.archive for name, each in plan.sources.toolkits.items()}
    uploads |= {Ref("agent", name): archive for name, archive in plan.sources.packages.items()}
    hashes |= {ref: digest(unzipped(archive)[0]) for ref, archive in uploads.items() if archive}
    lock, read_again = threading.Lock(), cache(lambda: State(plan.tenant, plan.sources.labels))

    def mark(state: State, agent: Ref) -> str:
        rows = sorted(state.reached([agent]).items())
        parts = [
            [row["id"], hashes.get(ref), {key: row.get(key) for key in _FIELDS.get(ref.kind, ())}] for ref, row in rows
        ]
        return f"wxokit:{digest(parts)}"

    def run(agent: Ref) -> None:
        with lock:
            state = read_again()
        _release(plan, plan.state.resolved(agent), mark(state, agent))

    def step(name: str) -> Step:
        agent = Ref("agent", name)
        step, row = Step("release", name, "create", partial(run, agent), level=depth[name]), plan.state.find(agent)
        live = plan.tenant.live_environment(row["id"]) if row else None
        if row and live and live.get("current_version") is not None:
            step.action = "update"
            if changed.isdisjoint(plan.state.reached([agent])) and _is_released(
                plan.tenant, row["id"], live, mark(plan.state, agent)
            ):
                step.action, step.run = "unchanged", None
        return step

    plan.add(in_parallel(step, [name for name, agent in plan.sources.agents.items() if agent.full["kind"] == "native"]))


def _status(tenant: Tenant, agent: str, live: Json) -> str:
    return str(tenant.release_status(agent, live["id"]).get("deployment_status"))


def _is_released(tenant: Tenant, agent: str, live: Json, mark: str) -> bool:
    version = live.get("current_version")
    return (
        version is not None
        and mark in json.dumps(tenant.released(agent, version))
        and _status(tenant, agent, live) == "success"
    )


def _release(plan: Plan, agent: str, mark: str) -> None:
    tenant = plan.tenant
    live = tenant.live_environment(agent) or tenant.add_live_environment(agent)

    def settled() -> Json | None:
        """The live environment, if it has this release once any that is under way has ended."""
        plan.wait_until(lambda: _status(tenant, agent, live) != "in_progress", _TIME_LIMIT, "The release")
        now = tenant.live_environment(agent)
        return now if now and _is_released(tenant, agent, now, mark) else None

    def has_succeeded() -> bool:
        answer = tenant.release_status(agent, live["id"])
        if answer.get("deployment_status") == "failed":
            raise AdkError(f"The release failed. The tenant says: {json.dumps(answer)}")
        return answer.get("deployment_status") == "success"

    if not settled():
        tenant.release(agent, live["id"], mark, settled)
        plan.wait_until(has_succeeded, _TIME_LIMIT, "The release")
