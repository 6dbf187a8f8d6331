"""What makes IBM's importer (2.19.1) reject a spec. It stops at the first of these, and often with a traceback."""

from functools import cached_property
from typing import Any, NamedTuple

from wxokit.project.tool_specs import as_tool_name

from .. import edits
from ..agents import json_schema
from ..findings import Fix
from ..nodes import Node
from ..shapes import Shapes, expect, facts, require

JSON = "application/json"
_SCHEMA = "JsonSchemaObject"


class Operation(NamedTuple):
    """`success` is the key of the response whose schema IBM's importer looks for."""

    method: str
    path: str
    node: Node
    success: Any

    @property
    def label(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def name(self) -> str:
        return as_tool_name(self.node["operationId"].text)


def list_operations(root: Node) -> list[Operation]:
    """IBM's importer takes every mapping in a path item, but `head`, for an operation. It follows no `$ref` yet."""
    operations = []
    for path, item in root["paths"].items() if "paths" in root and expect(root["paths"], "object") else ():
        for method, node in item.items() if expect(item, "object") else ():
            if type(method) is not str:
                node.refuse("wrong-type", "This key must be an HTTP method.", "Check its indentation.", on_key=True)
            elif type(node.value) is not dict or method.lower() == "head":
                continue
            elif method.upper() not in facts()["http_methods"] or method not in (method.lower(), method.upper()):
                problem = f"IBM's importer takes `{method}` for an operation, and cannot make a tool of it."
                remedy = f"Remove it. The methods are {', '.join(facts()['http_methods']).lower()}."
                node.refuse("unsupported-operation", problem, remedy)
            else:
                if type(path) is not str:
                    item.refuse("wrong-type", "A path must be text.", "Start it with a slash.", on_key=True)
                operations.append(Operation(method.upper(), str(path), node, _success(node)))
    return operations


def _success(node: Node) -> Any:
    if "$ref" in node and "responses" not in node:
        node.refuse("unsupported-operation", "IBM's importer takes no `$ref` for an operation.", "Write it in place.")
    elif require(node, "responses", "Add one, such as `'200': {description: Done}`.") and expect(
        node["responses"], "object"
    ):
        codes = []
        for code, response in node["responses"].items():
            try:
                codes += [code] if code != "default" and 200 <= int(code) < 300 else []
            except (ValueError, TypeError, OverflowError):
                problem = f"IBM's importer takes only a number or `default` for a response, not `{code}`."
                response.refuse("unsupported-operation", problem, "Write the exact code, such as '200'.", on_key=True)
        return codes[0] if codes else None
    return None


class Importer:
    def __init__(self, root: Node, operations: list[Operation]) -> None:
        self._operations = operations
        self._shapes = Shapes("facts.json", {_SCHEMA: json_schema})
        self._root = root
        self._schemes = self._path(root, "components", "securitySchemes")
        for _, scheme in self._schemes.items():
            self._scheme(scheme)
        self._servers(root["servers" if "servers" in root else "x-servers"], "servers" in root or "x-servers" in root)
        self._security(root)

    def check(self, operation: Operation) -> None:
        node = operation.node
        if not node["operationId"]:
            problem = f"{operation.label} has no `operationId`, which would be its tool's name."
            node["operationId"].refuse("missing-key", problem, "Add one.", fix=self._naming(operation))
        else:
            expect(node["operationId"], "string")
        self._description(operation)
        expect(node["summary"], "string", optional=True)
        if action := self._path(node, "x-ibm-operation")["action"]:
            expect(action, "string")
        self._path(node, "x-ibm-orchestrate-plugin")
        if context := node["x-ibm-orchestrate-inject-context"]:
            expect(context, "object")
        self._exchange(node, operation.success)
        self._security(node)
        if "callbacks" in node:
            self._callback(node["callbacks"], operation.success)

    def _naming(self, operation: Operation) -> Fix | None:
        name, first = self._built_names.get(operation.label), next((each for _, each in operation.node.items()), None)
        if name is None or first is None or "operationId" in operation.node:
            return None
        return edits.insert_before(first, "operationId", name, f"name it {name}, as `wxokit build` would")

    @cached_property
    def _built_names(self) -> dict[str, str]:
        from wxokit.openapi import SpecError, convert

        paths: dict[str, Any] = {}
        for each in self._operations:
            paths.setdefault(each.path, {})[each.method.lower()] = {"operationId": each.node["operationId"].text}
        try:
            made = convert({"openapi": "3.0.3", "paths": paths}, None, "https://server.invalid")
        except SpecError:
            return {}
        return {f"{method} {path}": held["operationId"] for method, path, held in made.operations()}

    def _path(self, node: Node, *keys: str) -> Node:
        """Each key on the way may be absent, but not hold anything other than a mapping."""
        for key in keys:
            if key in node:
                expect(node[key], "object")
            node = node[key]
        return node

    def _description(self, operation: Operation) -> None:
        node, summary = operation.node["description"], operation.node["summary"]
        problem = f"{operation.label} has no description, and the model chooses tools by it."
        if node.value is None:
            title = "copy the summary"
            can_copy = "description" not in operation.node and summary.text.strip() and node.file.chosen
            fix = edits.insert_before(summary, "description", summary.text, title) if can_copy else None
            node.refuse("missing-description", problem, "Add one. IBM's importer does not use `summary`.", fix=fix)
        elif expect(node, "string") and not node.text.strip():
            node.report("missing-description", problem, "Say what it does, and when to use it.")

    def _exchange(self, node: Node, success: Any) -> None:
        """The parameters, body and response of an operation or of its callback."""
        if node["parameters"] and expect(node["parameters"], "array"):
            for parameter in node["parameters"]:
                self._parameter(parameter)
        body = self._path(node, "requestBody", "content", JSON)["schema"]
        if body.value is not None:
            self._shapes.model(body, _SCHEMA, {"in"})
        holder = self._path(node, "responses", str(success), "content", JSON)
        if "schema" in holder:
            self._shapes.model(holder["schema"], "ToolResponseBody", {"required"})

    def _parameter(self, node: Node) -> None:
        if not expect(node, "object"):
            return
        require(node, "in")
        if require(node, "name"):
            expect(node["name"], "string", optional=True)
        expect(node["description"], "string", optional=True)
        old_style = "type" in node or "content" in node
        if require(
            node, "schema", "Put its type under `schema`." if old_style else "Add one, such as `{type: string}`."
        ):
            self._shapes.model(node["schema"], _SCHEMA, {"title", "description"})

    def _callback(self, node: Node, success: Any) -> None:
        """Only the first callback's first URL's first method is read."""
        for depth in range(3):
            if not expect(node, "object"):
                return
            if not node:
                node.refuse("empty-value", f"{node.label} is empty.", "Describe the callback, or remove it.")
                return
            key, node = next(node.items())
            if depth and type(key) is not str:
                node.refuse("wrong-type", "This key must be text.", "Put it in quotes.", on_key=True)
                return
        if key.upper() not in facts()["http_methods"]:
            problem = f"IBM's importer takes `{key}` for the callback's method."
            node.refuse("unsupported-operation", problem, "Put the method first.", on_key=True)
        elif expect(node, "object"):
            self._exchange(node, success)

    def _servers(self, node: Node, is_given: bool) -> None:
        # The importer loops over whatever this is, and takes text's letters or a mapping's keys for URLs.
        gives_texts = type(node.value) in (str, dict) and all(type(each) is str for each in node.value)
        if is_given and not gives_texts and expect(node, "array"):
            for server in node:
                if type(server.value) is not str and expect(server, "object") and require(server, "url"):
                    expect(server["url"], "string")

    def _scheme(self, node: Node) -> None:
        if not expect(node, "object"):
            return
        place = "in" if "in" in node else "in_field"
        for key in ("type", "scheme", "flows", "name", place):
            if key in node:
                self._shapes.field(node[key], "OpenApiSecurityScheme", key)
        discovery = self._path(node, "openId")["openIdConnectUrl"]
        expect(discovery, "string", optional=True)
        kind = node["type"].text if require(node, "type") else ""
        for key in {"http": ["scheme"], "oauth2": ["flows"], "apiKey": ["name", place]}.get(kind, ()):
            if node[key].value is None:
                node.refuse("missing-key", f"A scheme of type {kind} needs `{key.removesuffix('_field')}`.", "Add it.")
        if kind == "openIdConnect" and discovery.value is None:
            problem = "IBM's importer rejects an openIdConnect scheme, even an unused one."
            node["type"].refuse("wrong-value", problem, "Describe it as `type: http` with `scheme: bearer`.")

    def _security(self, owner: Node) -> None:
        if "security" not in owner or not expect(owner["security"], "array"):
            return
        known = [name for name, _ in self._schemes.items()]
        for entry in owner["security"]:
            if not expect(entry, "object"):
                continue
            if not entry:
                problem = "IBM's importer does not take `{}`, for a call with no credentials."
                entry.refuse("undefined-scheme", problem, "Remove it.")
            elif (name := next(iter(entry.value))) not in known:
                remedy = f"The spec defines {', '.join(map(str, known))}." if known else "Add it there."
                problem = f"`{name}` is not in `components.securitySchemes`."
                entry[name].refuse("undefined-scheme", problem, remedy, on_key=True)
