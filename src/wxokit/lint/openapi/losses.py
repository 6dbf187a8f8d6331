"""What IBM's importer accepts in a spec, and then drops, changes or leaves to fail at the first call."""

import re
from urllib.parse import urlsplit

from wxokit.project.tool_specs import as_tool_name
from wxokit.runtime.secrets import is_secret_name

from .. import edits
from ..nodes import Node
from ..wording import is_vague, only_reads
from .importer import JSON, Operation

# The importer inlines the whole file for each operation, at about a million lists and mappings in four seconds.
_SLOW = 10_000_000


def check_document(root: Node, operations: list[Operation], size: int) -> None:
    version = root["openapi" if "openapi" in root else "swagger"]
    if not re.match(r"3\.0(?!\d)", str(version.value)):
        problem = "IBM's docs ask for OpenAPI 3.0, and its CLI does not check."
        version.report("spec-version", problem, "Convert the spec with `wxokit openapi`.")
    _check_servers(root, operations)
    if size * len(operations) > _SLOW:
        problem = f"IBM's importer inlines this whole file {len(operations)} times, which can take minutes."
        root["paths"].report("slow-import", problem, "Choose operations with `wxokit openapi --only`.")


def check_paths(root: Node, operations: list[Operation]) -> None:
    """`root` follows no reference, since the importer lists operations before it does."""
    if not operations:
        root["paths"].report("dropped-operation", "The spec gives no tool.", "Add an operation under `paths`.")
    for path, item in root["paths"].items():
        if "head" in item:
            item["head"].report("dropped-operation", f"HEAD {path} gives no tool.", "Use GET.", at_most="hint")
        if "$ref" in item:
            problem = f"IBM's importer skips {path}, since it is a `$ref`."
            item["$ref"].report("dropped-operation", problem, "Write it in place: `wxokit openapi` does it.")


def _check_servers(root: Node, operations: list[Operation]) -> None:
    node = root["servers" if "servers" in root or "x-servers" not in root else "x-servers"]
    servers = [each if each.text else each["url"] for each in node]
    if not servers:
        node.report("server-url", "The spec lists no server, so calls have nowhere to go.", "Add one under `servers`.")
    elif len(servers) > 1:
        problem = f"IBM's docs ask for exactly one server, and this spec has {len(servers)}."
        node.report("server-url", problem, "Keep one.", at_most="warning")
    for url in filter(lambda each: each.text, servers[:1]):
        if "{" in url.text or not re.match(r"(?i)https?://[^/\[\]]+(?:/|$)", url.text):
            url.report("server-url", "The platform needs a whole URL, with no variables.", "Write the server's own.")
        elif re.search(r"(?i)//(?:localhost|127\.|0\.0\.0\.0|[^/]*(?:change.?me|your[-_]|<))", url.text):
            problem = "The platform cannot reach this address."
            url.report("server-url", problem, "Set the real one before the import.", at_most="warning")
        elif (prefix := urlsplit(url.text).path.rstrip("/")) and all(
            each.path.startswith(prefix + "/") for each in operations
        ):
            problem = f"The server and every path hold `{prefix}`, so each request has it twice."
            url.report("server-url", problem, "Remove it from the server.")


def check_operation(operation: Operation, root: Node) -> None:
    node = operation.node
    _check_parameters(operation, root["paths"][operation.path])
    _check_body(operation)
    _check_response(operation)
    _check_security(operation, root)
    if node["servers"]:
        problem = f"IBM's importer drops the servers of {operation.label}, and uses the spec's."
        node["servers"].report("ignored-value", problem, "Move the operation to a spec of its own.")
    route = as_tool_name(f"{operation.path}_{operation.method.lower()}")
    if operation.name.endswith(route) and len(operation.name) > len(route) > len(operation.method) + 1:
        remedy = f'Set `operation_id="{operation.name.removesuffix(route)}"` on the route, or use `expose`.'
        node["operationId"].report("generated-name", f"The model will see the name `{operation.name}`.", remedy)
    if is_vague(node["description"].text, operation.name):
        problem = f"The description of {operation.label} says no more than its name."
        node["description"].report("vague-description", problem, "Say what it does, and when to use it.")
    writes = operation.method != "GET" and not (operation.method == "POST" and only_reads(operation.name))
    if writes and not node["x-ibm-operation"]["action"].text.lower().startswith(("create", "update", "delete")):
        action = {"POST": "create", "DELETE": "delete"}.get(operation.method, "update")
        problem, remedy = (
            f"{operation.label} is imported as read-only.",
            f"Add `x-ibm-operation: {{action: {action}}}`.",
        )
        node.report("read-only-mutation", problem, remedy, at_most="hint" if operation.method == "POST" else "error")


