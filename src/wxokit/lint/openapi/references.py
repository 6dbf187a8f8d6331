"""Follows a document's `$ref`s as IBM's importer does: with jsonref, all at once, and inside the file only."""

from collections.abc import Iterator
from functools import cached_property, reduce
from typing import Any, NamedTuple, Self
from urllib.parse import unquote, urldefrag, urljoin

from wxokit.project.adk_documents import Route

from ..files import File
from ..nodes import Node


class Fault(NamedTuple):
    route: Route
    rule: str
    summary: str
    remedy: str


class _Held(NamedTuple):
    """`ids` are those of the mappings around it. jsonref takes each `id` for the start of a document of its own."""

    value: Any
    route: Route
    ids: tuple[str, ...]

    def child(self, step: Any, value: Any) -> "_Held":
        return _Held(value, (*self.route, step), self.ids + _own_id(value))

    def children(self) -> Iterator["_Held"]:
        held = self.value.items() if type(self.value) is dict else enumerate(self.value)
        return (self.child(step, value) for step, value in held if type(value) in (dict, list))


def _own_id(value: Any) -> tuple[str, ...]:
    given = type(value) is dict and (value.get("$id") or value.get("id"))
    return (given,) if type(given) is str else ()


def _is_reference(value: Any) -> bool:
    return type(value) is dict and type(value.get("$ref")) is str


class References:
    """`size` is how many lists and mappings the document has once every reference is inlined."""

    def __init__(self, data: Any) -> None:
        self.faults: list[Fault] = []
        self._root = _Held(data, (), _own_id(data))
        self._targets: dict[int, _Held | None] = {}
        self._open: set[int] = set()
        self.size = self._measure() if type(data) in (dict, list) else 0

    def target(self, held: _Held) -> _Held | None:
        """What a value stands for, or None if its reference is broken."""
        key = id(held.value)
        if not _is_reference(held.value):
            return held
        if key in self._open:
            self._cycle(held)
            return None
        if key not in self._targets:
            self._open.add(key)
            self._targets[key] = self._resolve(held)
            self._open.remove(key)
        return self._targets[key]

    def follow(self, value: Any, route: Route) -> tuple[Any, Route] | None:
        found = self.target(_Held(value, route, ()))
        return found and found[:2]

    def _resolve(self, held: _Held) -> _Held | None:
        written = held.value["$ref"]
        try:
            address, pointer = urldefrag(urljoin(_base(held.ids), written)) if held.ids else written.partition("#")[::2]
        except ValueError:
            address, pointer = written, ""
        found = self._root if not address and not self._root.ids else self._documents.get(address)
        if found is None:
            remedy = "Put the spec in one file: `wxokit openapi` does it."
            self._fault(held, "broken-reference", "a `$ref` leads to another file, which IBM refuses", remedy)
            return None
        for part in unquote(pointer.lstrip("/")).split("/") if pointer else ():
            found = found if found.value is held.value else self.target(found)
            if found is None:
                return None
            step: Any = part.replace("~1", "/").replace("~0", "~")
            try:
                step = int(step) if type(found.value) is list else step
                found = found.child(step, found.value[step])
            except (LookupError, TypeError, ValueError):
                inside = "An `id` in a mapping around it changes where `#` starts: remove that. " * bool(held.ids)
                self._fault(held, "broken-reference", f"`{written[:200]}` leads nowhere", f"{inside}Check the name.")
                return None
        return self.target(found)

    @cached_property
    def _documents(self) -> dict[str, _Held]:
        found, pending = dict[str, _Held](), [self._root]
        while pending:
            held = pending.pop()
            if _own_id(held.value):
                found.setdefault(_base(held.ids), held)
            pending += held.children()
        return found

    def _fault(self, held: _Held, rule: str, summary: str, remedy: str) -> None:
        self.faults.append(Fault((*held.route, "$ref"), rule, summary, remedy))

    def _cycle(self, held: _Held) -> None:
        summary = f"`{held.value['$ref'][:200]}` leads back to itself, and IBM's importer never finishes inlining it"
        self._fault(held, "reference-cycle", summary, "Cut the cycle: `wxokit openapi` does it.")

    def _measure(self) -> int:
        sizes: dict[int, int | None] = {}
        # Each is an open value's id, its children that are still to come, and its size so far.
        stack: list[list[Any]] = [[None, iter([self._root]), 0]]
        while True:
            top = stack[-1]
            if (held := next(top[1], None)) is None:
                if len(stack) == 1:
                    return int(top[2])
                sizes[top[0]] = stack.pop()[2]
                stack[-1][2] += top[2]
            elif (found := self.target(held)) and type(found.value) in (dict, list):
                if id(found.value) not in sizes:
                    sizes[id(found.value)] = None
                    stack.append([id(found.value), found.children(), 1])
                elif (size := sizes[id(found.value)]) is not None:
                    top[2] += size
                elif found is not held:
                    self._cycle(held)
                else:
                    self._cycle(_Held({"$ref": "#/" + "/".join(map(str, held.route))}, held.route, ()))


def _base(ids: tuple[str, ...]) -> str:
    try:
        return reduce(lambda base, own: urljoin(urldefrag(base)[0], own), ids, "")
    except ValueError:
        return ids[-1]


class Followed(Node):
    """A node whose children are what their references lead to. Behind a broken one, there is nothing more to say."""

    __slots__ = ("is_broken", "references")

    def __init__(self, file: File, route: Route, value: Any, references: References, is_broken: bool = False) -> None:
        self.file, self.route, self.value, self.references, self.is_broken = file, route, value, references, is_broken

    def child(self, step: Any, value: Any) -> Self:
        route, is_broken = (*self.route, step), self.is_broken
        if type(value) is dict and "$ref" in value:
            found = self.references.follow(value, route)
            (value, route), is_broken = found or (None, route), found is None
        return type(self)(self.file, route, value, self.references, is_broken)

    def report(self, *args: Any, **kwargs: Any) -> None:
        if not self.is_broken:
            super().report(*args, **kwargs)
