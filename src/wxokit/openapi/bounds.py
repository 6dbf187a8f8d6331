"""Cuts cycles, and keeps each tool's schema to a size, since IBM's importer inlines every reference.

A schema is expanded to as many levels of fields as fit. Below them, and wherever a schema comes back inside itself, an
object is described by name only. Each distinct expansion of a named schema becomes one component.
"""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

from .defaults import settle_default
from .document import Json
from .schemas import COMBINATORS, NOTES, Named, Schemas

_MOST_LEVELS = 24
_MOST_NESTING = 60
_RULES = (
    ("minimum", "exclusiveMinimum"),
    ("maximum", "exclusiveMaximum"),
    *((key,) for key in ("enum", "pattern", "multipleOf", "minLength", "maxLength", "minItems", "maxItems")),
)
_LABELS = ("title", "description", "nullable", "readOnly", "writeOnly", "deprecated")


class _TooLarge(Exception):
    pass


class _Piece:
    """What went into an expansion. `loops` are the enclosing schemas at which it was cut."""

    __slots__ = ("cut", "deepest", "loops", "notes", "room", "spare_levels")

    def __init__(self, room: int) -> None:
        self.room = room
        self.spare_levels = _MOST_LEVELS
        self.cut = self.deepest = 0
        self.loops: set[Named] = set()
        self.notes: set[tuple[str, str]] = set()


class _Variant:
    """One expansion of a named schema. All who use it share `reference`, which is filled in at the end."""

    def __init__(self, named: Named, schema: Json, piece: _Piece, size: int, height: int, number: int) -> None:
        self.named = named
        self.schema = schema
        self.piece = piece
        self.size = size
        self.height = height
        self.reference = {"$ref": str(number)}


