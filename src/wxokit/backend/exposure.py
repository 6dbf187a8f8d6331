"""`expose`: which of an app's operations the agent gets, and on what terms."""

import logging
import re
from collections.abc import Iterable

from fastapi import FastAPI
from fastapi.exception_handlers import request_validation_exception_handler
from fastapi.exceptions import RequestValidationError
from starlette.middleware import Middleware
from starlette.types import ASGIApp

from wxokit.openapi import EXPOSED, Json

from .access import Access
from .middleware import ToolMiddleware
from .responses import noting_refusals
from .routes import PublicOperation, Routes, documented_routes
from .spec import build_public_spec

_SCHEME = "AgentToken"


def expose(
    app: FastAPI,
    public: Iterable[str],
    *,
    token: str | Iterable[str | None] | None = None,
    header: str = "X-Orchestrate-Token",
    server: str | None = None,
    spec_path: str = "/api/v1/orchestrate-tools-spec.json",
    domain: str | None = None,
    redact: Iterable[str] = (),
    own_auth: Iterable[str] = (),
) -> None:
    """Make tools of an app's `public` operations: authenticated, repaired, traced, and listed in a spec.

    Call it once the app has its routes.

    Args:
        app: The app.
        public: As for `build_public_spec`.
        token: The agent's token, or several while one replaces another. By default, `WXOKIT_AGENT_TOKEN`.
        header: Where the agent sends it, for operations that have no header scheme of their own.
        server: The address in the spec. By default, the one by which the spec was asked for.
        spec_path: Where the spec is served.
        domain: A label for these tools in the trace.
        redact: More field names to hide in their events.
        own_auth: Paths or globs, such as `"/internal/*"`, that reach a public operation's handler behind the app's own
            authentication. Other such routes are closed, unless they have a security scheme of their own.
    """
    if not isinstance(app, FastAPI):
        raise TypeError(f"expose() takes the FastAPI app, not a {type(app).__name__}.")
    if app.middleware_stack is not None or hasattr(app.state, "wxokit_spec"):
        raise ValueError("expose() is called once for an app, before it starts. List all its public operations there.")
    if not re.fullmatch(r"[\w-]+", header, re.ASCII):
        raise ValueError(f"{header!r} is not the name of a header.")
    spec = build_public_spec(app, public, server=server)
    spec["info"][EXPOSED] = "exposed"
    names, own_paths = ([each] if isinstance(each, str) else list(each) for each in (redact, own_auth))
    access, documented, operations = Access(token), documented_routes(app), []
    for path, item in spec["paths"].items():
        for method, written in item.items():
            if (route := documented.get((method := method.upper(), path))) is None:
                raise ValueError(f"{method} {path} is in the app's spec, but is no route of the app itself.")
            operations.append((method, PublicOperation(route, written, _secure(written, spec, header), domain, names)))
    build = app.build_middleware_stack

    def build_with_tools() -> ASGIApp:
        """When the app starts, its routes, handlers and middleware are all there."""
        handlers, middleware = app.exception_handlers, app.user_middleware
        on_invalid = handlers.get(RequestValidationError, request_validation_exception_handler)
        routes = Routes(app, operations, own_paths)
        for warning in (*routes.side_doors, *access.warnings()):
            logging.getLogger("wxokit.backend").warning("%s", warning)
        ours = Middleware(ToolMiddleware, routes, access, spec, spec_path, on_invalid)
        # Last is innermost: the app's own middleware sees each request first, and each response last.
        app.user_middleware = [*middleware, ours]
        app.exception_handlers = {**handlers, RequestValidationError: noting_refusals(on_invalid)}
        try:
            return build()
        finally:
            app.exception_handlers, app.user_middleware = handlers, middleware

    app.state.wxokit_spec, app.state.wxokit_access = spec, access
    app.build_middleware_stack = build_with_tools  # type: ignore[method-assign]


def _secure(operation: Json, spec: Json, header: str) -> frozenset[bytes]:
    """State in the spec where the agent's token goes, and give the headers in which it is taken.

    WxO sends one credential. So where an operation has a header scheme of its own, the token may come in that.
    """
    schemes = spec.setdefault("components", {}).setdefault("securitySchemes", {})
    own = {_header_of(schemes[name]) for requirement in operation["security"] for name in requirement} - {""}
    if not own:
        schemes[_SCHEME] = (
            {"type": "http", "scheme": "bearer"}
            if header.lower() == "authorization"
            else {"type": "apiKey", "in": "header", "name": header}
        )
        operation["security"] = [{_SCHEME: [], **next(iter(operation["security"]), {})}]
    if "parameters" in operation:
        operation["parameters"] = [
            each for each in operation["parameters"] if (each["in"], each["name"].lower()) != ("header", header.lower())
        ]
    return frozenset(name.lower().encode() for name in (header, *own))


def _header_of(scheme: Json) -> str:
    if scheme["type"] == "apiKey":
        return str(scheme["name"]) if scheme["in"] == "header" else ""
    return "" if scheme.get("scheme") == "basic" else "authorization"
