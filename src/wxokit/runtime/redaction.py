"""Copies of values that are fit for an event: plain JSON, bounded in size, and without secrets."""

import re
from collections.abc import Collection, Iterable, Mapping
from enum import Enum
from itertools import islice
from typing import Any

from .secrets import REDACTED, is_secret_name, may_hold_secret, secret_spans, spellings

TEXT_LIMIT = 8_000
VALUE_LIMIT = 64_000
_MAX_DEPTH = 32
_ENTRY_COST = 16
# Text is searched this far past the place where it is cut, so that no secret is cut into a piece too short to know.
_MARGIN = 512
_SPELLED_OUT = frozenset({"datetime", "decimal", "fractions", "ipaddress", "pathlib", "pydantic", "uuid"})


def field_names(names: Iterable[str]) -> frozenset[str]:
    """Names in the form in which a `Redactor` compares them."""
    return frozenset(map(_folded, names))


def _folded(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


class Redactor:
    """Hides secrets, and remembers each one that it meets so that it is also hidden where it is repeated."""

    __slots__ = ("names", "secrets")

    def __init__(self, names: frozenset[str] = frozenset(), secrets: frozenset[str] = frozenset()) -> None:
        self.names = names
        self.secrets = secrets

    def is_secret(self, name: str) -> bool:
        return is_secret_name(name[-100:]) or (bool(self.names) and _folded(name) in self.names)

    def clean(self, value: object, *, text_limit: int = TEXT_LIMIT, value_limit: int = VALUE_LIMIT) -> Any:
        known = self.secrets
        copier = _Copier(self, text_limit, value_limit)
        copy = copier.copy(value, 0)
        if self.secrets is not known:
            kept = "\n".join(copier.texts)
            if any(secret in kept for secret in self.secrets - known):
                copy = _Copier(self, text_limit, value_limit).copy(value, 0)
        return copy

    def clean_at(self, path: str, value: object, **limits: int) -> Any:
        """`clean` for a value that stood at a path such as `user.logins[0].password`."""
        if any(map(self.is_secret, [path, *re.split(r"[.\[\]]", path)])):
            self.learn(value)
            return REDACTED
        return self.clean(value, **limits)

    def learn(self, value: object, depth: int = 0) -> None:
        """Note a secret value, or those near the top of a secret structure."""
        if isinstance(value, str):
            # Rebound and not updated, since another thread of the same call may be reading it.
            self.secrets |= spellings(value[:TEXT_LIMIT])
        elif isinstance(value, int):
            if not isinstance(value, bool) and value.bit_length() < 256:
                self.learn(str(value))
        elif depth < 3 and len(self.secrets) < 2_000:
            plain = _plain(value, self)
            members = plain.values() if isinstance(plain, dict) else plain if isinstance(plain, list) else [plain]
            for member in islice(members, 50):
                if member is not None:
                    self.learn(member, depth + 1)

    def scrub(self, text: str) -> str:
        """The text with its secrets replaced."""
        spans = []
        for secret in self.secrets:
            if secret in text:
                spans += [match.span() for match in re.finditer(re.escape(secret), text)]
        if may_hold_secret(text):
            for start, end in secret_spans(text, self.is_secret):
                spans.append((start, end))
                self.learn(text[start:end])
        if spans:
            pieces: list[str] = []
            position = 0
            for start, end in sorted(spans):
                if start > position or not pieces:
                    pieces += [text[position:start], REDACTED]
                position = max(position, end)
            text = "".join(pieces) + text[position:]
        # JSON lets a lone surrogate in, and UTF-8 cannot carry it out.
        return text if text.isascii() else text.encode(errors="backslashreplace").decode()


class _Copier:
    """One pass over one value. When its room is spent lists stop, and objects go on briefly for as much again."""

    __slots__ = ("floor", "redactor", "room", "text_limit", "texts")

    def __init__(self, redactor: Redactor, text_limit: int, value_limit: int) -> None:
        self.redactor = redactor
        self.text_limit = text_limit
        self.room = value_limit // 2
        self.floor = -self.room
        self.texts: list[str] = []

    def copy(self, value: Any, depth: int) -> Any:
        kind = type(value)
        if kind is str:
            return self.text(value)
        if kind is bool or value is None:
            return value
        if kind is int or kind is float:
            return self.number(value)
        if depth >= _MAX_DEPTH:
            return "[cut: too deep]"
        if kind is dict:
            return self.object(value, depth + 1)
        if kind is list:
            return self.array(value, depth + 1)
        return self.copy(_plain(value, self.redactor), depth)

    def text(self, value: str) -> str:
        limit = self.text_limit if self.room > 0 else min(self.text_limit, 100)
        size = len(value)
        if size <= limit:
            self.texts.append(value)
            self.room -= size
            return self.redactor.scrub(value)
        window = value[: limit + _MARGIN]
        self.texts.append(window)
        self.room -= limit
        scrubbed = self.redactor.scrub(window)
        if len(window) < size:
            limit = max(0, min(limit, len(scrubbed) - _MARGIN))
        return f"{scrubbed[:limit]}[cut: {size} characters in all]"

    def number(self, value: float) -> float | str:
        if not -1e300 < value < 1e300:
            return "[cut: a huge number]" if type(value) is int else repr(value)
        if -1000 < value < 1000:
            return value
        self.texts.append(spelled := repr(value))
        return REDACTED if spelled in self.redactor.secrets else value

    def array(self, value: list[Any], depth: int) -> list[Any]:
        if len(value) == 2 and type(value[0]) is str and self.names_a_header(value[0]):
            self.redactor.learn(value[1])
            return [self.text(value[0]), REDACTED]
        copy: list[Any] = []
        for item in value:
            if self.room <= 0:
                copy.append(f"[cut: {len(value)} items in all]")
                break
            self.room -= _ENTRY_COST
            copy.append(self.copy(item, depth))
        return copy

    def object(self, value: dict[Any, Any], depth: int) -> dict[str, Any]:
        redactor = self.redactor
        copy: dict[str, Any] = {}
        for key, item in value.items():
            if self.room <= self.floor:
                copy["[cut]"] = f"{len(value)} fields in all"
                break
            self.room -= _ENTRY_COST
            name = key if type(key) is str else str(self.copy(key, depth))
            secret = redactor.is_secret(name) or (name == "value" and self.is_secret_pair(value))
            # `must_change_password: true` tells nothing, unless the author asked for that field to be hidden.
            if secret and item is not None and (type(item) is not bool or _folded(name) in redactor.names):
                redactor.learn(item)
                item = REDACTED
            else:
                item = self.copy(item, depth)
            shown = self.text(name)
            copy[f"{shown} {len(copy)}" if shown in copy else shown] = item
        return copy

    def is_secret_pair(self, value: dict[Any, Any]) -> bool:
        label = value.get("name") or value.get("key")
        return type(label) is str and self.redactor.is_secret(label)

    def names_a_header(self, text: str) -> bool:
        return len(text) < 40 and " " not in text and self.redactor.is_secret(text)


def _plain(value: Any, redactor: Redactor) -> object:
    """The top level of any object as a JSON type. Never its `repr`, which could hold anything."""
    try:
        return _top_level(value, redactor)
    except Exception:  # noqa: BLE001 - reading the author's objects runs the author's code, which must not fail a call
        return f"[{type(value).__name__}]"


def _top_level(value: Any, redactor: Redactor) -> object:
    kind = type(value)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int | float):
        return int.__int__(value) if isinstance(value, int) else float.__float__(value)
    if hasattr(kind, "get_secret_value"):
        redactor.learn(value.get_secret_value())
        return REDACTED
    if any(base.__name__ in ("AgentRun", "RequestContext") for base in kind.__mro__):
        return f"[{kind.__name__}]"
    if isinstance(value, bytes | bytearray | memoryview):
        return f"[{len(value)} bytes]"
    if isinstance(value, Mapping):
        return dict(value)
    if (fields := getattr(kind, "__pydantic_fields__", None)) is not None:
        shown = {name: getattr(value, name, None) for name, field in fields.items() if not field.exclude}
        if getattr(kind, "__pydantic_root_model__", False):
            return shown["root"]
        return shown | (getattr(value, "__pydantic_extra__", None) or {})
    if names := getattr(kind, "__dataclass_fields__", None) or getattr(kind, "_fields", None):
        return {name: getattr(value, name, None) for name in names}
    if isinstance(value, Collection):
        return list(islice(value, VALUE_LIMIT))
    if kind.__module__.partition(".")[0] in _SPELLED_OUT:
        return str(value.isoformat() if hasattr(value, "isoformat") else value)
    return f"[{kind.__name__}]"
