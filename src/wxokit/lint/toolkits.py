"""MCP and Python toolkits."""

import json
import os
import re
import shlex
from typing import Any, NamedTuple

from wxokit.project.errors import ProjectError
from wxokit.project.toolkit_snapshots import read_snapshot, snapshot_path

from . import edits
from .agents import json_schema
from .files import Reference
from .findings import Fix
from .nodes import Node
from .shapes import Shapes, facts, require, wrong_value
from .specs import check_identity, check_path, check_version

_MODELS = {"mcp": "ToolkitMCPInputSpec", "python": "ToolkitPythonInputSpec"}


class Toolkit(NamedTuple):
    """`tools` is None where only the server, or the code, knows them. `source` is where they come from."""

    is_python: bool
    tools: list[str] | None
    source: str = ""


def check_toolkit(root: Node) -> None:
    kind = root["kind"].text
    if kind not in _MODELS:
        if require(root, "kind", "Add `kind: mcp`, or `kind: python`."):
            wrong_value(root["kind"], list(_MODELS))
        kind = "python" if kind.lower() == "python" else "mcp"
    shapes = Shapes("toolkit.schema.json", {"JsonSchemaObject": json_schema})
    check_version(root)
    check_identity(root, "toolkit")
    check_path(root["package_root"], "folder")
    shapes.model(root, _MODELS[kind], {"kind", *(_check_mcp(root, shapes) if kind == "mcp" else ())})
    for connection in root["connections"]:
        # `alias=app_id` gives the connection another name inside the toolkit.
        if app_id := re.split(r"(?<!\\)=", connection.text)[-1]:
            root.file.references.append(Reference("connection", app_id, connection))
    folder = os.path.normpath(os.path.join(root.file.location, "..", root["package_root"].text))
    root["name"].define("toolkit", _listed(root) if kind == "mcp" else Toolkit(True, None, folder))


def _check_mcp(root: Node, shapes: Shapes) -> set[str]:
    settled = {"command"} | ({"tools"} if type(root["tools"].value) is str else set())
    context = root["allowed_context"]
    if "allowed_context" in root["metadata"]:
        settled |= {"metadata", "allowed_context"}
        context = root["metadata"]["allowed_context"]
        shapes.field(context, _MODELS["mcp"], "allowed_context")
        problem = "Of `metadata`, IBM's CLI reads only `allowed_context`."
        root["metadata"].report("legacy-key", problem, "Write `allowed_context` at the top.")
    for entry in context:
        if type(entry.value) is str and entry.value not in facts()["toolkit_contexts"]:
            wrong_value(entry, facts()["toolkit_contexts"])
    if "tools" in root and root["tools"].value in (None, [], ""):
        problem = "`tools` is empty, which gives the toolkit every tool that its server has."
        root["tools"].report("ignored-value", problem, 'List the ones that it needs, or write "*".', at_most="warning")
    words = _command(root)
    if len(words) > 1:
        settled.add("args")
        if root["args"]:
            problem = "The command has arguments of its own, so IBM's CLI drops `args`."
            root["args"].report("ignored-value", problem, "Put them all in one place.")
    if root["url"] or root["transport"]:
        _check_remote(root, words)
    else:
        _check_local(root, words)
    return settled


def _command(root: Node) -> list[Any]:
    """The command's words, as IBM's CLI splits them."""
    node = root["command"]
    if not node:
        if root["package"] and root["language"].value not in ("node", "python"):
            remedy = "Add `language: node` or `language: python`, or give a `command`."
            root["package"].refuse("missing-key", "IBM's CLI cannot tell how to start this package.", remedy)
        return ["start", "package"] if root["package"] else []
    if type(node.value) is not str:
        is_words = type(node.value) is list and all(type(word) is str for word in node.value)
        remedy = """Write it as text. A JSON list in quotes keeps each word whole: '["python", "server.py"]'."""
        node.refuse(
            "wrong-type", "`command` must be text.", remedy, fix=_as_json(node, node.value) if is_words else None
        )
        return ["unreadable"]
    try:
        words = json.loads(node.value)
    except (ValueError, RecursionError):
        words = None
    if type(words) is list:
        if not all(type(word) is str for word in words) and words != [None]:
            node.refuse("wrong-type", "Each word of `command` must be text.", "Put each in double quotes.")
        return words
    if re.search(r"""(?:^|[\s=])["']""", node.value):
        try:
            fix = _as_json(node, shlex.split(node.value)) if "\\" not in node.value else None
        except ValueError:
            fix = None
        problem = "IBM's CLI splits the command at every space, and passes its quotes on as they are."
        node.report("split-command", problem, "Write it as a JSON list, inside single quotes.", fix=fix)
    return node.value.split()


