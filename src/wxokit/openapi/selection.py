"""Chooses operations by method and path, id, tag or glob."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from .document import SpecError, sequence, text
from .operations import Operation, plain_path


def select(operations: list[Operation], only: Iterable[str] | None) -> list[tuple[Operation, bool]]:
    """The chosen operations in the document's order, each with whether an entry named it alone."""
    if only is None:
        return [(operation, False) for operation in operations]
    # Sorted, so that a set gives the same error every time.
    entries = [only] if isinstance(only, str) else sorted(only)
    if not entries:
        raise SpecError("No operation was chosen. Name at least one.")
    names: dict[str, list[Operation]] = {}
    for operation in operations:
        for name in {_route(operation), _folded(operation.name), _folded(operation.given_id)} - {""}:
            names.setdefault(name, []).append(operation)
    on_path: dict[str, list[Operation]] = {}
    for operation in operations:
        on_path.setdefault(_folded(operation.path), []).append(operation)
    chosen: dict[Operation, bool] = {}
    for entry in entries:
        if named := names.get(_folded(entry)):
            chosen[_the_one(entry, named)] = True
        else:
            for operation in on_path.get(_folded(entry)) or _group(entry, operations):
                chosen.setdefault(operation, False)
    return [(operation, chosen[operation]) for operation in operations if operation in chosen]


def _folded(entry: str) -> str:
    return " ".join(plain_path(entry).casefold().split()).rstrip("/")


def _route(operation: Operation) -> str:
    return _folded(f"{operation.method} {operation.path}")


def _the_one(entry: str, named: list[Operation]) -> Operation:
    """Two paths may differ only in case or a last slash. An allowlist must not open both."""
    spelling = plain_path(entry).split()[-1]
    exact = [each for each in named if spelling in (each.path, each.name)] if len(named) > 1 else named
    if len(exact) != 1:
        raise SpecError(f"{entry!r} could be {' or '.join(each.label for each in named)}. Write it exactly.")
    return exact[0]


def _tags(operation: Operation) -> list[str]:
    return [text(tag) for tag in sequence(operation.node.get("tags"))]


def _group(entry: str, operations: list[Operation]) -> list[Operation]:
    pattern = _folded(entry)
    found = []
    if not pattern.startswith("tag:"):
        found = [
            each
            for each in operations
            if any(fnmatchcase(name, pattern) for name in (_route(each), *map(_folded, (each.path, each.name))))
        ]
    tag = pattern.removeprefix("tag:").strip()
    found = found or [each for each in operations if any(fnmatchcase(_folded(name), tag) for name in _tags(each))]
    if found:
        return found
    from difflib import get_close_matches

    if pattern.startswith("tag:"):
        known = [f"tag:{name}" for each in operations for name in _tags(each)]
    else:
        known = [name for each in operations for name in (each.label, each.name, *_tags(each))]
    spellings = {_folded(name): name for name in known}
    near = [spellings[name] for name in get_close_matches(pattern, spellings, n=1, cutoff=0)]
    raise SpecError(f"{entry!r} matches no operation." + (f" The closest is {near[0]!r}." if near else ""))
