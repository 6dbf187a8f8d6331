"""Plans MCP toolkits. One cannot be updated, so it is replaced, and its agents must learn its tools' new ids."""

import json
import threading
from functools import partial

from wxokit.adk.refusals import AdkError
from wxokit.adk.tenant import Json
from wxokit.build.archives import unzipped

from .fields import Change, changes, digest
from .sources import ToolkitSource
from .state import Ref, in_parallel, mapped, refs_in
from .steps import Plan, Step

_LINKS = ("tools", "toolkits", "guidelines")


class _Journal:
    """The links that agents had to a toolkit's tools before it was deleted.

    The project's agents can be linked again from their files. For another's, this is the only record of the names,
    should the deploy be stopped between the deletion and the new links.
    """

    def __init__(self, plan: Plan) -> None:
        self._project, self._lock = plan.sources.project, threading.Lock()
        self._file = self._project.state / f"links-{digest(plan.tenant.target.url)}.json"
        try:
            self.agents: dict[str, Json] = json.loads(self._file.read_bytes())
        except FileNotFoundError:
            self.agents = {}
        except ValueError:
            raise AdkError(
                f"{self._file}: is damaged. Delete it, and check the tools of the tenant's agents."
            ) from None

    def save(self, agents: dict[str, Json]) -> None:
        """Note each agent's links. With none, it is forgotten."""
        with self._lock:
            self.agents = {id: links for id, links in (self.agents | agents).items() if links}
            draft = self._project.make_state() / f"{self._file.name}.new"
            draft.write_text(json.dumps(self.agents), encoding="utf-8")
            draft.replace(self._file)


def plan_toolkits(plan: Plan) -> None:
    journal = _Journal(plan)
    steps = in_parallel(partial(_toolkit, plan, journal), plan.sources.toolkits.values())
    plan.add(steps)
    lost = {ref for step in steps if step.action == "replace" for ref in _members(plan, step.name)}
    for row in plan.state.all("agent"):
        links = _links(plan, row, lost) or {
            key: mapped(value, _from_text) for key, value in journal.agents.get(row["id"], {}).items()
        }
        if links:
            step = Step("link", row["name"], "update", partial(_link, plan, journal, row, links))
            step.notes.append("this agent gets the toolkit's new tools. If it is live, it needs a new release")
            plan.add([step])


def _from_text(leaf: object) -> object:
    return Ref(*leaf.split("\0")[1:]) if isinstance(leaf, str) and leaf.startswith("\0") else leaf


def _as_text(leaf: object) -> object:
    return f"\0{leaf.kind}\0{leaf.name}" if isinstance(leaf, Ref) else leaf


def _members(plan: Plan, toolkit: str) -> set[Ref]:
    tools = [Ref("tool", row["name"]) for row in plan.state.all("tool") if row["name"].startswith(f"{toolkit}:")]
    return {Ref("toolkit", toolkit), *tools}


def _links(plan: Plan, agent: Json, lost: set[Ref]) -> Json:
    linked = plan.state.linked({key: agent.get(key) for key in _LINKS})
    return {key: value for key, value in linked.items() if lost.intersection(refs_in(value))}


def _link(plan: Plan, journal: _Journal, agent: Json, links: Json) -> None:
    id, gone = agent["id"], plan.state.absent(refs_in(links))
    kept = {key: [each for each in listed if each not in gone] for key, listed in links.items()}
    plan.tenant.update("native", id, plan.state.resolved(mapped(kept, lambda leaf: None if leaf in gone else leaf)))
    journal.save({id: {}})
    wanted = plan.sources.uses().get(Ref("agent", agent["name"]), gone)
    if unplanned := [ref.name for ref in gone if ref in wanted and plan.sources.has_in_a_toolkit(ref)]:
        raise AdkError(f"The agent has lost {', '.join(unplanned)}, which the toolkit's server no longer has.")


def _toolkit(plan: Plan, journal: _Journal, toolkit: ToolkitSource) -> Step:
    step, tenant, state = Step("toolkit", toolkit.body["name"]), plan.tenant, plan.state
    row = state.find(step.ref)
    have, mcp = state.linked(row or {}), toolkit.body["mcp"]
    held, members = have.get("mcp") or {}, _members(plan, step.name)
    mcp = mcp | {"connections": mcp["connections"] or held.get("connections") or {}}
    plan.bound.update(refs_in(mcp))

    def upload(id: str) -> None:
        if toolkit.archive:
            tenant.upload("toolkit", id, toolkit.archive)

    def create() -> None:
        body = state.resolved(toolkit.body | {"mcp": mcp})
        if row:
            journal.save(
                {
                    agent["id"]: mapped(links, _as_text)
                    for agent in state.all("agent")
                    if (links := _links(plan, agent, members))
                }
            )
            tenant.delete_toolkit(row["id"])
            for ref in members:
                state.note(ref, None)
        state.note(step.ref, id := tenant.create("toolkit", body))
        upload(id)

    if not row:
        step.action, step.run = "create", create
        return step
    # The server may spell `*` out, and `package_root` is a path on the machine that deployed it.
    skipped = {"package_root", "connections", *["tools"] * (mcp["tools"] == ["*"])}
    compared = toolkit.body | {"mcp": {key: value for key, value in mcp.items() if key not in skipped}}
    step.changes = list(changes(have, compared))
    if (held.get("connections") or {}) != mcp["connections"]:
        step.changes.append(Change("mcp.connections", held.get("connections"), mcp["connections"]))
    files = unzipped(tenant.download("toolkit", row["id"]))[0] if toolkit.archive else {}
    if toolkit.archive and not files and not step.changes:
        step.action, step.changes, step.run = "update", [Change("code")], partial(upload, row["id"])
        return step
    step.changes += [Change("code")] * (files != unzipped(toolkit.archive)[0])
    wanted = {ref for used in plan.sources.uses().values() for ref in used if ref.name.startswith(f"{step.name}:")}
    if new := sorted(ref for ref in wanted - members if ref.kind == "tool"):
        step.changes.append(Change("tools", [], new))
    if step.changes:
        step.action, step.run = "replace", create
        step.needs["--replace-toolkits"] = "an MCP toolkit cannot be updated, so it is deleted and made again"
        used = members.intersection(refs_in([_links(plan, agent, members) for agent in state.all("agent")]))
        lost = sorted(ref.name for ref in used if ref.kind == "tool" and not plan.sources.has_in_a_toolkit(ref))
        step.notes += [f"agents that use {name} lose it" for name in lost]
    return step