def _as_json(node: Node, words: list[str]) -> Fix | None:
    text = json.dumps(words, ensure_ascii=False)
    written = json.dumps(text) if node.file.is_json else "'" + text.replace("'", "''") + "'"
    return edits.rewrite(node, written, "write it as a JSON list", safe=True) if node.written[:1] != "-" else None


def _check_remote(root: Node, words: list[Any]) -> None:
    if not root["url"]:
        root["transport"].refuse(
            "missing-key", "`transport` needs `url` beside it.", "Add it. A local server takes neither."
        )
    elif not root["transport"]:
        root["url"].refuse("missing-key", "`url` needs `transport` beside it.", "Add `transport: streamable_http`.")
    else:
        for key in ("package", "package_root", "language", *["command"] * any(words[:1])):
            if root[key]:
                problem = f"A toolkit with a `url` is remote, and `{key}` is for a local one."
                root[key].refuse("conflicting-keys", problem, "Keep one or the other.")


def _check_local(root: Node, words: list[Any]) -> None:
    if root["package"] and root["package_root"]:
        root["package"].refuse("conflicting-keys", "A toolkit has `package` or `package_root`, not both.", "Keep one.")
    if not any(words[:1]) and not (root["package"] and words[:1] == [""]):
        remedy = "Give a `command`, or a `package` with its `language`, or a `url` with its `transport`."
        root["command"].refuse("missing-key", "The toolkit does not say how to reach its server.", remedy)
    if len(words) < 2 and "args" in root and root["args"].value is None:
        root["args"].refuse("wrong-type", "`args` must be a list, and it is empty.", "Remove it.")
    if root["allowed_context"]:
        problem = "Only a remote toolkit is sent `allowed_context`."
        root["allowed_context"].report("ignored-value", problem, "Remove it.", at_most="warning")


def _listed(root: Node) -> Toolkit:
    node = root["tools"]
    listed = {each.text: each for each in node} | {name.strip(): node for name in node.text.split(",") if name.strip()}
    name, served = snapshot_path(root.file.path).name, _served(root)
    if served is None:
        return Toolkit(False, None) if not listed or "*" in listed else Toolkit(False, list(listed), "its `tools`")
    for tool, entry in listed.items():
        if tool != "*" and tool not in served:
            remedy = "Correct the name, or renew that file with `wxokit add mcp NAME --update`."
            entry.report("unknown-tool", f"The server has no tool `{tool}`, according to {name}.", remedy)
    chosen = list(served) if not listed or "*" in listed else list(listed)
    for tool in chosen:
        if problem := _schema_problem(served.get(tool, {})):
            remedy = "Leave it out of `tools`, or put `wxokit gateway` before the server, which mends it."
            listed.get(tool, root["name"]).report("toolkit-schema", f"The tool `{tool}` {problem}.", remedy)
    return Toolkit(False, chosen, name)


def _served(root: Node) -> dict[str, Any] | None:
    """The tools in the snapshot of the server's list, if there is one."""
    try:
        tools = read_snapshot(root.file.path)
    except ProjectError as error:
        root["name"].report("unreadable-file", "The snapshot of its tools is broken.", str(error))
        return None
    return None if tools is None else {tool["name"]: tool for tool in tools}


def _schema_problem(tool: dict[str, Any]) -> str | None:
    from .openapi.references import References

    if tool and not str(tool.get("description") or "").strip():
        return "has no description, and the model chooses tools by it"
    faults = References(tool.get("inputSchema")).faults
    return f"has an input schema in which {faults[0].summary}" if faults else None
