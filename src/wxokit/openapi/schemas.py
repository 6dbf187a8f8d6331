"""Schemas of any dialect, rewritten in OpenAPI 3.0's."""

import json
import re
import warnings
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Any

from .document import (
    MAX_DEPTH,
    MISSING,
    Document,
    Json,
    SpecError,
    copy_data,
    is_true,
    mapping,
    sequence,
    text,
    too_deep,
)

TYPES = {name: name for name in ("string", "number", "integer", "boolean", "array", "object", "null")}
TYPES |= {
    "int": "integer",
    "long": "integer",
    "float": "number",
    "double": "number",
    "bool": "boolean",
    "file": "string",
}
COMBINATORS = ("allOf", "anyOf", "oneOf")
#: The key under which a rewritten schema says what it lost. It never reaches the output.
NOTES = "notes"
#: How many schemas and enum values may be written out. One that operations share may be written for each.
MOST_WRITTEN = 1_000_000

_TEXTS = frozenset({"title", "description", "format"})
_FLAGS = frozenset({"nullable", "readOnly", "writeOnly", "deprecated", "uniqueItems"})
_COUNTS = frozenset({"minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"})
_CONDITIONS = (
    "if",
    "then",
    "else",
    "dependentSchemas",
    "dependentRequired",
    "dependencies",
    "contains",
    "propertyNames",
)
_RARE = frozenset(
    {
        *_CONDITIONS,
        "unevaluatedProperties",
        "const",
        "examples",
        "exclusiveMinimum",
        "exclusiveMaximum",
        "prefixItems",
        "patternProperties",
    }
    | {"discriminator", "x-nullable", "contentEncoding", "$recursiveRef", "$dynamicRef", "multipleOf", "not"}
)


class Named:
    """A schema that something refers to. In rewritten schemas, `$ref` holds one of these."""

    def __init__(self, name: str, source: Any, base: str) -> None:
        self.name = name
        self.source = source
        self.base = base
        self.schema: Json | None = None


