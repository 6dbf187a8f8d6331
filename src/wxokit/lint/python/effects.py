"""What a tool's code does to the world, and what it expects of the platform."""

import ast
import re
from collections.abc import Mapping

from wxokit.project.python_files import dotted

from .. import secrets
from ..findings import Severity
from ..wording import only_reads, says_it_writes
from .http import Request
from .module import Call, Function, Module
from .tools import Declared

_WRITERS = re.compile(
    r"os\.(?:mkdir|makedirs|rename)|shutil\.(?:copy\w*|move)|logging\.(?:handlers\.)?\w*FileHandler"
    r"|urllib\.request\.urlretrieve|tempfile\.(?:mk[sd]temp|\w*Temporary\w+)"
)
_WRITING_METHODS = frozenset({"write_text", "write_bytes", "mkdir", "touch"})
_SAVERS = frozenset({"to_csv", "to_excel", "to_json", "to_parquet", "to_pickle", "save", "savefig"})
_SQL_WRITE = re.compile(r"(?is)\s*(?:insert\s+into|update\s+\S+\s+set|delete\s+from|drop\s+table)\b")


def check_secrets(module: Module) -> None:
    for node, name in module.texts.items():
        if severity := module.file.secrets.judge(name, str(node.value)):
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
        is_path = type(target) is ast.JoinedStr or (
            type(target) is ast.Call and dotted(target.func).endswith(("Path", "join"))
        )
        return is_path or re.search(r"\.\w+$", module.text(target) or "") is not None
    if call.callee == "logging.basicConfig":
        return call.argument("filename") is not None
    return call.last in _WRITING_METHODS or _WRITERS.fullmatch(call.callee) is not None


def check_environment(module: Module) -> None:
    """For a file that IBM's CLI uploads as it is."""
    pattern = r"""(?m)^[^#\n]*?\b((?:getenv\(|environ\.get\(|environ\[)\s*["']((?!WXO_)\w+)["'](?!\] *=[^=]))"""
    if "env" in module.file.text and (read := re.search(pattern, module.file.text)):
        problem = f"The platform gives a standalone tool no variable such as {read[2]}."
        remedy = "Put it in a key_value connection. `wxokit build` copies those into the environment."
        module.file.add(read.span(1), "environment-variable", problem, remedy)


def check_permission(tool: Declared, requests: Mapping[Function | None, list[Request]]) -> None:
    """`requests` are the file's, by the function that makes them."""
    stated = tool.option("permission").lower()
    is_read_only = stated == "read_only" or (tool.is_plain and not stated and None not in tool.options)
    if not (tool.is_for_model and is_read_only):
        return
    module, name = tool.module, tool.name or tool.function.name
    calls = module.calls_in(tool.function)
    called = (module.functions[call.callee] for call in calls if call.callee in module.functions)
    sent = [each for function in dict.fromkeys([tool.function, *called]) for each in requests.get(function, ())]
    changing = ("put", "patch", "delete", *["post"] * says_it_writes(name))
    reasons = [f"sends {each.method.upper()}" for each in sent if each.method in changing]
    statements = (call.node.args[0] for call in calls if call.last in ("execute", "executemany") and call.node.args)
    if any(_SQL_WRITE.match(module.text(each, tool.function) or "") for each in statements):
        reasons.append("writes to a database")
    if says_it_writes(name):
        reasons += [f"calls `{call.last}`" for call in calls if re.match("(?:delete|create|insert)(?:_|$)", call.last)]
    at_most: Severity = "warning" if reasons else "hint"
    # Searches and sign-ins are POSTs too.
    if not only_reads(name) and any(each.method == "post" and each.call.function is tool.function for each in sent):
        reasons.append("sends POST")
    if reasons:
        marked = "is marked read-only" if stated else "is read-only by IBM's default"
        problem = f"`{name}` {reasons[0]}, and {marked}."
        spot = module.at(tool.options.get("permission", tool.function))
        spot.report("read-only-mutation", problem, "Give it `permission=ToolPermission.READ_WRITE`.", at_most=at_most)
