"""Tells which public operation, if any, the app's router will give a request to."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from fastapi import FastAPI
from fastapi.routing import iter_route_contexts
from fastapi.security.base import SecurityBase
from starlette._utils import get_route_path
from starlette.routing import Match, compile_path
from starlette.types import Scope

from wxokit.openapi import Json
from wxokit.runtime.events import Source

from .approvers import needs_person
from .arguments import RequestArguments

_ANY_PATH = re.compile("")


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


@dataclass(frozen=True)
class SideDoor:
    """Another route to a public operation's handler, which would run it for anyone. It is kept shut."""

    method: str
    path: str

    def __str__(self) -> str:
        return (
            f"{self.method} {self.path} has the handler of one of the agent's tools, and is closed since it asks for "
            "no token. Make it public too, or name it in expose(own_auth=...) if it has authentication of its own."
        )


def documented_routes(app: FastAPI) -> dict[tuple[str, str], Any]:
    """The routes that the app's spec shows, by method and path. Of several with one template, that is the last."""
    return {
        (method, str(route.path_format)): route
        for route in iter_route_contexts(app.routes)
        if getattr(route, "dependant", None) and route.include_in_schema
        for method in route.methods or ()
    }


class Routes:
    """The app's routes in the router's own order, since a private one may stand before a public one that also fits."""

    def __init__(self, app: FastAPI, public: Sequence[tuple[str, PublicOperation]], own_auth: Sequence[str]) -> None:
        routes: list[Any] = list(iter_route_contexts(app.routes))
        self.paths = {route.path for route in routes}
        known = {(method, each.route.path, id(each.route.original_route)): each for method, each in public}
        schemes: dict[object, set[int]] = {}
        for _, each in public:
            schemes.setdefault(_handler(each.route), set()).update(_schemes(each.route.dependant))
        self.side_doors: list[SideDoor] = []
        self._by_method: dict[str, list[tuple[re.Pattern[str], Any, PublicOperation | SideDoor | None]]] = {}
        ends = [(route, *end) for route in routes for end in _ends(route, "")]
        for method in sorted({method for _, _, end in ends for method in end.methods or ()}):
            entries = self._by_method[method] = []
            for route, path, end in ends:
                if end.methods and method not in end.methods:
                    continue
                key = method, path, id(end.original_route)
                target: PublicOperation | SideDoor | None = known.get(key) if end is route else None
                is_own = any(fnmatchcase(path, pattern) for pattern in own_auth)
                if not target and not is_own and _is_open(end, schemes):
                    self.side_doors.append(target := SideDoor(method, path))
                pattern = getattr(end, "path_regex", None) if end is route else _pattern(path, end)
                entries.append((pattern or _ANY_PATH, route, target))
            while entries and entries[-1][2] is None:
                entries.pop()
        self._heads = [route for route in routes if "HEAD" in (route.methods or ()) and "GET" not in route.methods]

    def find(self, scope: Scope) -> tuple[PublicOperation | SideDoor | None, Any]:
        """What stands at a request's path, and the path's match. None is a route that is the app's own business."""
        method, path = scope["method"], get_route_path(scope)
        # FastAPI answers HEAD with the GET handler.
        if method == "HEAD" and not any(_takes(route, scope) for route in self._heads):
            method, scope = "GET", {**scope, "method": "GET"}
        for pattern, route, target in self._by_method.get(method, ()):
            if (match := pattern.match(path)) and (type(target) is PublicOperation or _takes(route, scope)):
                return target, match
        return None, None


def _takes(route: Any, scope: Scope) -> bool:
    return route.matches(dict(scope))[0] is Match.FULL


def _ends(route: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    """The routes inside a mounted app, and then the route itself, each with its whole path."""
    path = prefix + (route.path or "")
    # One that is exposed itself guards its own.
    if not hasattr(getattr(getattr(route, "app", None), "state", None), "wxokit_spec"):
        for inner in iter_route_contexts(getattr(route, "routes", ())):
            yield from _ends(inner, path)
    yield path, route


def _pattern(path: str, route: Any) -> re.Pattern[str]:
    return compile_path(path + "/{rest_:path}" * hasattr(route, "routes"))[0]


def _handler(route: Any) -> object:
    """A method is a new object each time that it is named."""
    endpoint = route.endpoint
    return id(getattr(endpoint, "__func__", endpoint)), id(getattr(endpoint, "__self__", None))


def _schemes(dependant: Any) -> Iterator[int]:
    for each in dependant.dependencies if dependant else ():
        yield from [id(each.call)] if isinstance(each.call, SecurityBase) else _schemes(each)


def _is_open(route: Any, public: Mapping[object, set[int]]) -> bool:
    """Whether it has a public operation's handler, and no security scheme in place of the agent's token."""
    shared = public.get(_handler(route))
    return shared is not None and shared.issuperset(_schemes(getattr(route, "dependant", None)))
