"""The names that a project defines. A repository may hold many projects, so the nearest definition is the one meant."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from wxokit.project.kinds import depth_of_home

from .files import Definition, File
from .spelling import folded, nearest

#: The name of a definition that only running the code would tell.
ANY = "*"


class Tool(NamedTuple):
    """`phase` is a plug-in's. `shown_as` is the name that the model sees, where `display_name` changes it."""

    phase: str = ""
    shown_as: str = ""
    needs_scenario: bool = True
    is_described: bool = True
    needs_coercion: bool = False


def home(file: File) -> str:
    folders = file.local.split("/")[:-1]
    return "" if file.scope.configured else "/".join(folders[: depth_of_home(folders)])


def _folders(file: File) -> Iterator[str]:
    """From the file's own folder up to the root."""
    folder = file.local
    while folder:
        folder = folder.rpartition("/")[0]
        yield folder


class Names:
    def __init__(self, definitions: Iterable[Definition]) -> None:
        self._exact: dict[tuple[str, str, str], Definition] = {}
        self._folded: dict[tuple[str, str, str], Definition] = {}
        self._below: dict[tuple[str, str], set[str]] = defaultdict(set)
        self._sorted: dict[tuple[str, str], tuple[list[str], list[str]]] = {}
        self.add(definitions)

    def add(self, definitions: Iterable[Definition]) -> None:
        for each in sorted(definitions, key=lambda each: not each.sure):
            plain = folded(each.name)
            for folder in _folders(each.subject.file):
                self._exact.setdefault((each.kind, each.name, folder), each)
                self._folded.setdefault((each.kind, plain, folder), each)
                self._below[each.kind, folder].add(each.name)

    def find(self, kind: str, name: str, file: File) -> Definition | None:
        return next(filter(None, (self._exact.get((kind, name, folder)) for folder in _folders(file))), None)

    def at_home(self, kind: str, name: str, file: File) -> Definition | None:
        return self._exact.get((kind, name, home(file)))

    def respelled(self, kind: str, name: str, file: File) -> Definition | None:
        """One whose name differs only in case, dashes and underscores."""
        return self._folded.get((kind, folded(name), home(file))) if folded(name) else None

    def all_at_home(self, kind: str, place: str) -> list[Definition]:
        return [self._exact[kind, name, place] for name in sorted(self._below.get((kind, place), ()))]

    def has_any(self, kind: str, file: File) -> bool:
        return (kind, home(file)) in self._below

    def closest(self, kind: str, name: str, file: File) -> str | None:
        """A slip is at one end or the other, so only the neighbours from each end are compared."""
        key = kind, home(file)
        if key not in self._sorted:
            names = self._below.get(key, set()) - {ANY}
            self._sorted[key] = sorted(names), sorted(each[::-1] for each in names)
        forward, backward = self._sorted[key]
        one, other = bisect_left(forward, name), bisect_left(backward, name[::-1])
        near = [*forward[max(one - 4, 0) : one + 4], *(each[::-1] for each in backward[max(other - 4, 0) : other + 4])]
        return nearest(name, near, 0.7)