class Schemas:
    def __init__(self, document: Document, *, lean: bool) -> None:
        self._document = document
        self._lean = lean
        self._by_reference: dict[tuple[str, str], Named | None] = {}
        self._by_place: dict[tuple[str, str], Named] = {}
        self._written = 0

    def count(self, schema: Json) -> None:
        self._written += 1 + len(sequence(schema.get("enum")))
        if self._written > MOST_WRITTEN:
            raise SpecError(
                f"Its tools would hold more than {MOST_WRITTEN:,} schemas and enum values, since each needs a copy of "
                "those that it shares. Choose fewer operations."
            )

    def of(self, named: Named) -> Json:
        if named.schema is None:
            named.schema = self.rewrite(named.source, named.base)
        return named.schema

    def rewrite(self, source: Any, base: str, depth: int = 0, *, is_parent: bool = False) -> Json:
        """`is_parent` says that the schema is extended by another, and so does not stand for its own subtypes."""
        if not isinstance(source, dict):
            return {"not": {}} if source is False else {}
        if depth > MAX_DEPTH // 2:
            raise too_deep()
        self.count(source)
        schema: Json = {}
        depth += 1
        for key, value in source.items():
            if key in _TEXTS:
                if (value := text(value)) and not (key == "title" and self._lean):
                    schema[key] = value
            elif key == "type":
                schema[key] = value
            elif key == "properties":
                fields, home = self._document.resolve(value, base, self._document.notes)
                if isinstance(fields, dict):
                    schema[key] = {str(name): self.rewrite(held, home, depth) for name, held in fields.items()}
            elif key in _FLAGS:
                if is_true(value):
                    schema[key] = True
            elif key in COMBINATORS:
                extends = key == "allOf" and (len(sequence(value)) > 1 or "properties" in source)
                if branches := [self.rewrite(branch, base, depth, is_parent=extends) for branch in sequence(value)]:
                    schema[key] = branches
            elif key == "items" and not isinstance(value, list):
                schema[key] = self.rewrite(value, base, depth)
            elif key == "additionalProperties":
                schema[key] = value if isinstance(value, bool) else self.rewrite(value, base, depth)
            elif key in _COUNTS:
                if (count := _number(value)) is not None and 0 <= count < 2**63:
                    schema[key] = int(count)
            elif key in ("minimum", "maximum") and (bound := _number(value)) is not None:
                schema[key] = bound
        self._values(source, schema)
        if required := _required(source):
            schema["required"] = required
        if not _RARE.isdisjoint(source) or isinstance(source.get("items"), list):
            self._rare(source, schema, base, depth)
        _settle_type(schema)
        _settle_nulls(schema)
        if isinstance(reference := source.get("$ref"), str):
            return self._referring(reference, schema, base, is_parent=is_parent)
        return schema

    def _referring(self, reference: str, schema: Json, base: str, *, is_parent: bool) -> Json:
        if (base, reference) not in self._by_reference:
            found, file, pointer = self._document.locate(reference, base)
            named = Named(_name(file, pointer), found, file)
            self._by_reference[base, reference] = (
                None if found is MISSING else self._by_place.setdefault((file, pointer), named)
            )
        if target := self._by_reference[base, reference]:
            if is_parent and "discriminator" in mapping(target.source):
                alone = {key: held for key, held in target.source.items() if key != "discriminator"}
                target = self._by_place.setdefault(
                    (target.base, f"parent {id(target)}"), Named(target.name, alone, target.base)
                )
            # OpenAPI 3.0 ignores whatever stands beside a reference.
            return schema | {"allOf": [{"$ref": target}, *schema.get("allOf", ())]} if schema else {"$ref": target}
        return _noting(schema, f"The $ref {reference} points to nothing, so any value is taken in its place")

    def _values(self, source: Json, schema: Json) -> None:
        """Copy the keywords that hold data. What cannot stay a keyword is told in the description."""
        if "pattern" in source:
            if _compiles(pattern := text(source["pattern"])):
                schema["pattern"] = pattern
            else:
                tell(schema, "Pattern", pattern)
        examples = [source["example"]] if "example" in source else sequence(source.get("examples"))
        found = {"enum": [source["const"]] if "const" in source else sequence(source.get("enum")) or MISSING}
        found |= {
            "default": source.get("default", MISSING),
            "example": examples[0] if examples and not self._lean else MISSING,
        }
        for key, value in found.items():
            if value is not MISSING:
                if (copy := copy_data(value)) is MISSING:
                    tell(schema, key.capitalize(), value)
                else:
                    schema[key] = copy

    def _rare(self, source: Json, schema: Json, base: str, depth: int) -> None:
        def any_of(options: list[Any], rest: object) -> Json:
            """`rest` is rewritten already. Doing it again would double the work at each level."""
            branches = [self.rewrite(option, base, depth) for option in options]
            branches += [rest] if isinstance(rest, dict) and rest not in ({}, {"not": {}}) else []
            return branches[0] if len(branches) == 1 else {"anyOf": branches}

        for exclusive, bound, sign in (("exclusiveMinimum", "minimum", 1), ("exclusiveMaximum", "maximum", -1)):
            if (limit := _number(source.get(exclusive))) is not None:
                if sign * limit >= sign * schema.get(bound, limit):
                    schema[bound], schema[exclusive] = limit, True
            elif source.get(exclusive) is True and bound in schema:
                schema[exclusive] = True
        if (step := _number(source.get("multipleOf")) or 0) > 0:
            schema["multipleOf"] = step
        if isinstance(source.get("unevaluatedProperties"), dict) and "additionalProperties" not in schema:
            schema["additionalProperties"] = self.rewrite(source["unevaluatedProperties"], base, depth)
        if is_true(source.get("x-nullable")):
            schema["nullable"] = True
        if source.get("contentEncoding") == "base64":
            schema.setdefault("format", "byte")
        if "not" in source:
            forbidden = self.rewrite(source["not"], base, depth)
            # With a rule missing from it, it would forbid too much.
            schema.update({NOTES: forbidden[NOTES]} if NOTES in forbidden else {"not": forbidden})
        if positions := sequence(source.get("prefixItems")) or sequence(source.get("items")):
            schema["items"] = any_of(positions, schema.get("items"))
            tell(
                schema,
                "Items in order",
                [mapping(each).get("title") or mapping(each).get("type") for each in positions],
            )
        if patterns := mapping(source.get("patternProperties")):
            schema["additionalProperties"] = any_of(list(patterns.values()), schema.get("additionalProperties"))
            tell(schema, "Field names match", list(patterns))
        if name := text(mapping(source.get("discriminator")).get("propertyName") or source.get("discriminator")):
            values = mapping(mapping(source["discriminator"]).get("mapping"))
            tell(schema, f"Values of {name}" if values else "The kind is named in", list(values) or name)
            if values and "anyOf" not in source and "oneOf" not in source:
                # The subtypes' fields are reached through the mapping alone.
                places = [
                    each if re.search("[#/.]", each) else f"#/components/schemas/{each}"
                    for each in map(text, values.values())
                ]
                schema["anyOf"] = [self.rewrite({"$ref": place}, base, depth) for place in dict.fromkeys(places)]
        if "$recursiveRef" in source or "$dynamicRef" in source:
            _noting(schema, "A dynamic reference is not followed, so any value is taken in its place")
        if conditions := [key for key in _CONDITIONS if key in source and source[key] != {"type": "string"}]:
            _noting(schema, f"OpenAPI 3.0 has no {', '.join(conditions)}, so that rule is not told to the model")
            for branch in (source.get("then"), source.get("else"), *mapping(source.get("dependentSchemas")).values()):
                for field, held in mapping(mapping(branch).get("properties")).items():
                    schema.setdefault("properties", {}).setdefault(str(field), self.rewrite(held, base, depth))


