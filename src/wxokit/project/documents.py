"""Reads the text, JSON and TOML that users write, and says where a mistake is."""

import json
import os
import re
import tomllib
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from .errors import ProjectError, suggest
from .syntax import json_cause, swallowed_backslash, toml_cause

#: What is odd in a file that is read all the same: a sentence, and the places that it speaks of.
Doubts = dict[str, list[str]]

REPEATED = "These keys are given twice, and the last holds"

MAX_DEPTH = 100
MAX_FILE_BYTES = 5_000_000
#: For a spec and all the files that it refers to.
MAX_SPEC_BYTES = 50_000_000
_TYPE_NAMES = {str: "text", list: "a list", dict: "a table of keys and values", bool: "true or false"}


def shown(path: Path) -> str:
    """A path as the user would type it from where they are."""
    return (path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path).as_posix()


def real_path(folder: Path, written: str) -> Path:
    """Where a path in a file leads, whichever slashes it has. `Path.resolve` raises on a loop of links."""
    return Path(os.path.realpath(folder / written.replace("\\", "/").replace("\0", "")))


def is_present(path: Path) -> bool:
    """Whether a file that may be absent is there, readable or not. One that an editor has misnamed is an error."""
    if os.path.lexists(path):
        return True
    with suppress(OSError):
        for name in os.listdir(path.parent):
            if name.lower().removesuffix(".txt") == path.name.lower():
                raise ProjectError(f"{shown(path.with_name(name))}: is not read under that name. Name it {path.name}.")
    return False


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise ProjectError(f"{shown(path)}: cannot be read: {error.strerror}.") from None
    if len(data) > limit:
        raise ProjectError(f"{shown(path)}: is larger than {limit // 10**6} MB. Split it.")
    return data


def not_utf8(name: str, data: bytes, position: int) -> ProjectError:
    line = data.count(b"\n", 0, position) + 1
    return ProjectError(f"{name}:{line}: is not UTF-8 text. Save the file again with the UTF-8 encoding.")


def read_text(path: Path) -> str:
    return as_text(read_bytes(path), shown(path))


def as_text(data: bytes, name: str) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise not_utf8(name, data, error.start) from None


def parse_json(text: str, name: str, doubts: Doubts | None = None) -> Any:
    """A key given twice is an error, unless `doubts` is there to be told of it."""

    def fields_of(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        fields = dict(pairs)
        if len(fields) < len(pairs) and (twice := [key for key, value in pairs if fields[key] != value]):
            if doubts is None:
                raise ProjectError(f"{name}: the key {twice[0]} is given twice in one object. Keep one.")
            doubts.setdefault(REPEATED, []).extend(dict.fromkeys(twice))
        return fields

    try:
        return json.loads(text, object_pairs_hook=fields_of, parse_constant=str)
    except json.JSONDecodeError as error:
        cause = json_cause(text, error.pos) or " Check the commas, quotes and brackets there."
        problem = error.msg.removesuffix(" at").removesuffix(" starting")
        raise ProjectError(f"{name}:{error.lineno}: is not valid JSON: {problem}.{cause}") from None
    except RecursionError:
        raise ProjectError(f"{name}: is nested more than {MAX_DEPTH} levels deep. Flatten it.") from None
    except ValueError:
        raise ProjectError(f"{name}: holds a number that is too long to read. Put it in quotes.") from None


def read_json(path: Path) -> "Table":
    return Table(parse_json(read_text(path), shown(path)), path)


def read_toml(path: Path) -> "Table":
    text = read_text(path)
    try:
        values = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise ProjectError(f"{shown(path)}: is not valid TOML: {error}.{toml_cause(text, str(error))}") from None
    if line := swallowed_backslash(text):
        raise ProjectError(
            f"{shown(path)}:{line}: holds a backslash that TOML reads as a tab, a line break or the like. "
            "To keep the backslash, use single quotes. If you mean that character, use three double quotes."
        )
    return Table(values, path)


class Located(dict[str, Any]):
    """A mapping that knows its own line and the line of each key."""

    __slots__ = ("line", "lines")
    line: int
    lines: dict[Any, int]


class Table:
    """One table of a document, read key by key so that each mistake names its place.

    `line` gives the line that some keys lead to, where the values are not `Located`.
    """

    def __init__(self, values: Any, path: Path, name: str = "", line: Callable[..., int] | None = None) -> None:
        self._line = line
        self.path = path
        self.name = name
        self.values: dict[Any, Any] = values
        if not isinstance(values, dict):
            raise self.error(f"must be {_TYPE_NAMES[dict]}")

    def where(self, key: str | None = None) -> str:
        if self._line:
            return f"{shown(self.path)}:{self._line(key)}"
        located = self.values
        line = f":{located.lines.get(key, located.line)}" if isinstance(located, Located) else ""
        return f"{shown(self.path)}{line}"

    def error(self, message: str, key: str | None = None) -> ProjectError:
        subject = ".".join(filter(None, (self.name, key)))
        end = "" if message.endswith((".", "?")) else "."
        return ProjectError(f"{self.where(key)}: {subject or 'the file'} {message}{end}")

    def allow(self, *keys: str) -> None:
        for key in self.values:
            if key not in keys:
                raise self.error(f"is not a known key. {suggest(str(key), keys)}", str(key))

    def get[T](self, key: str, kind: type[T]) -> T | None:
        value = self.values.get(key)
        if value is not None and not isinstance(value, kind):
            advice = ". Put it in quotes" if kind is str and not isinstance(value, list | dict) else ""
            raise self.error(f"must be {_TYPE_NAMES[kind]}{advice}", key)
        return value

    def require[T](self, key: str, kind: type[T]) -> T:
        value = self.get(key, kind)
        if not value:
            raise self.error("is empty" if key in self.values else "is missing", key)
        return value

    def texts(self, key: str) -> list[str]:
        """A list of texts. One text is a list of one."""
        value = self.values.get(key, [])
        items = [value] if isinstance(value, str) else value
        if not isinstance(items, list) or not all(isinstance(item, str) and item.strip() for item in items):
            raise self.error("must be a list of texts. Put each in quotes", key)
        return items

    def table(self, key: str) -> "Table":
        part = key if re.fullmatch(r"[\w-]+", key) else f'"{key}"'
        name = f"{self.name}.{part}" if self.name else part
        return Table(self.get(key, dict) or {}, self.path, name, self._line and partial(self._line, key))

    def tables(self) -> dict[str, "Table"]:
        return {key: self.table(key) for key in self.values}
