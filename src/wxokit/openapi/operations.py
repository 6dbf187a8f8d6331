"""A document's operations, each with the name that its tool will have."""

import re
import zlib
from dataclasses import dataclass, field
from typing import Any

from .document import Document, Json, SpecError, mapping, text

METHODS = ("get", "put", "post", "delete", "patch", "options", "head", "trace", "query")
# The longest function name that models' tool-calling APIs commonly take.
MAX_NAME = 64


@dataclass(eq=False)
class Operation:
    """`item` is its path item. `base` and `item_base` are the files that they stand in. `notes` say what changed."""

    method: str
    path: str
    label: str
    node: Json
    base: str
    item: Json
    item_base: str
    name: str = ""
    notes: list[str] = field(default_factory=list)

    @property
    def given_id(self) -> str:
        return text(self.node.get("operationId"))


def plain_path(path: str) -> str:
    """A path without a framework's converters, such as the one in `{case_id:path}`."""
    return re.sub(r"\{([^{}:]+):(?:[^{}]|\{[^{}]*\})*\}", r"{\1}", path)


def list_operations(document: Document) -> list[Operation]:
    found: dict[tuple[str, str], Operation] = {}
    paths, paths_base = document.resolve(document.root["paths"], document.location, document.notes)
    for written, held in mapping(paths).items():
        if str(written).startswith("x-"):
            continue
        path = "/" + plain_path(str(written)).removeprefix("/")
        item, item_base = document.resolve(held, paths_base, document.notes)
        others = mapping(mapping(item).get("additionalOperations"))
        for key, value in (mapping(item) | others).items():
            if (method := str(key).lower()) in METHODS or key in others:
                notes: list[str] = []
                node, base = document.resolve(value, item_base, notes)
                label = f"{method.upper()} {written}"
                if (method, path) in found:
                    raise SpecError(f"{label} and {found[method, path].label} are the same operation. Remove one.")
                found[method, path] = Operation(method, path, label, mapping(node), base, item, item_base, notes=notes)
    operations = list(found.values())
    _name(operations)
    return operations


def _name(operations: list[Operation]) -> None:
    """Names depend on the whole document and not on its order, so that choosing or moving operations renames none."""
    wanted = {operation: _wanted(operation) for operation in operations}
    taken: set[str] = set()

    def precedence(operation: Operation) -> tuple[Any, ...]:
        return wanted[operation] != operation.given_id, not operation.given_id, len(operation.path), operation.label

    waiting = []
    for operation in sorted(operations, key=precedence):
        name = _short(wanted[operation], operation)
        if name.lower() in taken:
            waiting.append(operation)
        else:
            operation.name = name
            taken.add(name.lower())
    for operation in waiting:
        name = _short(
            f"{wanted[operation]}_{_from_route(operation)}" if operation.given_id else wanted[operation], operation
        )
        while name.lower() in taken:
            name = f"{name[: MAX_NAME - 9].rstrip('_')}_{_digest(operation.label + name)}"
        operation.name = name
        taken.add(name.lower())
    for operation in operations:
        if operation.name != operation.given_id:
            was = f"in place of {operation.given_id}" if operation.given_id else "since it had no operationId"
            operation.notes.append(f"It is named {operation.name}, {was}")


def _wanted(operation: Operation) -> str:
    # FastAPI appends the path and the method to a handler's name.
    stem, _, method = operation.given_id.rpartition("_")
    path = re.sub(r"\W", "_", operation.path)
    name = stem.removesuffix(path) if method in METHODS and stem.endswith(path) else operation.given_id
    return _words(name) or _from_route(operation)


def _words(name: str) -> str:
    """A name as IBM's importer will spell it."""
    return re.sub(r"[\W_]+", "_", name).strip("_")


def _from_route(operation: Operation) -> str:
    return _words(operation.method + "_" + re.sub(r"\{([^{}]*)\}", r"by_\1", operation.path))


def _short(name: str, operation: Operation) -> str:
    return name if len(name) <= MAX_NAME else f"{name[: MAX_NAME - 9].rstrip('_')}_{_digest(operation.label)}"


def _digest(label: str) -> str:
    return f"{zlib.crc32(label.encode(errors='replace')):08x}"