def tell(schema: Json, label: str, value: Any) -> None:
    told = f"{label}: {json.dumps(value, ensure_ascii=False, default=str)}"
    schema["description"] = f"{schema['description'].rstrip()}\n{told}" if "description" in schema else told


def _number(value: Any) -> float | None:
    """A number, which may be in quotes or in a spelling that JSON lacks."""
    if isinstance(value, str) and re.fullmatch(r"[-+]?(?:[0-9]{1,99}\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?", value):
        value = int(value) if value.lstrip("+-").isdigit() else float(value)
    return value if type(value) in (int, float) and abs(value) < 1e308 else None


def _noting(schema: Json, note: str) -> Json:
    schema[NOTES] = (*schema.get(NOTES, ()), note)
    return schema


def _required(source: Json) -> list[str]:
    """The required fields, with those that say `required: true` themselves, as JSON Schema once had it."""
    names = list(map(text, sequence(source.get("required"))))
    for name, held in mapping(source.get("properties")).items():
        if isinstance(held, dict) and held.get("required") is True:
            names.append(str(name))
    return list(dict.fromkeys(names))


def _settle_type(schema: Json) -> None:
    given = schema.get("type")
    if type(given) is not str or TYPES.get(given) != given or given == "null":
        listed = given if isinstance(given, list) else [given] if "type" in schema else []
        names = list(
            dict.fromkeys(filter(None, (TYPES.get(str("null" if each is None else each).lower()) for each in listed)))
        )
        schema.pop("type", None)
        if "null" in names:
            names.remove("null")
            schema["nullable"] = True
            if not names:
                schema["enum"] = [None]
        if len(names) > 1:
            branches = [
                {"type": name, "items": schema.pop("items", {})} if name == "array" else {"type": name}
                for name in names
            ]
            if "anyOf" not in schema and "oneOf" not in schema:
                schema["anyOf"] = branches
        elif names or "properties" in schema or "items" in schema:
            schema["type"] = names[0] if names else "object" if "properties" in schema else "array"
    if schema.get("type") == "array":
        schema.setdefault("items", {})
    elif schema.get("type") in ("integer", "number") and "enum" in schema:
        schema["enum"] = [each if (number := _number(each)) is None else number for each in schema["enum"]]
    elif schema.get("type") == "string" and "enum" in schema:
        # YAML reads an unquoted 1 or true as something other than the text that was meant.
        schema["enum"] = [json.dumps(each) if isinstance(each, (int, float)) else each for each in schema["enum"]]


def _settle_nulls(schema: Json) -> None:
    """Turn a branch that is only null into `nullable`, and a choice of one into that one."""
    for key in ("anyOf", "oneOf"):
        if key in schema:
            real = [branch for branch in schema[key] if branch.get("enum") != [None]]
            if real and len(real) < len(schema[key]):
                schema["nullable"], schema[key] = True, real
                if len(real) == 1:
                    (only,) = schema.pop(key)
                    if "$ref" in only or not {"title", "description", "nullable", "default"}.issuperset(
                        only.keys() & schema.keys()
                    ):
                        schema["allOf"] = [only, *schema.get("allOf", ())]
                    else:
                        schema.update(only | schema)
    if "enum" in schema:
        if None in schema["enum"]:
            schema["nullable"] = True
        elif "nullable" in schema:
            schema["enum"] = [*schema["enum"], None]


def _name(file: str, pointer: str) -> str:
    steps = [
        step
        for step in pointer.split("/")
        if step not in ("", "components", "schemas", "definitions", "$defs", "properties")
    ]
    return (
        re.sub(r"[^A-Za-z0-9._-]+", "_", "_".join(steps[-2:]) or PurePosixPath(file.replace("\\", "/")).stem)
        or "Schema"
    )


@lru_cache(maxsize=1024)
def _compiles(pattern: str) -> bool:
    """Whether validators will read a pattern. Stricter engines than Python's refuse a bare brace, and `\\Z`."""
    if "\\Z" in pattern or re.search(r"[{}]", re.sub(r"\\.|\[(?:\\.|[^\]\\])*+\]?|\{\d+,?\d*\}", "", pattern)):
        return False
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(pattern)
    except (re.error, OverflowError, RecursionError):
        return False
    return True
