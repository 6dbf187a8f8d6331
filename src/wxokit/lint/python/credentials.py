"""The connections that a tool file declares and reads."""

import ast
from collections.abc import Iterator

from wxokit.project.python_files import dotted
from wxokit.runtime.connections import sanitize

from ..files import Reference
from ..shapes import facts
from .module import Module
from .tools import Declared

# The functions of `run.connections`, and the security scheme that each reads.
_READERS = {"key_value": "key_value_creds", "basic_auth": "basic_auth", "bearer_token": "bearer_token"}
_READERS |= {"api_key_auth": "api_key_auth"}


def check_connections(module: Module, tools: list[Declared]) -> None:
    """Refer to each connection that the file declares or reads, and report one that it reads and does not declare."""
    file = module.file
    declared: dict[str | None, ast.expr] = {}
    for tool in tools:
        for node, types in _declared(tool):
            declared.setdefault(app_id := module.text(node), node)
            if app_id:
                file.references.append(Reference("connection", app_id, module.at(node), types))
    bound = {*declared, *file.scope.project.settings(file.path).connections}
    _check_clashes(module, {name: node for name, node in declared.items() if name})
    for call in module.calls:
        is_reader = ".run.connections." in call.callee and call.last != "connection_type"
        app_id = module.text(call.argument("app_id", 0)) if is_reader or call.callee == "wxokit.service" else None
        if not app_id:
            continue
        spot = module.at(call.argument("app_id", 0) or call.node)
        if is_reader:
            expects = _READERS.get(call.last, "oauth2" if call.last.startswith("oauth") else "")
            file.references.append(Reference("connection", app_id, spot, (expects,) if expects else ()))
        if None not in bound and sanitize(app_id) not in {sanitize(str(each)) for each in bound}:
            problem = f"No tool in this file declares the connection `{app_id}`, so the import may leave it unbound."
            spot.report("undeclared-connection", problem, "List it in `expected_credentials`, or in `connections`.")


def _declared(tool: Declared) -> Iterator[tuple[ast.expr, tuple[str, ...]]]:
    """Each app id's expression, with the types that it may have."""
    module = tool.module
    for key in ("connections", "expected_credentials"):
        given = module.value(tool.options[key]) if key in tool.options else ast.List([])
        for item in getattr(given, "elts", [given]):
            fields: dict[str | None, ast.expr] = {}
            match module.value(item):
                case ast.Call(keywords=keywords):
                    fields = {each.arg: each.value for each in keywords}
                case ast.Dict(keys=keys, values=values):
                    fields = dict(zip(map(module.text, keys), values, strict=True))
            kinds = getattr(fields.get("type"), "elts", [fields["type"]] if "type" in fields else [])
            types = [
                module.text(each) or facts()["connection_types"].get(dotted(each).rpartition(".")[2]) for each in kinds
            ]
            yield fields.get("app_id", item), tuple(map(str, types)) if all(types) else ()


def _check_clashes(module: Module, declared: dict[str, ast.expr]) -> None:
    for name, node in declared.items():
        for other in declared:
            if other != name and (sanitize(name) + "_").startswith(sanitize(other) + "_"):
                problem = f"The ADK finds credentials by prefix, so `{other}` also gets those of `{name}`."
                module.at(node).report("connection-clash", problem, "Rename one, so that neither starts the other.")
