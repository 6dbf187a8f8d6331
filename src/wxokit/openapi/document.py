"""A source document, and the references within it and to its other files."""

from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

Json = dict[str, Any]
#: Given the location of a document and a reference's file part, gives the other document's location and content.
Loader = Callable[[str, str], tuple[str, Any]]

MAX_DEPTH = 100
MISSING: Any = object()


class SpecError(ValueError):
    """A spec cannot be converted as asked."""


def too_deep() -> SpecError:
    return SpecError(f"It is nested more than {MAX_DEPTH} levels deep. Move inner schemas to components.")


def text(value: object) -> str:
    """A value that should be text. YAML makes a number of `version: 1.0`."""
    return value if isinstance(value, str) else str(value) if type(value) in (int, float) else ""


def is_true(value: object) -> bool:
    """YAML 1.1, which many specs are written in, also spells it `yes`."""
    return value is True or (isinstance(value, str) and value.lower() in ("true", "yes"))


def mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def sequence(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def copy_data(value: Any, depth: int = 0) -> Any:
    """A copy of an example or a default, or `MISSING` if IBM's importer would take part of it for a reference."""
    if not isinstance(value, (dict, list)):
        return value
    if depth > MAX_DEPTH:
        raise too_deep()
    items = [copy_data(item, depth + 1) for item in (value.values() if isinstance(value, dict) else value)]
    if any(item is MISSING for item in items) or (isinstance(value, dict) and isinstance(value.get("$ref"), str)):
        return MISSING
    return dict(zip(map(str, value), items, strict=True)) if isinstance(value, dict) else items


class Document:
    """`base` arguments name the file in which a value stands, against which its references are read."""

    def __init__(self, root: Any, location: str, load: Loader | None) -> None:
        if not isinstance(root, dict) or not isinstance(root.get("paths"), dict):
            raise SpecError("It has no `paths`, so it is not an OpenAPI document with operations.")
        version = text(root.get("openapi") or root.get("swagger"))
        if version and not version.startswith(("2", "3")):
            raise SpecError(f"Its version is {version}. Swagger 2.0 and OpenAPI 3 can be read.")
        self.root: Json = root
        self.location = location
        self.is_swagger = version.startswith("2")
        self.notes: list[str] = []
        self._load = load
        self._files = {location: root}

    def locate(self, reference: str, base: str) -> tuple[Any, str, str]:
        """What a reference points to, or `MISSING`, and the file and pointer that it is at."""
        file, _, pointer = reference.partition("#")
        if file:
            if self._load is None:
                raise SpecError(f"The $ref {reference} points to another document, and only this one was given.")
            base, content = self._load(base, file)
            self._files.setdefault(base, content)
        found, pointer = self._files[base], unquote(pointer)
        if pointer and not pointer.startswith("/"):
            return _anchored(found, pointer), base, pointer
        for step in pointer.split("/")[1:]:
            name = step.replace("~1", "/").replace("~0", "~")
            if isinstance(found, dict) and name not in found and isinstance(found.get("$ref"), str):
                found, base = self.resolve(found, base, [])
            if isinstance(found, list) and name.isdecimal() and int(name) < len(found):
                found = found[int(name)]
            elif isinstance(found, dict):
                found = found.get(name, found.get(int(name), MISSING) if name.isdecimal() else MISSING)
            else:
                return MISSING, base, pointer
        return found, base, pointer

    def resolve(self, value: Any, base: str, notes: list[str]) -> tuple[Any, str]:
        """Follow the references of anything but a schema. What stands beside one is laid over its target."""
        beside: Json = {}
        for _ in range(MAX_DEPTH):
            if not isinstance(value, dict) or not isinstance(reference := value.get("$ref"), str):
                return ({**value, **beside} if beside and isinstance(value, dict) else value), base
            beside = {key: held for key, held in value.items() if key != "$ref"} | beside
            try:
                value, base, _ = self.locate(reference, base)
            except RecursionError:
                break
            if value is MISSING:
                notes.append(f"The $ref {reference} points to nothing, so what it stood for is missing")
                return beside, base
        raise SpecError(f"The $ref {reference} leads back to itself.")


def _anchored(content: Any, anchor: str) -> Any:
    pending = [content]
    while pending:
        value = pending.pop()
        if isinstance(value, dict) and anchor in (value.get("$anchor"), value.get("$dynamicAnchor")):
            return value
        pending += value.values() if isinstance(value, dict) else sequence(value)
    return MISSING
