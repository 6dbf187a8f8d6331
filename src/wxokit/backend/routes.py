"""Tells which public operation, if any, the app's router will give a request to."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from fastapi import FastAPI
from fastapi.routing import iter_route_contexts
from starlette._utils import get_route_path
from starlette.routing import Match
from starlette.types import Scope

from wxokit.openapi import Json
from wxokit.runtime.events import Source

from .arguments import RequestArguments


class PublicOperation:
    """`carriers` are the headers in which it takes the agent's token."""

    def __init__(self, source: Source, arguments: RequestArguments, carriers: frozenset[bytes]) -> None:
        self.source = source
        self.arguments = arguments
        self.carriers = carriers


class Routes:
    """The app's routes in the router's own order, since a private one may stand before a public one that also fits."""

    def __init__(
        self,
        app: FastAPI,
        spec: Json,
        carriers: Mapping[tuple[str, str], frozenset[bytes]],
        *,
        domain: str | None,
        redact: Iterable[str],
    ) -> None:
        routes: list[Any] = list(iter_route_contexts(app.routes))
        self._by_method: dict[str, list[tuple[Any, Any, PublicOperation | None]]] = {}
        unclaimed = set(carriers)
        for method in {method for method, _ in carriers}:
            entries = self._by_method[method.upper()] = []
            for route in routes:
                if route.methods and method.upper() not in route.methods:
                    continue
                operation = None
                if (method, route.path_format) in carriers and getattr(route, "dependant", None):
                    unclaimed.discard((method, route.path_format))
                    written = spec["paths"][route.path_format][method]
                    arguments = RequestArguments(route, written)
                    names = [*redact, *arguments.secret_names]
                    source = Source(written["operationId"], kind="openapi", domain=domain, redact=names)
                    operation = PublicOperation(source, arguments, carriers[method, route.path_format])
                entries.append((getattr(route, "path_regex", None) or re.compile(""), route, operation))
            while entries and entries[-1][2] is None:
                entries.pop()
        if unclaimed:
            method, path = min(unclaimed)
            raise ValueError(f"{method.upper()} {path} is in the app's spec, but is no route of the app itself.")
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
