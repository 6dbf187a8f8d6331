"""Reads the TOML, YAML and text that users write, and says where a mistake is."""

import re
import tomllib
from collections.abc import Hashable
from pathlib import Path
from typing import Any, TypeVar

import yaml

from .errors import ProjectError, suggest

T = TypeVar("T")

MAX_FILE_BYTES = 5_000_000
_MAX_DEPTH = 100
_MAX_VALUES = 1_000_000
_PASTED = {
    r"(?m)^```": "is a Markdown fence: remove it",
    "\u00a0": "holds a no-break space: type a plain one",
    r"\r(?!\n)": "ends with a lone carriage return: save the file with LF or CRLF line ends",
}
_TYPE_NAMES = {str: "text", list: "a list", dict: "a table of keys and values", bool: "true or false"}


def shown(path: Path) -> str:
    """A path as the user would type it from where they are."""
    return (path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path).as_posix()


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ProjectError(f"{shown(path)}: cannot be read: {error.strerror}.") from None
    if len(data) > MAX_FILE_BYTES:
        raise ProjectError(f"{shown(path)}: is larger than {MAX_FILE_BYTES // 10**6} MB. Split it.")
    return data


def not_utf8(path: Path, data: bytes, position: int) -> ProjectError:
    line = data.count(b"\n", 0, position) + 1
    return ProjectError(f"{shown(path)}:{line}: is not UTF-8 text. Save the file again with the UTF-8 encoding.")


def read_text(path: Path) -> str:
    data = read_bytes(path)
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise not_utf8(path, data, error.start) from None


def _likely_cause(text: str) -> str:
    """What copying from a page or a chat leaves in a file, which a parser's own message does not name."""
    for pattern, advice in _PASTED.items():
        if found := re.search(pattern, text):
            line = text.count("\n", 0, found.start()) + 1
            return f" Line {line} {advice}."
    return ""


def read_toml(path: Path) -> "Table":
    text = read_text(path)
    try:
        return Table(tomllib.loads(text), path)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        advice = _likely_cause(text) or " Put text in straight quotes, and write paths with forward slashes."
        raise ProjectError(f"{shown(path)}: is not valid TOML: {error}.{advice}") from None


class Located(dict[Any, Any]):
    """A YAML mapping that knows its own line and the line of each key."""

    line: int
    lines: dict[Any, int]


class _Loader(yaml.CSafeLoader):
    """YAML whose plain values mean what they mean in JSON: `no`, `007`, `10:30` and `2026-01-31` stay text."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012


def _mapping(loader: _Loader, node: yaml.MappingNode) -> Located:
    located = Located()
    located.line, located.lines = node.start_mark.line + 1, {}
    for key_node, _ in node.value:
        if isinstance(key_node.value, Hashable):
            if key_node.value in located.lines:
                problem = f"the key {key_node.value} is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key_node.start_mark)
            located.lines[key_node.value] = key_node.start_mark.line + 1
    located.update(loader.construct_mapping(node, deep=True))
    return located


_Loader.add_constructor("tag:yaml.org,2002:map", _mapping)
for _tag, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"-?(?:0|[1-9][0-9]{0,400})",
    "float": r"-?(?:0|[1-9][0-9]*)\.[0-9]+(?:[eE][-+]?[0-9]+)?",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_pattern})$"), None)


def read_yaml(path: Path) -> Any:
    text = read_text(path)
    try:
        _check_size(text)
        documents = [document for document in yaml.load_all(text, _Loader) if document is not None]
    except yaml.MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        advice = " Indent with spaces, not tabs." if re.search(r"(?m)^ *\t", text) else _likely_cause(text)
        raise ProjectError(f"{shown(path)}{line}: is not valid YAML: {error.problem}.{advice}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise ProjectError(f"{shown(path)}: is not valid YAML: {str(error).splitlines()[0]}.") from None
    if len(documents) > 1:
        raise ProjectError(f"{shown(path)}: holds {len(documents)} YAML documents. Give each a file of its own.")
    return documents[0] if documents else None


def _check_size(text: str) -> None:
    """Refuse what would overflow libyaml's stack, or multiply through aliases, before anything is built."""
    count, sizes = 0, dict[str | None, int]()
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, _Loader):
        count += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = count - before
        if len(opened) > _MAX_DEPTH or count > _MAX_VALUES:
            problem = f"it has more than {_MAX_DEPTH} levels or, with aliases expanded, {_MAX_VALUES:,} values"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)  # type: ignore[arg-type]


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