class Bounds:
    def __init__(self, schemas: Schemas) -> None:
        self.schemas = schemas
        self._whole: dict[Named, _Variant] = {}
        self._at_level: dict[tuple[Named, int], _Variant] = {}
        self._by_content: dict[tuple[Named, str], _Variant] = {}
        self._variants: list[_Variant] = []

    def fit(
        self,
        roots: Sequence[tuple[str, Json]],
        budget: int,
        most: int,
        subject: str,
        notes: list[str],
        *,
        flatten: bool = True,
    ) -> list[Json]:
        """Expand named schemas within a budget of inlined schemas. Their own fields may take up to `most`."""
        best = self._attempt(roots, _MOST_LEVELS, budget)
        if best is None:
            best = self._attempt(roots, 1, most)
            for levels in range(2, _MOST_LEVELS) if best else ():
                if (deeper := self._attempt(roots, levels, budget)) is None:
                    break
                best = deeper
        if best is None:
            if len(roots) > 1:
                return [
                    self.fit([root], budget // len(roots), most // len(roots) + 1, subject, notes)[0] for root in roots
                ]
            notes.append(f"Its {subject} is too large to describe, so none of its fields is told to the model")
            return [{}]
        expanded, piece = best
        notes += _sentences(piece.notes, subject)
        return [self._flattened(schema) for schema in expanded] if flatten else expanded

    def target(self, schema: Json) -> Json:
        """An expanded schema, with its references followed."""
        while "$ref" in schema:
            schema = self._variants[int(schema["$ref"])].schema
        return schema

    def components(self, roots: list[Json], *, only_shared: bool) -> Json:
        """Name the expansions that these roots use. No schema can be fitted after this.

        The importer inlines a component where it is defined too. `only_shared` spares it that for those used once.
        """
        uses: Counter[_Variant] = Counter()
        pending: list[Any] = roots[::-1]
        while pending:
            schema = pending.pop()
            if "$ref" not in schema:
                pending += _children(schema)
            else:
                uses[variant := self._variants[int(schema["$ref"])]] += 1
                pending += [variant.schema] * (uses[variant] == 1)
        components: Json = {}
        counts: dict[str, int] = {}
        single = [
            variant for variant, count in uses.items() if count == 1 and only_shared and "$ref" not in variant.schema
        ]
        for variant in single:
            del uses[variant], variant.reference["$ref"]
            variant.reference.update(variant.schema)
        for variant in sorted(uses, key=lambda variant: (variant.named.name, -variant.size)):
            name = variant.named.name
            while name in components:
                counts[variant.named.name] = counts.get(variant.named.name, 1) + 1
                name = f"{variant.named.name}_{counts[variant.named.name]}"
            components[name] = variant.schema
            variant.reference["$ref"] = f"#/components/schemas/{name}"
        return components

    def _attempt(self, roots: Sequence[tuple[str, Json]], levels: int, budget: int) -> tuple[list[Json], _Piece] | None:
        piece = _Piece(budget)
        try:
            return [self._expand(root, levels, (), name, piece, 0) for name, root in roots], piece
        except _TooLarge:
            return None

    def _expand(
        self, schema: Json, levels: int, within: tuple[Named, ...], field: str, piece: _Piece, depth: int
    ) -> Json:
        if "$ref" in schema:
            return self._refer(schema["$ref"], levels, within, field, piece, depth)
        piece.room -= 1 + len(schema.get("enum", ())) // 10 + len(schema.get("description", "")) // 500
        if piece.room < 0:
            raise _TooLarge
        if depth > _MOST_NESTING or (levels <= 0 and "properties" in schema):
            return _stub(schema, "size", field, piece)
        expanded, depth = schema.copy(), depth + 1
        piece.deepest = max(piece.deepest, depth)
        if NOTES in schema:
            piece.notes.update(("", note) for note in expanded.pop(NOTES))
        if "properties" in schema:
            piece.spare_levels = min(piece.spare_levels, levels - 1)
            owner = f"{field}." if field else ""
            expanded["properties"] = {
                name: self._expand(held, levels - 1, within, owner + name, piece, depth)
                for name, held in schema["properties"].items()
            }
        for key in ("items", "additionalProperties", "not", *COMBINATORS):
            if held := schema.get(key):
                before = piece.cut
                if type(held) is list:
                    expanded[key] = [self._expand(branch, levels, within, field, piece, depth) for branch in held]
                elif held is not True:
                    expanded[key] = self._expand(held, levels, within, field, piece, depth)
                # Branches that were cut may now overlap, and a cut `not` would forbid too much.
                if piece.cut > before and key in ("not", "oneOf"):
                    loosened = expanded.pop(key)
                    if key == "oneOf" and "anyOf" in schema:
                        expanded["allOf"] = [*expanded.get("allOf", ()), {"anyOf": loosened}]
                    elif key == "oneOf":
                        expanded["anyOf"] = loosened
        if "allOf" in expanded:
            self._settle_all_of(expanded)
        if "default" in expanded:
            settle_default(expanded)
        return expanded

    def _settle_all_of(self, schema: Json) -> None:
        # Without `type`, neither the platform nor `nullable` knows what the value is.
        kind = next(filter(None, (self.target(member).get("type") for member in schema["allOf"])), None)
        if kind and schema.setdefault("type", kind) == "array":
            schema.setdefault("items", {})
        choices = [each for member in schema["allOf"] if "enum" in (each := self.target(member))]
        if "nullable" in schema and len(choices) == len(schema["allOf"]) == 1:
            # `nullable` does not reach into a member's enum.
            del schema["allOf"]
            self.schemas.count(choices[0])
            schema.update(
                choices[0] | schema | {"enum": [*(each for each in choices[0]["enum"] if each is not None), None]}
            )
            return
        # Validators refuse `required` beside `allOf` unless they can find each field.
        if not schema.get("properties", {}).keys() >= set(schema.get("required", ())):
            schema["allOf"] = [*schema["allOf"], {"required": schema.pop("required")}]

    def _refer(
        self, named: Named, levels: int, within: tuple[Named, ...], field: str, piece: _Piece, depth: int
    ) -> Json:
        schema = self.schemas.of(named)
        if named in within or depth > _MOST_NESTING:
            piece.room -= 1
            if named in within:
                piece.loops.add(named)
            return _stub({"title": named.name} | schema, "cycle" if named in within else "size", field, piece)
        if levels <= 0 and "properties" in schema:
            return self._expand({"title": named.name} | schema, levels, within, field, piece, depth)
        variant = self._whole.get(named)
        if variant is None or variant.height > max(levels, 0):
            variant = self._at_level.get((named, levels))
        if variant is None:
            inner = _Piece(piece.room)
            expanded = self._expand(schema, levels, (*within, named), "", inner, depth + 1)
            inner.loops.discard(named)
            inner.deepest -= depth
            variant = self._variant(
                named, expanded, inner, piece.room - inner.room, max(levels - inner.spare_levels, 0)
            )
            piece.loops |= inner.loops
            if not inner.cut:
                self._whole[named] = variant
            elif not inner.loops:
                self._at_level[named, levels] = variant
        if depth + variant.piece.deepest > 2 * _MOST_NESTING:
            return _stub({"title": named.name} | schema, "size", field, piece)
        piece.deepest = max(piece.deepest, depth + variant.piece.deepest)
        piece.room -= variant.size
        if piece.room < 0:
            raise _TooLarge
        piece.cut += bool(variant.piece.cut)
        piece.notes.update(
            (why, ".".join(filter(None, (field, inner))) if why else inner) for why, inner in variant.piece.notes
        )
        piece.spare_levels = min(piece.spare_levels, levels - variant.height)
        return variant.reference

    def _variant(self, named: Named, schema: Json, piece: _Piece, size: int, height: int) -> _Variant:
        key = named, json.dumps(schema, default=str) if piece.cut else ""
        if key not in self._by_content:
            self._by_content[key] = _Variant(named, schema, piece, size, height, len(self._variants))
            self._variants.append(self._by_content[key])
        return self._by_content[key]

    def _flattened(self, root: Json) -> Json:
        """A root with its `allOf` merged, so that the importer finds its fields under `properties`."""
        schema = self.target(root)
        if "allOf" not in schema:
            return root
        merged = {key: held for key, held in schema.items() if key != "allOf"}
        apart = []
        fields, required = dict(merged.get("properties", {})), dict.fromkeys(merged.get("required", ()))
        for member in schema["allOf"]:
            part = self.target(self._flattened(member))
            if any(key in merged and key in part for key in (*COMBINATORS, "not")) or "allOf" in part:
                apart.append(member)
                continue
            for name, held in part.get("properties", {}).items():
                fields[name] = held if fields.get(name, held) == held else {"allOf": [fields[name], held]}
            required |= dict.fromkeys(part.get("required", ()))
            # Where two members bound the same thing, both bounds hold.
            for keys in _RULES:
                if keys[0] in merged and keys[0] in part and any(merged.get(key) != part.get(key) for key in keys):
                    apart.append({key: part[key] for key in keys if key in part})
                    part = {key: held for key, held in part.items() if key not in keys}
            if "nullable" not in schema and len(schema["allOf"]) > 1:
                part = {key: held for key, held in part.items() if key != "nullable"}
            merged = part | {key: held for key, held in merged.items() if held != {}}
        merged |= {key: held for key, held in (("properties", fields), ("required", list(required))) if held}
        if merged.get("type") == "array":
            merged.setdefault("items", {})
        if apart:
            merged["allOf"] = apart
            self._settle_all_of(merged)
        if "default" in merged:
            settle_default(merged)
        return merged


def _children(schema: Json) -> list[Json]:
    single = [schema[key] for key in ("items", "additionalProperties", "not") if type(schema.get(key)) is dict]
    return [
        *schema.get("properties", {}).values(),
        *single,
        *(each for key in COMBINATORS for each in schema.get(key, ())),
    ]


def _stub(schema: Json, why: str, field: str, piece: _Piece) -> Json:
    piece.cut += 1
    piece.notes.add((why, field))
    stub = {key: schema[key] for key in ("type", *_LABELS) if key in schema}
    return stub | {"items": {}} if stub.get("type") == "array" else stub


def _sentences(notes: set[tuple[str, str]], subject: str) -> list[str]:
    sentences = [f"In its {subject}: {note[0].lower()}{note[1:]}" for why, note in sorted(notes) if not why]
    for why, reason in (("cycle", "to cut a cycle"), ("size", "to bound its size")):
        if fields := sorted(field or "its root" for kind, field in notes if kind == why):
            sentences.append(
                f"In its {subject}, {reason}, the fields inside these are not described: {', '.join(fields)}"
            )
    return sentences
