"""Plans toolkits. A Python one is updated in place. An MCP one cannot be, so it is replaced.

Its agents must then learn its tools' new ids. While it is deleted and made again, they use a spare copy of the new one.
So the old one goes only once the new one is known to work, and wherever a deploy is stopped, the tenant itself shows
which agent uses which tool.
"""

import threading
from functools import partial

from wxokit.adk.refusals import AdkError
from wxokit.adk.tenant import Json
from wxokit.build.archives import unzipped

from .fields import Change, changes, differences, marked, unmarked
from .parallel import in_parallel
from .reading import ToolkitSource
from .state import Ref, leaves, mapped, refs_in
from .steps import Plan, Step

_LINKS = ("tools", "toolkits", "guidelines")
_SPARE = "_wxokit_spare"
#: The mark of an MCP toolkit that takes all its server's tools. The tenant may spell `*` out.
_ALL = "all_tools"
#: What the tenant's list of tools shows of those in a Python toolkit.
_SHOWN = ("description", "permission", "input_schema", "output_schema")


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
        self._kind = "python" if "python" in source.body else "mcp"
        self._held: Json = self._have.get(self._kind) or {}
        self._body = self._wanted()

    def _wanted(self) -> Json:
        source = self._source
        body, part = dict(source.body), source.body[self._kind]
        connections = self._plan.connections(part["connections"], self._held, observable=source.observable)
        body[self._kind] = part = part | {"connections": connections}
        if self._kind == "python":
            bound = {"connections": connections} if connections else {}
            part["tools"] = [tool | {"binding": tool["binding"] | bound} for tool in part["tools"]]
            if version := self._held.get("python_version"):
                part.setdefault("python_version", version)
            if self._held.get("env"):
                # What a PATCH leaves out may stay.
                part.setdefault("env", {})
        elif source.tools == ["*"]:
            body["description"] = marked(body["description"], _ALL)
        return body

    def step(self) -> Step:
        step = Step("toolkit", self._name)
        self._plan.bound.update(refs_in(self._body))
        if self._name not in self._ids:
            step.action, step.run = "create", partial(self._finish, upload=False)
        elif self._kind == "python" and self._held:
            self._plan_update(step)
        else:
            self._plan_replacement(step)
        if self._spare in self._ids:
            step.notes.append(f"an earlier deploy left {self._spare}. Its agents are linked back, and it is deleted")
            if not step.run:
                step.action, step.run = "update", partial(self._finish, upload=False)
        return step

    def _plan_update(self, step: Step) -> None:
        state, python = self._plan.state, self._body["python"]
        step.changes = self._settings()
        step.guard_blanks()
        held, given = self._held.get("env") or {}, python.get("env") or {}
        # Their values may be secrets.
        step.changes += [Change(f"environment.{key}") for key in held | given if held.get(key) != given.get(key)]
        if blanked := [f"environment.{key}" for key in held if given.get(key) in (None, "") and held[key]]:
            step.needs["--clear-fields"] = f"this blanks {', '.join(blanked)}"
        members = {ref.name.partition(":")[2]: state.find(ref) or {} for ref in self._members() if ref.kind == "tool"}
        if members.keys() != set(self._source.tools):
            step.changes.append(Change("tools", sorted(members), sorted(self._source.tools)))
        for tool in python["tools"]:
            if row := members.get(tool["name"]):
                have, want = ({key: each[key] for key in _SHOWN if key in tool and key in each} for each in (row, tool))
                step.changes += differences(have, want, f"{tool['name']}.")
        if not self._plan.has_code("toolkit", self._ids[self._name], self._source.archive or b""):
            step.changes.append(Change("code"))
        gone = {row["id"]: Ref("tool", row["name"]) for name, row in members.items() if name not in self._source.tools}
        if gone:
            step.needs["--delete-tools"] = f"this deletes {', '.join(sorted(ref.name for ref in gone.values()))}"
            step.notes += self._consequences(set(gone.values()))
            self._keep_plugins(set(gone.values()))
        if step.changes:
            step.action, step.run = "update", partial(self._update, gone)

    def _plan_replacement(self, step: Step) -> None:
        archive, other = self._source.archive, "mcp" if self._kind == "python" else "python"
        step.changes = self._settings() + self._taken() if self._held else [Change("kind", other, self._kind)]
        files = unzipped(self._plan.tenant.download("toolkit", self._ids[self._name]))[0] if archive else {}
        if archive and not files and not step.changes:
            step.action, step.changes, step.run = "update", [Change("code")], partial(self._finish, upload=True)
        elif changed := [*step.changes, *[Change("code")] * (files != unzipped(archive)[0]), *self._gains()]:
            step.action, step.changes, step.run = "replace", changed, partial(self._replace, upload=not files)
            step.needs["--replace-toolkits"] = "an MCP toolkit cannot be updated, so it is deleted and made again"
            step.notes += self._consequences(self._members())
            self._keep_plugins(self._members())

    def _settings(self) -> list[Change]:
        kind, part = self._kind, self._body[self._kind]
        have = self._have | {"description": unmarked(self._have.get("description"))[0]}
        # `package_root` is a path on the machine that deployed it.
        skipped = {"package_root", "connections", "args", "metadata", "tools", "env"}
        compared = {key: value for key, value in part.items() if key not in skipped}
        top = {key: value for key, value in self._source.body.items() if key != kind}
        found = [*changes(have, top), *changes(self._held, compared, f"{kind}.")]
        for key in ("connections", "args"):
            if (self._held.get(key) or None) != (part.get(key) or None):
                found.append(Change(f"{kind}.{key}", self._held.get(key), part.get(key)))
        # The tenant's URL may hold an earlier secret.
        hidden = "mcp.server_url" if self._source.secrets else None
        return [Change(each.field) if each.field == hidden else each for each in found]

    def _taken(self) -> list[Change]:
        """The changes to the tools that an MCP toolkit takes, and to the context that it is given."""
        takes_all = unmarked(self._have.get("description"))[1] == _ALL or not self._held.get("tools")
        have, want = (
            {"tools": each.get("tools"), "allowed_context": (each.get("metadata") or {}).get("allowed_context") or []}
            for each in (self._held, self._body["mcp"])
        )
        have |= {"tools": ["*"]} if takes_all else {}
        return list(changes(have, want, "mcp."))

    def _members(self) -> set[Ref]:
        names = [row["name"] for row in self._plan.state.all("tool") if row["name"].startswith(f"{self._name}:")]
        return {Ref("toolkit", self._name), *(Ref("tool", name) for name in names)}

    def _gains(self) -> list[Change]:
        used = {ref for refs in self._plan.sources.uses().values() for ref in refs} - self._members()
        new = sorted(ref for ref in used if ref.kind == "tool" and ref.name.startswith(f"{self._name}:"))
        return [Change("tools", [], new)] if new else []

    def _consequences(self, members: set[Ref]) -> list[str]:
        state, notes = self._plan.state, []
        for agent in state.all("agent"):
            if used := members.intersection(refs_in(state.linked(_links(agent)))):
                lost = [ref.name for ref in used if ref.kind == "tool" and not self._plan.sources.has_in_a_toolkit(ref)]
                loses = f", and loses {', '.join(sorted(lost))}" * bool(lost)
                notes.append(f"agent {agent['name']} is linked again{loses}. If it is live, it needs a new release")
        return sorted(notes)

    def _keep_plugins(self, deleted: set[Ref]) -> None:
        """A plug-in may be what guards its agent, so only that agent's own file takes it away."""
        state, agents = self._plan.state, self._plan.sources.agents
        for agent in state.all("agent"):
            declared = agents[agent["name"]].declared if agent["name"] in agents else {}
            used = deleted.intersection(refs_in(state.linked(agent.get("plugins") or {})))
            if used and "plugins" not in declared:
                self._plan.problems.append(
                    f"toolkit {self._name}: this deletes {min(used).name}, which is a plug-in of agent "
                    f"{agent['name']}. Take it off that agent first."
                )

    def _update(self, gone: dict[str, Ref]) -> None:
        if gone:
            self._relink(dict.fromkeys(gone), gone)
        self._plan.tenant.update("toolkit", self._ids[self._name], self._plan.state.resolved(self._body))
        for ref in self._members() - {Ref("toolkit", self._name)}:
            # Their ids are asked for again.
            self._plan.state.note(ref, None)
        self._finish(upload=True)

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
        body = self._plan.state.resolved(self._body | {"name": name})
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
        self._relink(moves, lacking)
        tenant.delete_toolkit(self._ids.pop(old))
        for name in names.values():
            self._plan.state.note(Ref("tool", f"{old}:{name}"), None)

    def _relink(self, moves: dict[str, str | None], lacking: dict[str, Ref]) -> None:
        """Give every agent the new id for each old one. Those that are `lacking` have none."""
        tenant = self._plan.tenant
        with self._linking:
            agents = [agent for agent in tenant.rows("native") if not moves.keys().isdisjoint(leaves(_links(agent)))]
            for agent in agents:
                self._check(agent, lacking)
            for agent in agents:
                links = {key: listed for key, listed in _links(agent).items() if moves.keys() & leaves(listed)}
                kept = {key: [each for each in listed if each not in list(lacking)] for key, listed in links.items()}
                tenant.update("native", agent["id"], mapped(kept, lambda leaf: moves.get(leaf, leaf)))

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
