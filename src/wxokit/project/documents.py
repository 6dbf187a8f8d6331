"""Reads the text and TOML that users write, and says where a mistake is."""

import re
import tomllib
from pathlib import Path
from typing import Any, TypeVar

from .errors import ProjectError, suggest

T = TypeVar("T")

MAX_FILE_BYTES = 5_000_000
#: For a spec and all the files that it refers to.
MAX_SPEC_BYTES = 50_000_000
_PASTED = {
    r"(?m)^```": "is a Markdown fence: remove it",
    "\u00a0": "holds a no-break space: type a plain one",
    r"\r(?!\n)": "ends with a lone carriage return: save the file with LF or CRLF line ends",
}
_TYPE_NAMES = {str: "text", list: "a list", dict: "a table of keys and values", bool: "true or false"}


def shown(path: Path) -> str:
    """A path as the user would type it from where they are."""
    return (path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path).as_posix()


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


def likely_cause(text: str) -> str:
    """What copying from a page or a chat leaves in a file, which a parser's own message does not name."""
    for pattern, advice in _PASTED.items():
        if found := re.search(pattern, text):
            line = text.count("\n", 0, found.start()) + 1
            return f" Line {line} {advice}."
    return ""


def json_cause(text: str, position: int) -> str:
    if text.startswith(("//", "/*", "#"), position):
        return " JSON has no comments."
    # Python 3.13 points at the comma, and earlier versions at the bracket.
    if (
        re.match(r",?\s*[}\]]", text[position : position + 200])
        and "," in text[:position].rstrip()[-1:] + text[position]
    ):
        return " Remove the comma before the closing bracket."
    return likely_cause(text)


def read_toml(path: Path) -> "Table":
    text = read_text(path)
    try:
        return Table(tomllib.loads(text), path)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        advice = likely_cause(text) or " Put text in straight quotes, and write paths with forward slashes."
        raise ProjectError(f"{shown(path)}: is not valid TOML: {error}.{advice}") from None


class Located(dict[str, Any]):
    """A mapping that knows its own line and the line of each key."""

    __slots__ = ("line", "lines")
    line: int
    lines: dict[Any, int]


class Table:
    """One table of a document, read key by key so that each mistake names its place."""

    def __init__(self, values: Any, path: Path, name: str = "") -> None:
        self.path = path
        self.name = name
        self.values: dict[Any, Any] = values
        if not isinstance(values, dict):
            raise self.error(f"must be {_TYPE_NAMES[dict]}")

    def where(self, key: str | None = None) -> str:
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

    def get(self, key: str, kind: type[T]) -> T | None:
        value = self.values.get(key)
        if value is not None and not isinstance(value, kind):
            raise self.error(f"must be {_TYPE_NAMES[kind]}", key)
        return value

    def require(self, key: str, kind: type[T]) -> T:
        value = self.get(key, kind)
        if not value:
            raise self.error("is empty" if key in self.values else "is missing", key)
        return value

    def texts(self, key: str) -> list[str]:
        """A list of texts. One text is a list of one."""
        value = self.values.get(key, [])
        items = [value] if isinstance(value, str) else value
        if not isinstance(items, list) or not all(isinstance(item, str) and item.strip() for item in items):
            raise self.error("must be a list of texts", key)
        return items

    def table(self, key: str) -> "Table":
        part = key if re.fullmatch(r"[\w-]+", key) else f'"{key}"'
        return Table(self.get(key, dict) or {}, self.path, f"{self.name}.{part}" if self.name else part)

    def tables(self) -> dict[str, "Table"]:
        return {key: self.table(key) for key in self.values}
