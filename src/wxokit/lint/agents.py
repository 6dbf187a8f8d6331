"""Native, external and assistant agents."""

import re
from collections.abc import Collection
from typing import Any, NamedTuple

from . import edits, knowledge_bases
from .nodes import Node
from .shapes import Hook, Shapes, wrong_value
from .specs import check_identity, check_version, refuse_blanks, refuse_odd_keys

MAX_COLLABORATORS = 10
PHASES = ("agent_pre_invoke", "agent_post_invoke")

_MODELS = {"native": "AgentSpec", "external": "ExternalAgentSpec", "assistant": "AssistantAgentSpec"}
_LISTS = {"tools": "tool", "collaborators": "agent", "knowledge_base": "knowledge_base"}
_CUSTOMER_CARE = "experimental_customer_care"
_DEPRECATED_STYLES = ("default", "react", "planner")
# Without `config`, IBM's CLI takes these of its keys from the top of the file.
_FLAT = {
    "external": ("hidden", "enable_cot"),
    "assistant": (
        *("api_version", "assistant_id", "crn", "service_instance_url", "environment_id", "authorization_url"),
        *("connection_id", "always_trigger_welcome_node"),
    ),
}


class Agent(NamedTuple):
    """What the checks across files need."""

    tools: list[Node]
    collaborators: list[Node]
    instructions: Node


def check_agent(root: Node) -> None:
    kind = root["kind"].text if root["kind"].text in _MODELS else _intended_kind(root)
    shapes = Shapes("agent.schema.json", _HOOKS)
    check_version(root)
    check_identity(root, "agent")
    settled: set[Any] = {"kind"} if root["spec_version"] else {"kind", "spec_version"}
    for variable in root["context_variables"]:
        if type(variable.value) is str and not variable.value.strip():
            variable.refuse("empty-value", "A context variable has no name.", "Name it, or remove it.")
    settled |= _native(root, shapes) if kind == "native" else _remote(root, shapes, kind)
    shapes.model(root, _MODELS[kind], settled)
    tools, collaborators = (_entries(root[key]) if kind == "native" else [] for key in ("tools", "collaborators"))
    root["name"].define("agent", Agent(tools, collaborators, root["instructions"]))
    file = root.file
    if kind == "external" and file.is_json and "spec_version" not in root and re.search("(?:^|/)eval", file.local):
        # `orchestrate evaluations validate-external` takes this form, and does not parse it as an agent.
        note = " It does not matter if only IBM's evaluator reads this file."
        file.raw = [raw._replace(severity="warning", remedy=raw.remedy + note) for raw in file.raw]


def _intended_kind(root: Node) -> str:
    if "kind" in root:
        wrong_value(root["kind"], list(_MODELS))
    written = root["kind"].text.lower()
    return next((kind for kind in _MODELS if written and kind.startswith(written[:4])), "native")


def _entries(node: Node) -> list[Node]:
    return [node] if node.text.strip() else [item for item in node if type(item.value) is str]


def _native(root: Node, shapes: Shapes) -> set[Any]:
    settled = set(refuse_odd_keys(root))
    refuse_blanks(root, ("id", "name", "description"))
    for key, kind in _LISTS.items():
        settled |= _check_list(root[key], kind)
    _check_collaborators(root)
    _check_style(root)
    if type(root["plugins"].value) is list:
        settled.add("plugins")
        if root["plugins"]:
            problem = "`plugins` is a list, which IBM's CLI drops without a word."
            root["plugins"].report("ignored-value", problem, f"List them under `{PHASES[0]}` or `{PHASES[1]}`.")
    for phase in PHASES:
        for plugin in root["plugins"][phase]:
            plugin["plugin_name"].refer("tool", phase)
    for guideline in root["guidelines"]:
        if guideline["tool"]:
            guideline["tool"].refer("tool")
    for toolkit in root["toolkits"]:
        toolkit.refer("toolkit")
    return settled


def _check_list(node: Node, kind: str) -> set[str]:
    """IBM's CLI loops over whatever these keys hold, before it validates them."""
    key, first = node.route[-1], dict[str, int]()
    entries = _entries(node)
    for index, entry in enumerate(entries):
        if first.setdefault(entry.text, index) == index:
            entry.refer(kind)
        else:
            fix = edits.remove_item(entry, entries[index - 1]) if node.file.chosen else None
            entry.report("duplicate-entry", f"`{entry.text}` is listed twice.", "Remove one.", fix=fix)
    if node.text:
        problem = f"`{key}` is text, and IBM's CLI takes each of its letters for a name."
        refuses = key == "collaborators" and len(node.text) > MAX_COLLABORATORS
        node.report("not-a-list", problem, "Make it a list.", refuses=refuses, fix=edits.enlist(node))
    elif node and type(node.value) is dict and all(type(name) is str for name in node.value):
        problem = f"`{key}` holds keys and values, and IBM's CLI keeps only the keys, as names."
        node.report("not-a-list", problem, "List the names, each after a dash.")
    else:
        for item in node:
            if type(item.value) is dict:
                problem = f"{item.label} holds keys and values, and IBM's CLI looks these up by name alone."
                item.report("not-a-list", problem, "Write only the name.")
        return set()
    return {key}


