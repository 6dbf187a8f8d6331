"""What a tool's code does to the world, and what it expects of the platform."""

import ast
import re
from collections.abc import Iterator

from wxokit.project.python_files import dotted

from .. import secrets
from ..files import Reference
from ..findings import Severity
from ..shapes import facts
from ..wording import only_reads, says_it_writes
from .http import Request
from .module import Call, Module
from .tools import Declared

_WRITERS = re.compile(
    r"os\.(?:mkdir|makedirs|rename)|shutil\.(?:copy\w*|move)|logging\.(?:handlers\.)?\w*FileHandler"
    r"|urllib\.request\.urlretrieve|tempfile\.(?:mk[sd]temp|\w*Temporary\w+)"
)
_WRITING_METHODS = frozenset({"write_text", "write_bytes", "mkdir", "touch"})
_SAVERS = frozenset({"to_csv", "to_excel", "to_json", "to_parquet", "to_pickle", "save", "savefig"})
_SQL_WRITE = re.compile(r"(?is)\s*(?:insert\s+into|update\s+\S+\s+set|delete\s+from|drop\s+table)\b")
# The functions of `run.connections`, and the security scheme that each reads.
_READERS = {"key_value": "key_value_creds", "basic_auth": "basic_auth", "bearer_token": "bearer_token"}
_READERS |= {"api_key_auth": "api_key_auth"}


def check_secrets(module: Module) -> None:
    for node, name in module.texts.items():
        value = str(node.value)
        if severity := secrets.judge(name, value):
            module.file.secrets |= {value} if len(value.split()) < 3 else set()
            problem = f"{f'`{name}`' if name else 'This text'} holds what looks like a secret."
            module.at(node).report("hard-coded-secret", problem, secrets.REMEDY, at_most=severity)


def check_disk(module: Module) -> None:
    for call in module.calls:
        if _writes_to_disk(module, call):
            problem = "This writes to disk, and the platform's disk is read-only."
            remedy = "Keep it in memory, with `io.BytesIO`, and return it or send it to a service."
            module.at(call.node.func).report("disk-write", problem, remedy)


def _writes_to_disk(module: Module, call: Call) -> bool:
    if call.last == "open":
        is_builtin = call.callee in ("open", "io.open", "codecs.open", "aiofiles.open")
        mode = module.text(call.argument("mode", int(is_builtin))) or ""
        return re.fullmatch(r"[rbt]*[wax+][bt+]*", mode) is not None
    if call.last in _SAVERS:
        target = module.value(call.node.args[0], call.function) if call.node.args else None
        return type(target) is ast.JoinedStr or re.search(r"\.\w+$", module.text(target) or "") is not None
    return call.last in _WRITING_METHODS or _WRITERS.fullmatch(call.callee) is not None


def check_environment(module: Module) -> None:
    """For a file that IBM's CLI uploads as it is."""
    for call in module.calls:
        name = call.callee in ("os.getenv", "os.environ.get") and module.text(call.argument("key", 0))
        if name and not name.startswith("WXO_"):
            problem = f"The platform gives a standalone tool no variable such as {name}."
            remedy = "Put it in a key_value connection. `wxokit build` copies those into the environment."
            module.at(call.node).report("environment-variable", problem, remedy)
            break


def check_permission(tool: Declared, requests: list[Request]) -> None:
    stated = tool.option("permission").lower()
    if not tool.is_for_model or None in tool.options or (stated or "read_only" * tool.is_plain) != "read_only":
        return
    module, name = tool.module, tool.name or tool.function.name
    calls = module.calls_in(tool.function)
    own = {tool.function, *(module.functions[call.callee] for call in calls if call.callee in module.functions)}
    sent = [each for each in requests if each.call.function in own]
    changing = ("put", "patch", "delete", *["post"] * says_it_writes(name))
    reasons = [f"sends {each.method.upper()}" for each in sent if each.method in changing]
    statements = (call.node.args[0] for call in calls if call.last in ("execute", "executemany") and call.node.args)
    if any(_SQL_WRITE.match(module.text(each, tool.function) or "") for each in statements):
        reasons.append("writes to a database")
    at_most: Severity = "warning" if reasons else "hint"
    # Searches and sign-ins are POSTs too.
    if not only_reads(name) and any(each.method == "post" and each.call.function is tool.function for each in sent):
        reasons.append("sends POST")
    if reasons:
        marked = "is marked read-only" if stated else "is read-only by IBM's default"
        problem, spot = (
            f"`{name}` {reasons[0]}, and {marked}.",
            module.at(tool.options.get("permission", tool.function)),
        )
        spot.report("read-only-mutation", problem, "Give it `permission=ToolPermission.READ_WRITE`.", at_most=at_most)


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
        if not (is_reader or call.callee == "wxokit.service") or not (
            app_id := module.text(call.argument("app_id", 0))
        ):
            continue
        spot = module.at(call.argument("app_id", 0) or call.node)
        if is_reader:
            expects = _READERS.get(call.last, "oauth2" if call.last.startswith("oauth") else "")
            file.references.append(Reference("connection", app_id, spot, (expects,) if expects else ()))
        if None not in bound and _plain(app_id) not in {_plain(str(each)) for each in bound}:
            problem = f"No tool in this file declares the connection `{app_id}`, so the import may leave it unbound."
            spot.report("undeclared-connection", problem, "List it in `expected_credentials`, or in `connections`.")


def _plain(app_id: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", app_id)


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
            if other != name and (_plain(name) + "_").startswith(_plain(other) + "_"):
                problem = f"The ADK finds credentials by prefix, so `{other}` also gets those of `{name}`."
                module.at(node).report("connection-clash", problem, "Rename one, so that neither starts the other.")
