"""YAML as JSON data: keys are text, and `no`, `007`, `10:30` and `2026-01-31` stay text too.

Values are built straight from libyaml's events. That is faster than PyYAML's own constructor, and sees a file that is
too deep, or that multiplies through aliases, before it has cost anything.
"""

import json
import re
from pathlib import Path
from typing import Any

import yaml

from .documents import MAX_DEPTH as MAX_DEPTH
from .documents import REPEATED, Doubts, Located, read_text, shown
from .errors import ProjectError
from .syntax import CURLY, UNSEEN, likely_cause, line_at

MAX_ALIASED_VALUES = 1_000_000

_WORDS = dict.fromkeys(("", "~", "null", "Null", "NULL")) | {"true": True, "True": True, "TRUE": True}
_WORDS |= {"false": False, "False": False, "FALSE": False}
_is_number = re.compile(r"-?(?:0|[1-9][0-9]{0,299})(?:\.[0-9]+(?:[eE][-+]?[0-9]{1,2})?|[eE][-+][0-9]{1,2})?").fullmatch


def read_yaml(path: Path) -> Any:
    return parse_yaml(read_text(path), shown(path))


def parse_yaml(text: str, name: str, doubts: Doubts | None = None) -> Any:
    """A key given twice, or a value in curly quotes, is an error.

    A spec may be a stranger's, so it is read with `doubts`, which is told of them instead. In a spec, a decimal that
    would lose its spelling, such as the version `1.10`, stays text.
    """
    try:
        documents = [document for document in _documents(text, doubts) if document is not None]
    except _Mistake as mistake:
        problem, event = mistake.args
        raise ProjectError(f"{name}:{event.start_mark.line + 1}: {problem}.") from None
    except yaml.MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        advice = " Indent with spaces, not tabs." if re.search(r"(?m)^ *\t", text) else likely_cause(text)
        advice = advice or " Check the indentation there, and put a value that holds `: ` in quotes."
        raise ProjectError(f"{name}{line}: is not valid YAML: {error.problem}.{advice}") from None
    except yaml.reader.ReaderError as error:
        # libyaml counts bytes.
        where = f"{name}:{line_at(text.encode().decode('latin-1'), error.position)}"
        advice = likely_cause(text) or " Delete it."
        raise ProjectError(f"{where}: is not valid YAML: it holds a control character.{advice}") from None
    if len(documents) > 1:
        raise ProjectError(f"{name}: holds {len(documents)} YAML documents. Give each a file of its own.")
    return documents[0] if documents else None


class _Mistake(Exception):
    """What is wrong, and the event at which."""


def _documents(text: str, doubts: Doubts | None) -> list[Any]:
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
                if doubts is not None and type(value) is float and repr(value) != event.value:
                    value = event.value
            if not event.style and not event.value.isascii() and (key is event or not _is_prose(key)):
                _check_pasted(event, doubts, is_key=key is event)
            if event.anchor:
                anchors[event.anchor] = value, 1 + len(event.value) // 100
            if key is event:
                continue
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            if len(stack) >= MAX_DEPTH:
                raise _Mistake(f"is nested more than {MAX_DEPTH} levels deep. Flatten it", event)
            if key is None and type(current) is Located:
                raise _Mistake("a key must be text. Put a value that starts with { or [ in quotes", event)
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
                raise _Mistake(
                    "an alias is a key, is inside its own anchor, or has none. Quote text that starts with *", event
                )
            value, size = anchors[event.anchor]
            count, aliased = count + size, aliased + size
            if aliased > MAX_ALIASED_VALUES:
                raise _Mistake(f"its aliases expand to more than {MAX_ALIASED_VALUES:,} values", event)
        else:
            continue
        if key is None:
            current.append(value)
        else:
            _put(current, key, value, doubts)
            key = None
    return documents


def _is_prose(key: Any) -> bool:
    return key is not None and key.value in ("description", "summary", "title", "user")


def _check_pasted(event: Any, doubts: Doubts | None, *, is_key: bool) -> None:
    """YAML takes a word processor's spaces and quotes for part of the text, which then matches nothing."""
    first, last = event.value[0], event.value[-1]
    if first in UNSEEN or last in UNSEEN:
        if is_key or doubts is None:
            raise _Mistake("holds a no-break space or an invisible character. Type that line again", event)
        doubt = "These values keep a no-break space or an invisible character at an end"
    elif first in CURLY and last in CURLY:
        if is_key or doubts is None:
            raise _Mistake("has curly quotes, which YAML takes for part of the text. Type straight ones", event)
        doubt = "These values keep their curly quotes, since YAML knows only straight ones"
    else:
        return
    doubts.setdefault(doubt, []).append(f"line {event.start_mark.line + 1}")


def _put(located: Located, key: Any, value: Any, doubts: Doubts | None) -> None:
    name, line = key.value, key.start_mark.line + 1
    if name == "<<" and not key.style:
        for merged in value if isinstance(value, list) else [value]:
            if not isinstance(merged, dict):
                raise _Mistake("<< takes a mapping, or a list of them", key)
            located.update({name: held for name, held in merged.items() if name not in located})
        return
    if value is None and doubts is None and ":" in name and not key.style:
        raise _Mistake("has a key with a colon in it and no value. Put a space after the colon", key)
    if name == "$ref" and value is None:
        raise _Mistake("has an empty $ref. Put its value in quotes, since # starts a comment", key)
    if name in located.lines and located[name] != value:
        if doubts is None:
            raise _Mistake(f"is not valid YAML: the key {name} is given twice. Keep one", key)
        doubts.setdefault(REPEATED, []).append(f"{name} (line {line})")
    located[name], located.lines[name] = value, line
