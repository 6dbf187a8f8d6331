"""Checks on agents together with what they use: cycles, the number of tools, chains, and scenarios."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from .agents import Agent
from .files import Definition, Subject
from .findings import Severity
from .names import Names, Tool

MAX_TOOLS = 9
_SHORTEST_CHAIN = 3
_NEXT = re.compile(
    r"(?im)^\W*(?:step|paso|passo)? *\d+[.):]"
    # In a list of `request → tool`, an arrow leads from the request, and not from the tool before.
    r"|(?:\A.*|^\W*)(?:->|→)"
    r"|\b(?:then|next|after\w*|finally|luego|despu[eé]s|finalmente|depois)\b"
)
_CHOICE = re.compile(r"(?i)\b(?:if|when|whenever|unless|otherwise|or|ask|si|cuando|quando|pregunt\w+|pergunt\w+)\b")


def check_agent(definition: Definition, names: Names) -> None:
    agent: Agent = definition.detail
    tools = {each.text: each for each in agent.tools}
    if len(tools) > MAX_TOOLS:
        problem = f"The agent has {len(tools)} tools, and a model chooses worse from {MAX_TOOLS + 1} on."
        tenth = list(tools.values())[MAX_TOOLS]
        tenth.report("too-many-tools", problem, "Move some to a collaborator, or join a chain of them in a meta-tool.")
    text = agent.instructions.text
    is_mentioned = len(tools) > 100 or any(name in text for name in tools)
    words = re.finditer(r"[\w-]+(?::[\w-]+)?", text) if is_mentioned else ()
    mentions = [each for each in words if each[0] in tools]
    if len(chain := _longest_chain(mentions)) >= _SHORTEST_CHAIN:
        steps = ", then ".join(chain[:20])
        problem = f"The instructions prescribe {steps}. Each is a turn that the model can get wrong."
        agent.instructions.report("fixed-chain", problem, "Make the chain one meta-tool.", on_key=True)
    for name in dict.fromkeys(each[0] for each in mentions):
        found = names.find("tool", name, agent.instructions.file)
        if found and isinstance(found.detail, Tool) and found.detail.shown_as not in ("", name.lower()):
            problem = (
                f"The instructions say `{name}`, and by its `display_name` the model sees `{found.detail.shown_as}`."
            )
            tools[name].report("renamed-tool", problem, "Make the two names agree.")


def _longest_chain(mentions: list[re.Match[str]]) -> list[str]:
    """The most tools in a row that words of order join, with no choice between them."""
    chain = dict.fromkeys(each[0] for each in mentions[:1])
    longest = chain
    for before, after in pairwise(mentions):
        between = before.string[before.end() : after.start()]
        if after[0] == before[0]:
            continue
        is_next = len(between) < 400 and _NEXT.search(between) and not _CHOICE.search(between) and after[0] not in chain
        chain = chain if is_next else {}
        chain[after[0]] = None
        longest = max(longest, chain, key=len)
    return list(longest)


def check_cycles(agents: Iterable[Definition], names: Names) -> None:
    done: set[int] = set()
    for start in agents:
        trail = [(start, _collaborators(start, names))] if id(start) not in done else []
        places = {id(start): 0}
        while trail:
            agent, remaining = trail[-1]
            subject, other = next(remaining, (None, None))
            if subject is None or other is None:
                done.add(id(agent))
                del places[id(trail.pop()[0])]
            elif id(other) in places:
                first = places[id(other)]
                loop = " → ".join([*(each.name for each, _ in trail[first : first + 20]), other.name])
                problem = f"These agents hand over in a circle, so none can be imported first: {loop}."
                subject.report("collaborator-cycle", problem, "Remove one of the links.")
            elif id(other) not in done:
                places[id(other)] = len(trail)
                trail.append((other, _collaborators(other, names)))


def _collaborators(agent: Definition, names: Names) -> Iterator[tuple[Subject, Definition]]:
    for node in agent.detail.collaborators:
        found = names.find("agent", node.text, node.file)
        # The parser's own check has reported an agent that lists itself.
        if found and isinstance(found.detail, Agent) and node.text != agent.name:
            yield node, found


def check_coverage(definitions: list[Definition], agents: list[Definition], covered: set[str]) -> None:
    """A backend's operation counts as a tool once an agent lists it, and so does a toolkit's."""
    listed = {node.text.replace("/", ":"): node for agent in agents for node in agent.detail.tools}
    remedy = "Add a file in evals/ that calls it and expects a result."
    for each in definitions:
        if not isinstance(each.detail, Tool) or not (each.sure or each.name in listed):
            continue
        if not each.detail.is_described:
            problem = f"The operation `{each.name}` has no description, and the model chooses tools by it."
            # `expose` falls back to the handler's name.
            at_most: Severity = "error" if each.subject.file.scope.settings.checklist else "warning"
            each.subject.report("missing-description", problem, "Give the handler a docstring.", at_most=at_most)
        if each.detail.needs_coercion and not each.subject.file.scope.backend_coerces:
            problem = f"Nothing repairs the arguments of `{each.name}`, and models often send text."
            each.subject.report("uncoerced-argument", problem, "Call `expose(app, PUBLIC)`.")
        if each.detail.needs_scenario and each.name not in covered:
            each.subject.report("missing-scenario", f"No scenario shows `{each.name}` succeeding.", remedy)
    for name, node in listed.items():
        toolkit, _, tool = name.partition(":")
        if tool and covered.isdisjoint((name, tool)) and not node.file.scope.settings.is_external("toolkit", toolkit):
            node.report("missing-scenario", f"No scenario shows `{name}` succeeding.", remedy)
