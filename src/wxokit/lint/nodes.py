"""A value in a YAML or JSON file, which knows the way to its own place in the text."""

from collections.abc import Iterator
from typing import Any, Self

from wxokit.project.adk_documents import Place, Route, Span

from .files import Definition, File, Reference
from .findings import Fix, Severity


class Node:
    """A key that is absent gives a node too, with no value, which points at the mapping that lacks it."""

    __slots__ = ("file", "route", "value")

    def __init__(self, file: File, route: Route, value: Any) -> None:
        self.file, self.route, self.value = file, route, value

    def child(self, step: Any, value: Any) -> Self:
        return type(self)(self.file, (*self.route, step), value)

    def __contains__(self, key: Any) -> bool:
        return type(self.value) is dict and key in self.value

    def __getitem__(self, key: Any) -> Self:
        return self.child(key, self.value.get(key) if type(self.value) is dict else None)

    def __bool__(self) -> bool:
        return bool(self.value)

    def __iter__(self) -> Iterator[Self]:
        """The items, if this is a list."""
        for index, value in enumerate(self.value if type(self.value) is list else ()):
            yield self.child(index, value)

    def items(self) -> Iterator[tuple[Any, Self]]:
        for key, value in self.value.items() if type(self.value) is dict else ():
            yield key, self.child(key, value)

    @property
    def text(self) -> str:
        return self.value if type(self.value) is str else ""

    @property
    def label(self) -> str:
        """How a message names it: its key, or its position in the list under one."""
        if not self.route:
            return "The file"
        step = self.route[-1]
        if type(step) is int and len(self.route) > 1 and self.place.key is None:
            return f"Item {step + 1} of `{self.route[-2]}`"
        return f"`{step}`"

    @property
    def place(self) -> Place:
        return self.file.document.locate(self.route)

    @property
    def written(self) -> str:
        return self.file.text[slice(*self.place.value)]

    def span(self, *, on_key: bool) -> Span:
        place = self.place
        start, end = place.value
        line_end = self.file.line_starts[line] if (line := self.file.line_of(start)) < len(self.file.line_starts) else 0
        is_scalar = type(self.value) not in (dict, list) and self.value is not None
        if place.key and (on_key or not is_scalar or 0 < line_end <= end):
            return place.key
        return start, min(end, self.file.line_span(line)[1]) if 0 < line_end <= end else end

    def report(
        self,
        rule: str,
        problem: str,
        remedy: str,
        *,
        refuses: bool = False,
        fix: Fix | None = None,
        at_most: Severity = "error",
        on_key: bool = False,
    ) -> None:
        if self.file.wants(rule):
            self.file.add(self.span(on_key=on_key), rule, problem, remedy, refuses=refuses, fix=fix, at_most=at_most)

    def refuse(self, rule: str, problem: str, remedy: str, *, fix: Fix | None = None, on_key: bool = False) -> None:
        """Report what IBM's parser rejects the whole file for."""
        self.report(rule, problem, remedy, refuses=True, fix=fix, on_key=on_key)

    def define(self, kind: str, detail: Any = None) -> None:
        """This value is the name of something that the file defines."""
        if self.text.strip():
            self.file.definitions.append(Definition(kind, self.text, self, detail=detail))

    def refer(self, kind: str, *expects: str) -> None:
        """This value names something that must be defined."""
        if type(self.value) is str:
            self.file.references.append(Reference(kind, self.value, self, expects))
