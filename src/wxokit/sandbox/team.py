"""An agent and its collaborators, each with what its model is told."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from wxokit.project.agents import Agent, Agents
from wxokit.project.documents import shown
from wxokit.project.errors import ProjectError
from wxokit.project.scenario_parts import HAND_OFF

from .toolbox import Entry, Toolbox, function_name

Json = dict[str, Any]

_MESSAGE = {"type": "string", "description": "The task, with all that the agent needs to know to do it."}


@dataclass
class Member:
    """`tools` and `collaborators` are by the names that the model calls them by."""

    agent: Agent
    tools: dict[str, Entry] = field(default_factory=dict)
    collaborators: dict[str, "Member"] = field(default_factory=dict)

    def prompt(self, context: Json) -> str:
        agent, names = self.agent, {entry.name: name for name, entry in self.tools.items()}
        parts = [agent.instructions.strip() or agent.description]
        if agent.guidelines:
            lines = [
                f"- When {each.condition.strip()}: {each.action.strip()}"
                + (f" Use the tool {names.get(each.tool, each.tool)}." if each.tool else "")
                for each in agent.guidelines
            ]
            parts.append("\n".join(["Guidelines, most important first:", *lines]))
        prompt = "\n\n".join(parts)
        for name in context.keys() & set(agent.context_variables):
            prompt = prompt.replace(f"{{{name}}}", str(context[name]))
        return prompt

    def functions(self) -> list[Json]:
        """Its tools and hand-offs, as the chat completions protocol lists them."""
        hand_off = {"type": "object", "properties": {"message": _MESSAGE}, "required": ["message"]}
        offered = [(name, each.tool.spec["description"], each.schema) for name, each in self.tools.items()]
        offered += [(name, each.agent.description, hand_off) for name, each in self.collaborators.items()]
        return [
            {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}
            for name, description, schema in offered
        ]

    def route(self, tool: str) -> str | None:
        """The name to call in order to reach a tool or a hand-off: its own, or a collaborator's that leads to it."""
        own = [name for name, entry in self.tools.items() if entry.name == tool]
        own += [name for name, each in self.collaborators.items() if HAND_OFF + each.agent.name == tool]
        return own[0] if own else next((name for name, each in self.collaborators.items() if each.route(tool)), None)


def _listed(agent: Agent) -> list[str]:
    return [*agent.tools, *filter(None, (each.tool for each in agent.guidelines))]


def tools_of(names: Iterable[str], agents: Agents) -> set[str]:
    """What these agents and their collaborators list. A whole toolkit is `TOOLKIT:`."""
    tools: set[str] = set()
    seen: set[str] = set()
    pending = set(names)
    while pending:
        seen.add(name := pending.pop())
        with suppress(ProjectError):  # `Team` will tell
            agent = agents.get(name)
            tools |= {*_listed(agent), *(f"{toolkit}:" for toolkit in agent.toolkits)}
            pending |= set(agent.collaborators) - seen
    return tools


class Team:
    """`notes` say what the platform would give these agents, and is missing here."""

    def __init__(self, name: str, agents: Agents, toolbox: Toolbox) -> None:
        self.notes: list[str] = []
        self._agents = agents
        self._toolbox = toolbox
        self._members: dict[str, Member] = {}
        agent = agents.get(name)
        if agent.kind != "native":
            raise ProjectError(
                f"{shown(agent.path)}: the kind of {name} is {agent.kind!r}. Only a native one runs locally."
            )
        self.leader = self._member(agent, ())

    def _member(self, agent: Agent, above: tuple[str, ...]) -> Member:
        if agent.name in above:
            circle = ", ".join([*above, agent.name])
            raise ProjectError(f"{shown(agent.path)}: its collaborators go round in a circle: {circle}. Remove one.")
        if agent.name in self._members:
            return self._members[agent.name]
        member, missing = Member(agent), list(agent.left_out)
        of_toolkits = [name for name in self._toolbox if ":" in name and name.partition(":")[0] in agent.toolkits]
        for name in dict.fromkeys([*_listed(agent), *of_toolkits]):
            if (entry := self._toolbox.get(name)) is None:
                broken = "did not build, " * bool(self._toolbox.errors)
                missing.append(f"the tool {name}, which {broken}is a flow or is not in this project")
            elif (other := member.tools.setdefault(entry.shown_as, entry)) is not entry:
                raise ProjectError(
                    f"{shown(agent.path)}: the model would see {other.name} and {name} as {entry.shown_as}. Rename one."
                )
        for name in agent.collaborators:
            if name in self._agents and (helper := self._agents.get(name)).kind == "native":
                member.collaborators[function_name(HAND_OFF + name)] = self._member(helper, (*above, agent.name))
            else:
                missing.append(f"the collaborator {name}, which is not a native agent of this project")
        self.notes += [f"not simulated: {agent.name} runs without {each}." for each in missing]
        self._members[agent.name] = member
        return member
