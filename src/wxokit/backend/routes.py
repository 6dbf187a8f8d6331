"""Tells which public operation, if any, the app's router will give a request to."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from fastapi import FastAPI
from fastapi.routing import iter_route_contexts
from starlette._utils import get_route_path
from starlette.routing import Match
from starlette.types import Scope

from wxokit.openapi import Json
from wxokit.runtime.events import Source

from .approvers import needs_person
from .arguments import RequestArguments


class PublicOperation:
    """`carriers` are the headers in which it takes the agent's token. One that `needs_person` takes it in none."""

    def __init__(
        self, route: Any, written: Json, carriers: frozenset[bytes], domain: str | None, redact: Iterable[str]
    ) -> None:
        self.route = route
        self.arguments = RequestArguments(route, written)
        self.source = Source(
            written["operationId"], kind="openapi", domain=domain, redact=[*redact, *self.arguments.secret_names]
        )
        self.carriers = carriers
        self.needs_person = needs_person(route.dependant)


def documented_route(app: FastAPI, method: str, path: str) -> Any:
    """The route that the app's spec shows at a path. Of several with one template, FastAPI shows the last."""
    routes: list[Any] = list(iter_route_contexts(app.routes))
    for route in reversed(routes):
        if (
            route.path_format == path
            and method in (route.methods or ())
            and getattr(route, "dependant", None)
            and route.include_in_schema
        ):
            return route
    raise ValueError(f"{method} {path} is in the app's spec, but is no route of the app itself.")


class Routes:
    """The app's routes in the router's own order, since a private one may stand before a public one that also fits."""

    def __init__(self, app: FastAPI, public: Sequence[tuple[str, PublicOperation]]) -> None:
        routes: list[Any] = list(iter_route_contexts(app.routes))
        self.paths = {route.path for route in routes}
        known = {(method, each.route.path, id(each.route.original_route)): each for method, each in public}
        self._by_method: dict[str, list[tuple[Any, Any, PublicOperation | None]]] = {}
        for method in {method for method, _ in public}:
            entries = self._by_method[method] = [
                (
                    getattr(route, "path_regex", None) or re.compile(""),
                    route,
                    known.get((method, route.path, id(route.original_route))),
                )
                for route in routes
                if not route.methods or method in route.methods
            ]
            while entries and entries[-1][2] is None:
                entries.pop()
        self._heads = [route for route in routes if "HEAD" in (route.methods or ()) and "GET" not in route.methods]

    def find(self, scope: Scope) -> tuple[PublicOperation, re.Match[str]] | None:
        method, path = scope["method"], get_route_path(scope)
        # FastAPI answers HEAD with the GET handler.
        if method == "HEAD" and not any(_takes(route, scope) for route in self._heads):
            method, scope = "GET", {**scope, "method": "GET"}
        for pattern, route, operation in self._by_method.get(method, ()):
            if match := pattern.match(path):
                if operation:
                    return operation, match
                if _takes(route, scope):
                    return None
        return None


def _takes(route: Any, scope: Scope) -> bool:
    return route.matches(dict(scope))[0] is Match.FULL
