"""A source document, and the references within it and to its other files."""

import math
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
    """A copy of an example or a default, or `MISSING` if it is no JSON, or IBM's importer would see a `$ref` in it."""
    if not isinstance(value, (dict, list)):
        return MISSING if type(value) is float and not math.isfinite(value) else value
    if depth > MAX_DEPTH:
        raise too_deep()
    items = [copy_data(item, depth + 1) for item in (value.values() if isinstance(value, dict) else value)]
    if any(item is MISSING for item in items) or (isinstance(value, dict) and isinstance(value.get("$ref"), str)):
        return MISSING
    return dict(zip(map(str, value), items, strict=True)) if isinstance(value, dict) else items


def _steps(pointer: str) -> list[str]:
    return [step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:]]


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
        self._has_ids = version >= "3.1"
        self._load = load
        self._files = {location: root}
        self._named: dict[str, dict[str, Any]] = {}
        self._inner: dict[str, dict[str, list[Any]]] = {}
        self._located: dict[tuple[str, str], tuple[Any, str, str]] = {}

    def locate(self, reference: str, base: str) -> tuple[Any, str, str]:
        """What a reference points to, or `MISSING`, and the file and pointer that it is at."""
        if (reference, base) not in self._located:
            self._located[reference, base] = self._locate(reference, base)
        return self._located[reference, base]

    def _locate(self, reference: str, base: str) -> tuple[Any, str, str]:
        file, _, pointer = reference.partition("#")
        if file and self._has_ids and (own := self._names_in(base).get(file)) is not None:
            return *self._walk(own, unquote(pointer), base), f"{file}/{pointer}"
        if file:
            if self._load is None:
                raise SpecError(f"The $ref {reference} points to another document, and only this one was given.")
            base, content = self._load(base, file)
            self._files.setdefault(base, content)
        pointer = unquote(pointer)
        if pointer and not pointer.startswith("/"):
            return self._names_in(base).get(f"#{pointer}", MISSING), base, pointer
        found, base = self._walk(self._files[base], pointer, base)
        if found is MISSING and self._has_ids:
            # Inside a schema with an `$id`, a pointer starts from that schema.
            inner = [self._walk(each, pointer, base)[0] for each in self._roots_for(pointer, base)]
            found = inner[0] if len(inner := [each for each in inner if each is not MISSING]) == 1 else MISSING
        return found, base, pointer

    def _roots_for(self, pointer: str, file: str) -> list[Any]:
        """The schemas with an `$id` that have the pointer's first two steps."""
        if file not in self._inner:
            roots = self._inner[file] = {}
            for schema in (each for name, each in self._names_in(file).items() if name[0] != "#"):
                for key, held in schema.items():
                    for start in (key, *(f"{key}/{step}" for step in mapping(held) or range(len(sequence(held))))):
                        roots.setdefault(start, []).append(schema)
        return self._inner[file].get("/".join(_steps(pointer)[:2]), [])

    def _walk(self, found: Any, pointer: str, base: str) -> tuple[Any, str]:
        for name in _steps(pointer):
            number = int(name) if name.isdecimal() and len(name) < 20 else None
            if isinstance(found, dict) and name not in found and isinstance(found.get("$ref"), str):
                found, base = self.resolve(found, base, [])
            if isinstance(found, list) and number is not None and number < len(found):
                found = found[number]
            elif isinstance(found, dict):
                found = found.get(name, MISSING if number is None else found.get(number, MISSING))
            else:
                return MISSING, base
        return found, base

    def _names_in(self, file: str) -> dict[str, Any]:
        """The schemas of a file by their `$id`, and by `#` and their `$anchor`."""
        if file not in self._named:
            named = self._named[file] = {}
            pending = [self._files[file]]
            while pending:
                value = pending.pop()
                pending += value.values() if isinstance(value, dict) else sequence(value)
                for key, prefix in (("$id", ""), ("$anchor", "#"), ("$dynamicAnchor", "#")):
                    if name := text(mapping(value).get(key)):
                        named[prefix + name] = value
        return self._named[file]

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
