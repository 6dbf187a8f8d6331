"""Which of the ADK's files a document is meant to be, also when it is broken."""

import re
from typing import Any, Literal

Kind = Literal["agent", "connection", "toolkit", "knowledge_base", "openapi", "flow", "custom_agent", "test_case"]

_BY_KIND: dict[str, Kind] = {
    "native": "agent",
    "external": "agent",
    "assistant": "agent",
    "connection": "connection",
    "mcp": "toolkit",
    "toolkit": "toolkit",
    "knowledgebase": "knowledge_base",
}
_BY_KEYS: dict[Kind, frozenset[str]] = {
    "agent": frozenset({"llm", "instructions", "collaborators", "style", "api_url", "guidelines", "knowledge_base"}),
    "knowledge_base": frozenset({"documents", "conversational_search_tool", "vector_index", "content_source"}),
    "connection": frozenset({"environments"}),
    "toolkit": frozenset({"transport", "command", "package", "package_root"}),
}
# The ADK has more kinds of file than those that are checked.
_OTHER_KINDS = re.compile(r"model|voice|channel|policy|offering|flow|skill|phone|workspace|tool$")
_OWN_KEYS = frozenset({"app_id", "auth_type", "nickname", "description", "tools", "url"}).union(*_BY_KEYS.values())
#: Every file that `classify` takes holds one of these.
may_be_adk_file = re.compile(
    rb"spec_version|kind|paths|openapi|swagger|llm|environments|goal_details|instructions|\"nodes\"|calls"
).search
_is_conventional = re.compile(
    r"(?i)(?:.*[_-])?(?:agents|tools|connections|toolkits|knowledge[_-]?bases?|flows|evals)"
).fullmatch


def depth_of_home(folders: tuple[str, ...] | list[str]) -> int:
    """How many of a file's folders lead to its project: those above `agents`, `tools` and the like."""
    depth = next((index for index in reversed(range(len(folders))) if _is_conventional(folders[index])), len(folders))
    while depth and depth < len(folders) and _is_conventional(folders[depth - 1]):
        depth -= 1
    return depth


def classify(data: Any, folder: str = "") -> Kind | None:
    """`folder` is the name of the one that holds the file."""
    if isinstance(data, list) and data and isinstance(data[0], dict) and "spec_version" in data[0]:
        data = data[0]
    if not isinstance(data, dict):
        return None
    keys = data.keys()
    has_routes = "servers" in keys and "paths" in keys and _has_key(data["paths"], "/")
    if has_routes or (keys & {"openapi", "swagger"} and keys & {"paths", "info", "webhooks"}):
        return "openapi"
    if "goal_details" in keys:
        return "test_case"
    if "nodes" in (data["data"] if isinstance(data.get("data"), dict) else keys) and keys & {"spec", "name"}:
        return "flow"
    kind, is_marked = re.sub(r"[_ -]", "", str(data.get("kind") or "").lower()), "spec_version" in keys
    if "apiVersion" in keys and not is_marked:
        return None
    if kind == "agent" and "deployment" in keys:
        # IBM's CLI zips this manifest with the agent's code, and does not parse it.
        return "custom_agent"
    if keys >= {"app_id", "environments"} and (is_marked or _has_key(data["environments"], "draft", "live")):
        return "connection"
    if kind in _BY_KIND and (is_marked or keys & _OWN_KEYS):
        return _BY_KIND[kind]
    if is_marked:
        return _marked(kind, data, folder)
    if kind or "name" not in keys:
        return None
    if "llm" in keys:
        return "agent" if keys & {"instructions", "collaborators", "style"} else None
    # Other frameworks' agents have these keys too, and a model.
    return "agent" if folder == "agents" and keys >= {"instructions", "description"} and "model" not in keys else None


def _has_key(value: Any, *starts: str) -> bool:
    """What is not a mapping may be a broken one, and gets the benefit of the doubt."""
    return not isinstance(value, dict) or any(str(key).startswith(starts) for key in value)


def _marked(kind: str, data: dict[Any, Any], folder: str) -> Kind | None:
    if kind in ("agent", "python"):
        return "agent" if kind == "agent" else "toolkit"
    if _OTHER_KINDS.search(kind):
        return None
    found = max(_BY_KEYS, key=lambda each: len(_BY_KEYS[each] & data.keys()))
    if not _BY_KEYS[found].isdisjoint(data):
        return found
    if not kind:
        # With no kind, IBM's CLI takes a file for a native agent.
        return "agent" if "name" in data and ("tools" in data or folder == "agents") else None
    from difflib import get_close_matches

    return next((_BY_KIND[each] for each in get_close_matches(kind[:50], _BY_KIND, 1, 0.8)), None)


def outline(text: str, *, is_json: bool) -> dict[str, str]:
    """The top keys of a text that does not parse, each with the rest of its line."""
    if is_json or re.match(r"\s*\{", text):
        # Where the first key follows its brace, the text is not indented, and no key's depth can be told.
        margin = r"(?:^|[{,]) *" if re.search(r'(?m)^\{ *"', text[:1000]) else r"^[ \t\xa0]{0,4}"
        pattern = rf"""(?m){margin}["“']?(\w+)["”']? *: *([^,\n{{]*)"""
    else:
        margin = r"[ \t\xa0]*" if re.search(r"(?m)^[ \t\xa0]*spec_version\s*:", text) else ""
        pattern = rf"(?m)^{margin}(\w+)[ \t]*:(.*)$"
    found: dict[str, str] = {}
    for key, rest in re.findall(pattern, text):
        found.setdefault(key, rest.partition("#")[0].strip(" \t\xa0\"“”',\r"))
    return found
