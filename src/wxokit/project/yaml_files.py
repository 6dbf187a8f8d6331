"""YAML as JSON data: keys are text, and `no`, `007`, `10:30` and `2026-01-31` stay text too.

Values are built straight from libyaml's events. That is faster than PyYAML's own constructor, and sees a file that is
too deep, or that multiplies through aliases, before it has cost anything.
"""

import json
import re
from pathlib import Path
from typing import Any

import yaml

from .documents import Located, likely_cause, read_text, shown
from .errors import ProjectError

MAX_DEPTH = 100
MAX_ALIASED_VALUES = 1_000_000

_WORDS = dict.fromkeys(("", "~", "null", "Null", "NULL")) | {"true": True, "True": True, "TRUE": True}
_WORDS |= {"false": False, "False": False, "FALSE": False}
_is_number = re.compile(r"-?(?:0|[1-9][0-9]{0,299})(?:\.[0-9]+(?:[eE][-+]?[0-9]{1,2})?|[eE][-+][0-9]{1,2})?").fullmatch


def read_yaml(path: Path) -> Any:
    return parse_yaml(read_text(path), shown(path))


def parse_yaml(text: str, name: str, repeats: list[str] | None = None, *, spelled: bool = False) -> Any:
    """A key given twice is an error, unless `repeats` is there to be told of it. Then the last one holds.

    With `spelled`, a decimal that would lose its spelling, such as the version `1.10`, stays text.
    """
    try:
        documents = [document for document in _documents(text, repeats, spelled) if document is not None]
    except yaml.MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        advice = " Indent with spaces, not tabs." if re.search(r"(?m)^ *\t", text) else likely_cause(text)
        raise ProjectError(f"{name}{line}: is not valid YAML: {error.problem}.{advice}") from None
    except yaml.YAMLError as error:
        raise ProjectError(f"{name}: is not valid YAML: {str(error).splitlines()[0]}.") from None
    if len(documents) > 1:
        raise ProjectError(f"{name}: holds {len(documents)} YAML documents. Give each a file of its own.")
    return documents[0] if documents else None


def _problem(problem: str, event: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)


def _documents(text: str, repeats: list[str] | None, spelled: bool) -> list[Any]:
    documents: list[Any] = []
    anchors: dict[str, tuple[Any, int]] = {}
    # What encloses the open collection: that collection, the key that awaits a value, the anchor, and the count then.
    stack: list[tuple[Any, Any, str | None, int]] = []
    current: Any = documents
    key: Any = None
    count = aliased = 0
    event: Any
    for event in yaml.parse(text, yaml.CSafeLoader):
        kind = type(event)
        if kind is yaml.ScalarEvent:
            value, count = event.value, count + 1 + len(event.value) // 100
            if key is None and type(current) is Located:
                key = event
            elif not event.style and event.tag != "tag:yaml.org,2002:str":
                value = _WORDS[value] if value in _WORDS else json.loads(value) if _is_number(value) else value
                if spelled and type(value) is float and repr(value) != event.value:
                    value = event.value
            if event.anchor:
                anchors[event.anchor] = value, 1 + len(event.value) // 100
            if key is event:
                continue
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            if len(stack) >= MAX_DEPTH:
                raise _problem(f"it is nested more than {MAX_DEPTH} levels deep", event)
            if key is None and type(current) is Located:
                raise _problem("a key must be text. Put a value that starts with { or [ in quotes", event)
            stack.append((current, key, event.anchor, count))
            current, key, count = [], None, count + 1
            if kind is yaml.MappingStartEvent:
                current = Located()
                current.line, current.lines = event.start_mark.line + 1, {}
            continue
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            value = current
            current, key, anchor, before = stack.pop()
            if anchor:
                anchors[anchor] = value, count - before
        elif kind is yaml.AliasEvent:
            if event.anchor not in anchors or (key is None and type(current) is Located):
                raise _problem(f"the alias *{event.anchor} is a key, is inside its own anchor, or has none", event)
            value, size = anchors[event.anchor]
            count, aliased = count + size, aliased + size
            if aliased > MAX_ALIASED_VALUES:
                raise _problem(f"its aliases expand to more than {MAX_ALIASED_VALUES:,} values", event)
        else:
            continue
        if key is None:
            current.append(value)
        else:
            _put(current, key, value, repeats)
            key = None
    return documents


def _put(located: Located, key: Any, value: Any, repeats: list[str] | None) -> None:
    name, line = key.value, key.start_mark.line + 1
    if name == "<<" and not key.style:
        for merged in value if isinstance(value, list) else [value]:
            if not isinstance(merged, dict):
                raise _problem("<< takes a mapping, or a list of them", key)
            located.update({name: held for name, held in merged.items() if name not in located})
        return
    if name in located.lines:
        if repeats is None:
            raise _problem(f"the key {name} is given twice", key)
        repeats.append(f"{name} (line {line})")
    located[name], located.lines[name] = value, line