def _check_collaborators(root: Node) -> None:
    node, name = root["collaborators"], root["name"].value
    named = list(node.value) if type(node.value) in (list, dict, str) else []
    if name in named:
        own = next((each for each in node if each.value == name), node)
        own.refuse("collaborator-cycle", "The agent is its own collaborator.", "Remove it from the list.")
    if len(named) > MAX_COLLABORATORS and not node.text:
        problem = f"The agent has {len(named)} collaborators, and {MAX_COLLABORATORS} is the most."
        node.refuse("too-many-collaborators", problem, "Put some of them under an agent of their own.")
    if root["coordination"].value == "parallel" and not node:
        problem = "`coordination: parallel` needs collaborators, and there are none."
        root["coordination"].refuse("conflicting-keys", problem, "Add one, or remove this key.")


def _check_style(root: Node) -> None:
    style, join = root["style"], root["custom_join_tool"]
    if style.value in _DEPRECATED_STYLES:
        fix = None if join or not root.file.chosen else edits.replace(style, "react_core", safe=False)
        style.report("deprecated-style", f"The style `{style.text}` is deprecated.", "Use `react_core`.", fix=fix)
    if join and style.value != "planner":
        join.report("ignored-value", "Only the planner style uses `custom_join_tool`.", "Remove it.", on_key=True)
    elif join:
        join.refer("tool")
        if root["structured_output"]:
            join.refuse("conflicting-keys", "A planner cannot have both this and `structured_output`.", "Keep one.")
    if style.value == _CUSTOMER_CARE:
        unsupported = [root[key] for key in ("tools", "guidelines", "collaborators", "custom_join_tool") if root[key]]
        unsupported += [root["plugins"]] if any(held for _, held in root["plugins"].items()) else []
        unsupported += [root["chat_with_docs"]] if root["chat_with_docs"]["enabled"].value is True else []
        for node in unsupported:
            remedy = "Remove it, or use another style." + " This one takes `toolkits`." * (node.route == ("tools",))
            node.refuse("conflicting-keys", f"The style {_CUSTOMER_CARE} does not take {node.label}.", remedy)
    elif root["toolkits"] and root["toolkits"].value != ["scheduling_tools"] and root["is_schedulable"].value is None:
        problem = f"Only the style {_CUSTOMER_CARE} takes `toolkits`."
        root["toolkits"].refuse("conflicting-keys", problem, "List each tool under `tools`, as `toolkit:tool`.")


def _remote(root: Node, shapes: Shapes, kind: str) -> set[Any]:
    config, model = root["config"], f"{kind.title()}AgentConfig"
    refuse_blanks(root, ("name", "description", "title", "nickname", "app_id", *["api_url"] * (kind == "external")))
    if root["app_id"]:
        root["app_id"].refer("connection")
    url = root["api_url"]
    is_given = kind == "external" and type(url.value) is str and not url.text.isspace()
    if is_given and not re.match(r"(?i)https?://[^\s/<>{}$]+(?:[/?]|$)|arn:", url.text):
        url.report("server-url", "`api_url` is not a URL, and IBM's CLI does not check it.", "Write the agent's.")
    if config.value is None:
        for key in _FLAT[kind]:
            shapes.field(root[key], model, key)
        return {"config", *_FLAT[kind]}
    if kind == "assistant" and (moved := config["app_id"]):
        moved.report("legacy-key", "`config.app_id` is in its old place.", "Move it to the top.", on_key=True)
        shapes.model(config, model, {"app_id"})
        if not root["app_id"]:
            moved.refer("connection")
            shapes.field(moved, _MODELS[kind], "app_id")
            refuse_blanks(config, ["app_id"])
        return {"config"} if root["app_id"] else {"config", "app_id"}
    return set()


def _plugins(node: Node) -> Collection[Any]:
    return {*refuse_odd_keys(node), *(phase for phase in PHASES if node[phase].value is None)}


def _prompt(node: Node) -> Collection[Any]:
    refuse_blanks(node, ("id", "title", "prompt"))
    if node["state"].value == "":
        problem = "A starter prompt is shown only if its state is active."
        node["state"].report("ignored-value", problem, "Write `state: active`.", at_most="warning")
    return ()


def _welcome(node: Node) -> Collection[Any]:
    refuse_blanks(node, ["welcome_message"])
    own = Shapes("agent.schema.json").models["WelcomeContent"]["properties"]
    # Any other key is taken for a language, with a message of its own.
    if node["welcome_message"].value is None and all(key in own for key in node.value):
        node.refuse("missing-key", "`welcome_content` has no `welcome_message`.", "Add one, or remove the block.")
    return ()


def json_schema(node: Node) -> Collection[Any]:
    """IBM's model keeps the first of a list of types."""
    types = node["type"]
    if types.value == []:
        types.refuse("wrong-value", "`type` is an empty list.", "Name a type.")
    elif type(types.value) is list and len(types.value) > 1:
        is_harmless = types.value[1:] == ["null"]
        problem = f"IBM's CLI keeps only the first of a list of types, so this becomes `{types.value[0]}`."
        remedy = "Name one type, with `nullable: true` or `anyOf` for the others."
        types.report("dropped-schema", problem, remedy, at_most="hint" if is_harmless else "error")
    return ()


_HOOKS: dict[str, Hook] = {
    "AgentGuideline": refuse_odd_keys,
    "AgentPrompt": _prompt,
    "JsonSchemaObject": json_schema,
    "Plugins": _plugins,
    "WelcomeContent": _welcome,
    **knowledge_bases.HOOKS,
}
