"""Plans MCP toolkits. One cannot be updated, so it is replaced, and its agents must learn its tools' new ids.

While it is deleted and made again, its agents use a spare copy of the new one. So the old one goes only once the new
one is known to work, and wherever a deploy is stopped, the tenant itself shows which agent uses which tool.
"""

import threading
from functools import partial

from wxokit.adk.refusals import AdkError
from wxokit.adk.tenant import Json
from wxokit.build.archives import unzipped

from .fields import Change, changes
from .sources import ToolkitSource
from .state import Ref, in_parallel, leaves, mapped, refs_in
from .steps import Plan, Step

_LINKS = ("tools", "toolkits", "guidelines")
_SPARE = "_wxokit_spare"


def plan_toolkits(plan: Plan) -> None:
    # Two toolkits may share an agent, whose lists are written whole.
    linking = threading.Lock()
    plan.add(in_parallel(lambda toolkit: _Toolkit(plan, toolkit, linking).step(), plan.sources.toolkits.values()))


def _links(agent: Json) -> Json:
    return {key: agent.get(key) or [] for key in _LINKS}


class _Toolkit:
    def __init__(self, plan: Plan, source: ToolkitSource, linking: threading.Lock) -> None:
        self._plan, self._source, self._linking = plan, source, linking
        self._name: str = source.body["name"]
        self._spare = self._name + _SPARE
        self._rows = {name: plan.state.find(Ref("toolkit", name)) for name in (self._name, self._spare)}
        self._ids = {name: row["id"] for name, row in self._rows.items() if row}
        self._have = plan.state.linked(self._rows[self._name] or self._rows[self._spare] or {})
        mcp, held = source.body["mcp"], self._have.get("mcp") or {}
        self._mcp = mcp | {"connections": mcp["connections"] or held.get("connections") or {}}

    def step(self) -> Step:
        step, archive = Step("toolkit", self._name), self._source.archive
        self._plan.bound.update(refs_in(self._mcp))
        if self._name not in self._ids:
            step.action, step.run = "create", partial(self._finish, upload=False)
        else:
            step.changes = self._changes()
            files = unzipped(self._plan.tenant.download("toolkit", self._ids[self._name]))[0] if archive else {}
            if archive and not files and not step.changes:
                step.action, step.changes, step.run = "update", [Change("code")], partial(self._finish, upload=True)
            elif changed := [*step.changes, *[Change("code")] * (files != unzipped(archive)[0]), *self._gains()]:
                step.action, step.changes, step.run = "replace", changed, partial(self._replace, upload=not files)
                step.needs["--replace-toolkits"] = "an MCP toolkit cannot be updated, so it is deleted and made again"
                step.notes += self._consequences()
            elif self._spare in self._ids:
                step.action, step.run = "update", partial(self._finish, upload=False)
        if self._spare in self._ids:
            step.notes.append(f"an earlier deploy left {self._spare}. Its agents are linked back, and it is deleted")
        return step

    def _changes(self) -> list[Change]:
        mcp, held = self._mcp, self._have.get("mcp") or {}
        # The server may spell `*` out, and `package_root` is a path on the machine that deployed it.
        skipped = {"package_root", "connections", "args", *["tools"] * (mcp["tools"] == ["*"])}
        compared = self._source.body | {"mcp": {key: value for key, value in mcp.items() if key not in skipped}}
        exact = [key for key in ("connections", "args") if (held.get(key) or None) != (mcp.get(key) or None)]
        found = [*changes(self._have, compared), *(Change(f"mcp.{key}", held.get(key), mcp.get(key)) for key in exact)]
        # The tenant's URL may hold an earlier secret.
        hidden = "mcp.server_url" if self._source.secrets else None
        return [Change(each.field) if each.field == hidden else each for each in found]

    def _members(self) -> set[Ref]:
        names = [row["name"] for row in self._plan.state.all("tool") if row["name"].startswith(f"{self._name}:")]
        return {Ref("toolkit", self._name), *(Ref("tool", name) for name in names)}

    def _gains(self) -> list[Change]:
        used = {ref for refs in self._plan.sources.uses().values() for ref in refs} - self._members()
        new = sorted(ref for ref in used if ref.kind == "tool" and ref.name.startswith(f"{self._name}:"))
        return [Change("tools", [], new)] if new else []

    def _consequences(self) -> list[str]:
        state, members, notes = self._plan.state, self._members(), []
        for agent in state.all("agent"):
            if used := members.intersection(refs_in(state.linked(_links(agent)))):
                lost = [ref.name for ref in used if ref.kind == "tool" and not self._plan.sources.has_in_a_toolkit(ref)]
                loses = f", and loses {', '.join(sorted(lost))}" * bool(lost)
                notes.append(f"agent {agent['name']} is linked again{loses}. If it is live, it needs a new release")
        return sorted(notes)

    def _replace(self, *, upload: bool) -> None:
        if self._spare in self._ids:
            # It is from an earlier deploy, and may have other settings.
            self._finish(upload=upload)
        self._create(self._spare)
        self._retire(self._name, self._spare)
        self._finish(upload=False)

    def _finish(self, *, upload: bool) -> None:
        if self._name not in self._ids:
            self._create(self._name)
        elif upload:
            self._upload(self._name)
        self._retire(self._spare, self._name)

    def _create(self, name: str) -> None:
        body = self._plan.state.resolved(self._source.body | {"name": name, "mcp": self._mcp})
        self._ids[name] = self._plan.tenant.create("toolkit", body)
        self._plan.state.note(Ref("toolkit", name), self._ids[name])
        self._upload(name)

    def _upload(self, name: str) -> None:
        if self._source.archive:
            self._plan.tenant.upload("toolkit", self._ids[name], self._source.archive)

    def _retire(self, old: str, new: str) -> None:
        """Link the agents of one toolkit to the other, and delete it."""
        if old not in self._ids:
            return
        tenant = self._plan.tenant
        tools = {row["id"]: row["name"] for row in tenant.rows("tool")}
        ids = {name: id for id, name in tools.items()}
        names = {id: name.removeprefix(f"{old}:") for id, name in tools.items() if name.startswith(f"{old}:")}
        moves = {id: ids.get(f"{new}:{name}") for id, name in names.items()} | {self._ids[old]: self._ids[new]}
        lacking = {id: Ref("tool", f"{self._name}:{name}") for id, name in names.items() if not moves[id]}
        with self._linking:
            agents = [agent for agent in tenant.rows("native") if not moves.keys().isdisjoint(leaves(_links(agent)))]
            for agent in agents:
                self._check(agent, lacking)
            for agent in agents:
                links = {key: listed for key, listed in _links(agent).items() if moves.keys() & leaves(listed)}
                kept = {key: [each for each in listed if each not in list(lacking)] for key, listed in links.items()}
                tenant.update("native", agent["id"], mapped(kept, lambda leaf: moves.get(leaf, leaf)))
        tenant.delete_toolkit(self._ids.pop(old))
        for name in names.values():
            self._plan.state.note(Ref("tool", f"{old}:{name}"), None)

    def _check(self, agent: Json, lacking: dict[str, Ref]) -> None:
        """An agent loses only what the plan showed, or what its own file no longer lists."""
        sources = self._plan.sources
        declared = sources.agents[agent["name"]].declared if agent["name"] in sources.agents else {}
        wanted = refs_in(mapped(_links(agent | declared), lambda leaf: lacking.get(leaf, leaf)))
        used = {lacking[id] for id in leaves(_links(agent)) if id in lacking}
        if lost := {ref.name for ref in used.intersection(wanted) if sources.has_in_a_toolkit(ref)}:
            raise AdkError(
                f"Agent {agent['name']} would lose {', '.join(sorted(lost))}, which the toolkit's server no longer "
                "has. Remove that from the agent, or from the toolkit's `tools`."
            )