def _check_parameters(operation: Operation, item: Node) -> None:
    own = {(each["in"].text, each["name"].text): each for each in operation.node["parameters"]}
    shared = {(each["in"].text, each["name"].text): each for each in item["parameters"]}
    for place, name in shared:
        if (place, name) not in own:
            problem = f"IBM's importer drops a path's own parameters, so {operation.label} has no `{name}`."
            operation.node.report("dropped-parameter", problem, "Repeat the parameter on the operation.")
    is_whole = all(each.value is not None for each in own.values())
    for name in re.findall(r"\{([^{}]+)\}", operation.path) if is_whole else ():
        if ("path", name) not in own and ("path", name) not in shared:
            problem = f"{operation.label} has no parameter for `{{{name}}}`, so the model cannot fill it."
            operation.node.report("dropped-parameter", problem, "Add one with `in: path`.")
    for (place, name), parameter in own.items():
        if (
            place in ("header", "query", "cookie")
            and is_secret_name(name)
            and not re.search(r"(?i)page|next|cursor|contin|sync|idempot", name)
        ):
            problem = f"`{name}` becomes an argument, so the model would have to invent this credential."
            parameter["name"].report("credential-parameter", problem, "Make it a security scheme, with a connection.")
        elif name and not parameter["description"].text.strip():
            is_lost = bool(parameter["schema"]["description"])
            remedy = "IBM's importer drops the one in its schema: move that up." if is_lost else "Add one."
            parameter["name"].report("undescribed-parameter", f"The parameter `{name}` has no description.", remedy)


def _check_body(operation: Operation) -> None:
    content = operation.node["requestBody"]["content"]
    if (
        content
        and content[JSON]["schema"].value is None
        and type(content.value) is dict
        and "schema" not in content[JSON]
    ):
        problem = f"IBM's importer reads only a schema under {JSON}, so {operation.label} is sent with no body."
        content.report("dropped-body", problem, "Take JSON, or put `wxokit gateway` before the API.")


def _check_response(operation: Operation) -> None:
    response = operation.node["responses"][operation.success]
    if type(operation.success) is int and response["content"][JSON]["schema"]:
        # The key is in the operation, and its value may be elsewhere.
        responses = operation.node["responses"]
        key = Node(responses.file, (*responses.route, operation.success), None)
        problem = f"IBM's importer finds no response under a bare {operation.success}, and drops its schema."
        fix = edits.rename(key, str(operation.success), safe=True) if key.file.chosen else None
        key.report("dropped-schema", problem, "Put the code in quotes.", fix=fix, on_key=True)


def _check_security(operation: Operation, root: Node) -> None:
    own = operation.node["security"]
    if root["security"] and own.value == []:
        problem = f"IBM's importer adds the spec's `security` to {operation.label} all the same."
        own.report("repeated-security", problem, "Move the spec's `security` to the operations that need it.")
    elif root["security"] and own:
        problem = f"IBM's importer joins the spec's `security` to that of {operation.label}, and does not replace it."
        own.report("repeated-security", problem, "Give it in one place only.")
    elif root["security"].value is None and own.value is None:
        remedy = "Name a security scheme, or write `security: []` if it is meant to be open."
        operation.node.report("missing-security", f"{operation.label} is called with no credentials.", remedy)
