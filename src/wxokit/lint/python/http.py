"""The requests that code makes: their timeouts, their certificates, and what their URLs are made of."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from wxokit.project.python_files import dotted

from ..findings import Edit, Fix
from .module import Call, Function, Module
from .strings import Piece, Quoted, Text, pieces
from .tools import Declared

_METHODS = frozenset({"get", "post", "put", "patch", "delete", "head", "options", "request"})
_CLIENTS = {
    "requests.Session": "requests",
    "requests.session": "requests",
    "httpx.Client": "httpx",
    "httpx.AsyncClient": "httpx",
    "aiohttp.ClientSession": "aiohttp",
    "wxokit.service": "wxokit",
}
_URL_NAME = re.compile(r"(?i)(?:^|_)(?:base_?url|api_?url|api_?base|endpoint|server_?url)$")
_NAMES_A_HOST = re.compile(r"(?i)https?://(?!(?:www\.)?w3\.org)[\w\[]")
_SAFE_TYPES = re.compile(r"(?:Optional\[)?(?:int|float|bool|UUID|date|(?:\w+\.)?Literal\[.*)\b")


class Request(NamedTuple):
    """`library` is empty for a call that only looks like a request: a team's own client, or a helper."""

    call: Call
    library: str
    method: str
    url: ast.expr | None


def requests_in(module: Module) -> list[Request]:
    found = []
    for call in module.calls:
        last = call.last
        if last == "urlopen" or call.callee == "urllib.request.Request":
            method = module.text(call.argument("method")) or "get"
            found.append(Request(call, "urllib" if last == "urlopen" else "", method.lower(), call.argument("url", 0)))
        elif last in _METHODS:
            method = (module.text(call.argument("method", 0)) or "").lower() if last == "request" else last
            url = call.argument("url", int(last == "request"))
            if (library := _library(module, call)) or _is_url(module, url, call.function):
                found.append(Request(call, library, method, url))
        elif re.search(r"(?:^|_)(?:request|api|fetch|get|post)(?:_|$)", last) and not call.callee.startswith("os."):
            given = [*call.node.args, *(each.value for each in call.node.keywords)]
            found += [Request(call, "", "", each) for each in given if _is_url(module, each, call.function)]
    return found


def _library(module: Module, call: Call) -> str:
    if (owner := call.callee.rpartition(".")[0]) in ("requests", "httpx"):
        return owner
    if not isinstance(call.node.func, ast.Attribute):
        return ""
    held = call.node.func.value
    made = [each for each in [held, *module.values(held, call.function)] if isinstance(each, ast.Call)]
    names = [module.name_of(each.func) for each in made]
    # A function of this file may make the client.
    names += [
        each.callee for name in names if name in module.functions for each in module.calls_in(module.functions[name])
    ]
    return next((_CLIENTS[name] for name in names if name in _CLIENTS), "")


def _is_url(module: Module, node: ast.expr | None, function: Function | None) -> bool:
    first = next(pieces(module, node, function), None) if node else None
    return isinstance(first, Text) and re.match(r"/\w|https?://", first.text) is not None


def check_requests(module: Module, requests: list[Request], tools: list[Declared]) -> None:
    by_function = {tool.function: tool for tool in tools}
    urls = {
        node for node, name in module.texts.items() if _URL_NAME.search(name) and _NAMES_A_HOST.match(str(node.value))
    }
    fixed: set[ast.expr] = set(urls)
    for request in requests:
        _check_timeout(module, request)
        parts = list(pieces(module, request.url, request.call.function)) if request.url else []
        if parts and isinstance(parts[0], Text) and _NAMES_A_HOST.match(parts[0].text):
            fixed.add(parts[0].node)
        if request.call.function in by_function:
            _check_arguments(by_function[request.call.function], parts)
    for node in fixed:
        remedy = "Take it from a connection, with `service(APP_ID)` or `setting(NAME)`."
        module.at(node).report("hard-coded-url", "This address is the same in draft, live and tests.", remedy)
    for node in _unverified(module):
        problem = "Certificates are not checked, so anyone on the way can read this request and its credentials."
        module.at(node).report("tls-unverified", problem, "Remove this, or give the authority's certificate.")


def _unverified(module: Module) -> Iterator[ast.expr]:
    switches: list[tuple[ast.expr, Function | None]] = [(each, None) for each in module.attributes("verify")]
    for call in module.calls:
        given = call.argument("verify") or call.argument("verify_ssl")
        given = call.argument("ssl") if call.callee.startswith("aiohttp.") else given
        switches += [(given, call.function)] if given and "jwt" not in call.callee else []
        if call.last == "_create_unverified_context":
            yield call.node
    yield from (each for each, function in switches if getattr(module.value(each, function), "value", None) is False)


def _check_timeout(module: Module, request: Request) -> None:
    call = request.call
    timeout = call.argument("timeout", 2 if request.library == "urllib" else None)
    if timeout is None:
        if request.library not in ("requests", "urllib") or any(each.arg is None for each in call.node.keywords):
            return
    elif not request.library or type(timeout) is not ast.Constant or timeout.value is not None:
        return
    given: list[ast.expr | ast.keyword] = [*call.node.args, *call.node.keywords]
    fix = None
    if timeout is None and given:
        end = max(module.at(each).span[1] for each in given)
        # Past a closing bracket, the argument was in brackets of its own.
        if re.fullmatch(r"(?:[\s,]|#.*+)*+\)", module.file.text[end : module.at(call.node).span[1]]):
            fix = Fix("add a timeout", (Edit(end, end, ", timeout=30"),), False)
    problem = "This request has no timeout, so a silent server holds the tool for the platform's whole two minutes."
    module.at(timeout or call.node.func).report("no-timeout", problem, "Pass `timeout=`, in seconds.", fix=fix)


def _check_arguments(tool: Declared, parts: list[Piece]) -> None:
    texts = {each.arg for each, annotation in tool.inputs.items() if not _SAFE_TYPES.match(annotation)}
    before = ""
    for part in parts:
        if isinstance(part, Text):
            before += part.text
            continue
        in_query, is_half_quoted = "?" in before, isinstance(part, Quoted)
        part = part.node if isinstance(part, Quoted) else part
        name = dotted(part)
        is_replaced = any(_is_made_safe(each) for each in tool.module.values(ast.Name(name), tool.function))
        if "/" not in before or name.partition(".")[0] not in texts or is_replaced or (in_query and is_half_quoted):
            continue
        if in_query:
            problem, remedy = "can add or change other parameters with `&`", "Pass it in `params=`."
        else:
            problem = "can reach another endpoint with `../`, `?` or `#`"
            remedy = 'Use `service(APP_ID)` with `path=`, or at least `quote(value, safe="")`.'
        tool.module.at(part).report("argument-in-url", f"The model writes `{name}`, which here {problem}.", remedy)


def _is_made_safe(value: ast.expr) -> bool:
    return isinstance(value, ast.Call) and re.search(r"quote|^int$|valid|saniti|escape", dotted(value.func)) is not None
