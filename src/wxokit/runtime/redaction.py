"""Copies of values that are fit for an event: plain JSON, bounded in size, and without secrets."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice
from typing import Any

from .plain import as_plain
from .secrets import REDACTED, is_opaque, is_secret_name, labelled_spans, may_hold_secret, shaped_spans, spellings

TEXT_LIMIT = 8_000
VALUE_LIMIT = 64_000
_MAX_DEPTH = 32
_ENTRY_COST = 24
# No pattern matches a short word, so only a known secret could be in one.
_WORD = 18
_is_word = re.compile(rf"[\w.@-]{{0,{_WORD}}}").fullmatch
_PLAIN, _SECRET, _SUSPECT = range(3)
# Text is searched this far past the place where it is cut, so that no secret is cut into a piece too short to know.
_MARGIN = 512
# Up to this many secrets, it is quickest to search a text for each.
_FEW = 64


def field_names(names: Iterable[str]) -> frozenset[str]:
    """Names in the form in which a `Redactor` compares them. `user.id` hides every `id`."""
    return frozenset(_folded(spelling) for name in names for spelling in (name, name.rpartition(".")[2]))


def _folded(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


@lru_cache(maxsize=4096)
def _is_secret_path(path: str, names: frozenset[str]) -> bool:
    steps = [path, *re.split(r"[.\[\]]", path)]
    return any(is_secret_name(step) or (names and _folded(step) in names) for step in steps)


class _Keys(dict[str, int]):
    """What each object key is. Keys repeat from call to call, and judging one takes longer than a whole call."""

    def __init__(self, names: frozenset[str]) -> None:
        self.names = names

    def __missing__(self, key: str) -> int:
        depends_on_value = key.lower().endswith(("value", "key")) and not is_secret_name(key)
        if len(key) > 100 or depends_on_value or Redactor(self.names).scrub(key) != key:
            return _SUSPECT
        if len(self) > 4096:
            self.clear()
        self[key] = verdict = _SECRET if is_secret_name(key) or _folded(key) in self.names else _PLAIN
        return verdict


_keys = lru_cache(maxsize=256)(_Keys)


class Redactor:
    """Hides secrets, and remembers each one that it meets so that it is also hidden where it is repeated.

    Once `secrets` has a few, the rest go in `index`, each under four of its characters that few others are under.
    """

    __slots__ = ("index", "names", "secrets")

    def __init__(self, names: frozenset[str] = frozenset(), secrets: frozenset[str] = frozenset()) -> None:
        self.names = names
        self.secrets = secrets
        self.index: dict[str, set[str]] = {}

    def is_secret(self, name: str) -> bool:
        return is_secret_name(name[-100:]) or (bool(self.names) and _folded(name) in self.names)

    def clean(self, value: object, text_limit: int = TEXT_LIMIT, value_limit: int = VALUE_LIMIT) -> Any:
        copy: Any
        if type(value) is str and _is_word(value):
            copy = kept = value
        else:
            copier = _Copier(self, text_limit, value_limit, True)
            copy = copier.object(value, 1) if type(value) is dict else copier.copy(value, 0)
            kept = "\n".join(copier.texts)
        # One search of all that was kept finds the secrets that are known by now, and there are seldom any.
        for secret in self.suspects(kept) if self.index else self.secrets:
            if secret in kept:
                return _Copier(self, text_limit, value_limit, False).copy(value, 0)
        return copy

    def clean_at(self, path: str, value: object, text_limit: int, value_limit: int) -> Any:
        """`clean` for a value that stood at a path such as `user.logins[0].password`."""
        if _is_secret_path(path, self.names):
            self.learn(value)
            return REDACTED
        return self.clean(value, text_limit, value_limit)

    def suspects(self, text: str) -> Iterable[str]:
        """The known secrets that a text may hold."""
        if not self.index:
            return self.secrets
        pieces = {text[start : start + 4] for start in range(len(text) - 3)}
        return self.secrets.union(*filter(None, map(self.index.get, pieces)))

    def note(self, secret: str) -> None:
        forms = spellings(secret[:TEXT_LIMIT])
        if len(self.secrets) < _FEW:
            # Rebound and not updated, since another thread of the same call may be reading it.
            self.secrets |= forms
            return
        for form in forms:
            # From its end, where numbered secrets differ.
            pieces = [form[end - 4 : end] for end in range(len(form), 3, -1 - len(form) // 16)]
            held = [self.index.get(piece, ()) for piece in pieces]
            if not any(form in each for each in held):
                self.index.setdefault(pieces[held.index(min(held, key=len))], set()).add(form)

    def learn(self, value: object, depth: int = 0, room: int = 2_000) -> int:
        """Note a secret value, or those near the top of a secret structure. Gives how many more there is `room` for."""
        if isinstance(value, str):
            self.note(value)
        elif isinstance(value, int):
            if not isinstance(value, bool) and value.bit_length() < 256:
                self.note(str(value))
        elif depth < 3:
            plain = as_plain(value, self.learn)
            members = plain.values() if isinstance(plain, dict) else plain if isinstance(plain, list) else [plain]
            for member in islice(members, 50):
                if member is not None and room > 0:
                    room = self.learn(member, depth + 1, room)
        return room - 1

    def scrub(self, text: str, *, by_name: bool = True) -> str:
        """The text with its secrets replaced. Without `by_name`, only those that are known or token-shaped."""
        spans = []
        for secret in self.suspects(text):
            end = 0
            while (start := text.find(secret, end)) >= 0:
                spans.append((start, end := start + len(secret)))
        if may_hold_secret(text):
            found = [(start, end, True) for start, end in shaped_spans(text)]
            if by_name:
                found += labelled_spans(text, self.is_secret)
            for start, end, is_sure in found:
                spans.append((start, end))
                if is_sure:
                    self.note(text[start:end])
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
    """One pass over one value. When its room is spent lists stop, and objects go on briefly for as much again.

    If `trusted`, short words, plain keys and numbers are not scrubbed, only noted in `texts`.
    """

    __slots__ = ("floor", "redactor", "room", "text_limit", "texts", "trusted")

    def __init__(self, redactor: Redactor, text_limit: int, value_limit: int, trusted: bool) -> None:
        self.redactor = redactor
        self.text_limit = text_limit
        self.trusted = trusted
        self.room = value_limit >> 1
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
        return self.copy(as_plain(value, self.redactor.learn), depth)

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
        return REDACTED if spelled in self.redactor.suspects(spelled) else value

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
            if type(item) is str and self.trusted and _is_word(item):
                self.texts.append(item)
                copy.append(item)
            else:
                copy.append(self.copy(item, depth))
        return copy

    def object(self, value: dict[Any, Any], depth: int) -> dict[str, Any]:
        keys, known = _keys(self.redactor.names), str if self.trusted else None
        copy: dict[str, Any] = {}
        for key, item in value.items():
            self.room -= _ENTRY_COST
            if self.room < self.floor:
                copy["[cut]"] = f"{len(value)} fields in all"
                break
            if verdict := keys[key] if type(key) is known else _SUSPECT:
                if verdict is _SECRET:
                    copy[key] = self.secret_field(key, item)
                else:
                    self.suspect_field(key, item, value, copy, depth)
            elif (kind := type(item)) is bool or (kind is int and -1000 < item < 1000):
                copy[key] = item
            elif kind is str and len(item) <= _WORD and (item.isalnum() or _is_word(item)):
                self.texts.append(item)
                copy[key] = item
            else:
                copy[key] = self.copy(item, depth)
        self.texts += copy
        return copy

    def suspect_field(self, key: Any, item: Any, source: dict[Any, Any], copy: dict[str, Any], depth: int) -> None:
        """Copy a field whose key is not text, or may itself be a secret."""
        name = key if type(key) is str else str(self.copy(key, depth))
        secret = self.redactor.is_secret(name) or self.is_secret_here(name.lower(), item, source)
        item = self.secret_field(name, item) if secret else self.copy(item, depth)
        shown = self.text(name)
        copy[f"{shown} {len(copy)}" if shown in copy else shown] = item

    def secret_field(self, name: str, item: Any) -> Any:
        if type(item) is str:
            self.redactor.note(item)
            return REDACTED
        # `must_change_password: true` tells nothing, unless the author asked for that field to be hidden.
        if item is None or (type(item) is bool and _folded(name) not in self.redactor.names):
            return item
        self.redactor.learn(item)
        return REDACTED

    def is_secret_here(self, name: str, item: Any, source: dict[Any, Any]) -> bool:
        """`openai_key` is told from `issue_key` by its value, and `value` by the name that stands beside it."""
        if name == "value":
            label = next(filter(None, map(source.get, ("name", "key", "Name", "Key"))), None)
            return type(label) is str and self.redactor.is_secret(label)
        return (
            name.endswith("key")
            and name != "key"
            and type(item) is str
            and 20 <= len(item) < 200
            and "/" not in item
            and is_opaque(item)
        )

    def names_a_header(self, text: str) -> bool:
        return self.redactor.is_secret(text) and re.fullmatch(r"(?i)authorization|cookie|\w+(-\w+)+", text) is not None
