"""A YAML or JSON file as IBM's CLI reads it, and where in the text each value stands."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

Span = tuple[int, int]
#: The keys and indexes that lead from a document's top to one value.
Route = tuple[Any, ...]


class Place(NamedTuple):
    """Where a value is written. `flow` if brackets hold it. `shared` if an alias repeats that text elsewhere."""

    key: Span | None
    value: Span
    flow: bool
    shared: bool = False


class Unreadable(Exception):
    """The text is not a document. `by_limit` if IBM's CLI would try to read it, and only our limit refuses."""

    def __init__(self, problem: str, remedy: str, offset: int, *, by_limit: bool = False) -> None:
        self.problem, self.remedy, self.offset, self.by_limit = problem, remedy, offset, by_limit


class Repeat(NamedTuple):
    """A key that its mapping has had before. It `differs` unless the two values are written alike."""

    key: Any
    span: Span
    differs: bool


@dataclass
class Document:
    """`surplus` is where a second YAML document starts."""

    text: str
    data: Any
    repeats: list[Repeat] = field(default_factory=list)
    surplus: int | None = None

    def locate(self, route: Route) -> Place:
        """The place of the value at a route, or of the last one on the way that exists."""
        raise NotImplementedError

    def texts(self) -> Iterator[tuple[Route, str, bool]]:
        """Each value that is text, and each key that is not ASCII, with whether it is a key. The top is a mapping."""
        pending: list[tuple[Any, Route]] = [(self.data, ())]
        seen = set()
        while pending:
            holder, route = pending.pop()
            for step, value in holder.items() if type(holder) is dict else enumerate(holder):
                if type(step) is str and not step.isascii():
                    yield (*route, step), step, True
                if type(value) is str:
                    yield (*route, step), value, False
                elif type(value) in (dict, list) and id(value) not in seen:
                    seen.add(id(value))
                    pending.append((value, (*route, step)))


def too_much(what: str, offset: int) -> Unreadable:
    return Unreadable(what, "No real file is like this: check what wrote it.", offset, by_limit=True)
