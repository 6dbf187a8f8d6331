"""Reads a tenant, and says what would make it match a project. Nothing is written."""

from collections.abc import Iterable

from wxokit.adk.tenant import Tenant
from wxokit.adk.transport import expecting_answers
from wxokit.project.errors import UsageError

from .agents import plan_agents
from .connections import plan_connections
from .knowledge import plan_knowledge_bases
from .releases import plan_releases
from .sources import Sources
from .state import Ref, State
from .steps import Plan, Step
from .toolkits import plan_toolkits
from .tools import plan_tools

#: IBM's CLI says that importing a flow brings this, so a new tenant may not have it until then.
_FLOW_STATUS = Ref("tool", "i__get_flow_status_intrinsic_tool__")


@expecting_answers()
def make_plan(sources: Sources, tenant: Tenant, flags: Iterable[str] = ()) -> Plan:
    if "--live" in (flags := frozenset(flags)) and tenant.target.is_local:
        raise UsageError("Developer Edition has only a draft environment. Leave out --live.")
    uses = sources.uses()
    used = {ref for refs in uses.values() for ref in refs}
    plan = Plan(sources, State(tenant, [*sources.labels, *used]), flags)
    plan_toolkits(plan)
    tools = plan_tools(plan)
    plan_knowledge_bases(plan)
    plan_agents(plan)
    planned = {step.ref for step in plan.steps}
    if plan.is_live:
        # An agent goes live with others' tools too.
        plan.bound.update(plan.state.reached(used - planned - sources.labels.keys()))
    plan_connections(plan)
    if plan.is_live:
        plan_releases(plan, tools)
    plan.add(
        Step("file", label, "skip", needs={"--skip-unsupported": f"{what} must be imported with `orchestrate`"})
        for label, what in sources.unsupported.items()
    )
    _check_workspaces(plan)
    if any("flow" in tool.spec["binding"] for tool in tools.values()):
        planned.add(_FLOW_STATUS)
    for user, refs in uses.items():
        for ref in refs:
            if sources.is_dropped(ref):
                plan.problems.append(f"{sources.labels[user]}: {ref} is not among that toolkit's tools. Remove it.")
            elif not (plan.state.find(ref) or ref in planned or ref in sources.labels or sources.has_in_a_toolkit(ref)):
                plan.problems.append(
                    f"{sources.labels[user]}: {ref} is neither in the project nor on the tenant. "
                    "Add it, or correct the name."
                )
    plan.steps.sort(key=lambda step: (step.stage, step.name))
    return plan


def _check_workspaces(plan: Plan) -> None:
    """IBM's CLI would take the active workspace over a file's, and a file's only where none is active."""
    tenant = plan.tenant
    for label, name in plan.sources.workspaces.items():
        if name.lower() == tenant.workspace_name.lower():
            continue
        if tenant.target.has_workspaces:
            plan.problems.append(
                f"{label}: is for the workspace {name!r}, and this deploy is to {tenant.workspace_name!r}. "
                "Set WXO_WORKSPACE, or remove the file's `workspace`."
            )
        else:
            plan.warnings.append(f"{label}: its workspace {name!r} is passed over, since this tenant has none.")
    here = tenant.workspace.get("workspace_id")
    for step in plan.writes if here else ():
        if ((plan.state.find(step.ref) or {}).get("workspace_id") or here) != here:
            step.notes.append(f"it is not in {tenant.workspace_name!r}, and is changed for all who share it")
