"""Reads YAML as IBM's CLI does: as YAML 1.1, so `no` is false and `200` a number, and only dates stay text (2.19.1).

IBM uses PyYAML's Python parser. libyaml parses here, being ten times faster, except for the few texts on which the two
differ. Values are built from the parser's events, which keeps their positions and sees a file past a limit early.
"""

import re
from bisect import bisect_right
from functools import cached_property, lru_cache
from typing import Any

import yaml

from .adk_documents import Document, Place, Repeat, Route, Span, Unreadable, too_much
from .syntax import likely_cause
from .yaml_files import MAX_ALIASED_VALUES, MAX_DEPTH

_TAG = "tag:yaml.org,2002:"
_COLLECTION_TAGS = (None, "!", *(_TAG + each for each in ("map", "seq", "set", "omap", "pairs")))
_TEXT_TAGS = (_TAG + "str", _TAG + "timestamp")
_MERGE = object()
_RESOLVER = yaml.resolver.Resolver()
# A value's key's event, its own first event and its last, and the same for each value inside it.
_Entry = tuple[Any, Any, Any, Any]


@lru_cache(maxsize=4096)
def _implied_tag(text: str) -> str:
    return str(_RESOLVER.resolve(yaml.ScalarNode, text, (True, False)))


def _problem(problem: str, event: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)


def _span(first: Any, last: Any) -> Span:
    return first.start_mark.index, max(first.start_mark.index, last.end_mark.index)


class _Yaml(Document):
    def __init__(self, text: str, loader: Any) -> None:
        super().__init__(text, None)
        self.has_bare_question = False
        self._loader, self._next = loader, loader.get_event
        self._anchors: dict[str, tuple[Any, _Entry, int] | None] = {}
        self._shared: set[Span] = set()
        self._count = self._aliased = 0
        self._root: _Entry | None = None
        self._next()
        if type(self._next()) is yaml.DocumentStartEvent:
            self.data, self._root = self._value(None, self._next(), 0, False)
            self._next()
            if type(after := self._next()) is yaml.DocumentStartEvent:
                self.surplus = _span(after, after)[0]

    def _value(self, key: Any, event: Any, depth: int, in_flow: bool) -> tuple[Any, _Entry]:
        kind, anchor, before = type(event), event.anchor, self._count
        if kind is yaml.AliasEvent:
            return self._alias(key, event)
        if anchor:
            if anchor in self._anchors:
                raise _problem("an anchor is defined twice", event)
            self._anchors[anchor] = None
        self._count += 1
        if kind is yaml.ScalarEvent:
            value, entry = self._scalar(event, in_flow), (key, event, event, None)
            if value is _MERGE:
                raise _problem("<< can only be a key", event)
        elif depth >= MAX_DEPTH:
            raise too_much(f"It is nested more than {MAX_DEPTH} levels deep", event.start_mark.index)
        elif event.tag not in _COLLECTION_TAGS:
            raise _problem("could not determine a constructor for the tag", event)
        else:
            value, members, end = (self._mapping if kind is yaml.MappingStartEvent else self._list)(event, depth + 1)
            entry = key, event, end, members
        if anchor:
            self._anchors[anchor] = value, entry, self._count - before
        return value, entry

    def _scalar(self, event: Any, in_flow: bool) -> Any:
        text, tag = event.value, event.tag
        if in_flow and not event.style and "?" in text:
            self.has_bare_question = True
        if tag is None or tag == "!":
            if not event.implicit[0]:
                return text
            tag = _implied_tag(text)
        if tag in _TEXT_TAGS:
            return text
        if tag == _TAG + "merge":
            return _MERGE
        return self._loader.construct_object(yaml.ScalarNode(tag, text, event.start_mark), deep=True)

    def _list(self, start: Any, depth: int) -> tuple[Any, Any, Any]:
        items: list[Any] = []
        members, last = {}, start
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            value, entry = self._value(None, event, depth, start.flow_style)
            members[len(items)], last = entry, entry[2]
            items.append(value)
        # A block ends where the next thing starts, which is past its comments and blank lines.
        return items, members, event if start.flow_style else last

    def _mapping(self, start: Any, depth: int) -> tuple[Any, Any, Any]:
        fields: dict[Any, Any] = {}
        members: dict[Any, _Entry] = {}
        merges: list[tuple[Any, _Entry]] = []
        last = start
        while type(event := self._next()) is not yaml.MappingEndEvent:
            if type(event) is yaml.ScalarEvent and not event.anchor:
                key = "=" if event.value == "=" else self._scalar(event, start.flow_style)
            elif isinstance(key := self._value(None, event, depth, start.flow_style)[0], dict | list):
                raise _problem("a key cannot be a list or a mapping", event)
            value, entry = self._value(event, self._next(), depth, start.flow_style)
            last = entry[2]
            if key is _MERGE:
                merges += (
                    [(each, entry[3][at]) for at, each in enumerate(value)][::-1]
                    if type(value) is list
                    else [(value, entry)]
                )
                continue
            if key in fields:
                self.repeats.append(Repeat(key, _span(event, event), fields[key] != value))
            fields[key], members[key] = value, entry
        for value, entry in reversed(merges):
            if type(value) is not dict:
                raise _problem("<< takes a mapping, or a list of them", entry[1])
            for key in value:
                if key not in fields:
                    fields[key], members[key] = value[key], entry[3][key]
        return fields, members, event if start.flow_style else last

    def _alias(self, key: Any, event: Any) -> tuple[Any, _Entry]:
        if event.anchor not in self._anchors:
            raise _problem("found undefined alias", event)
        # An anchor has no value yet if the alias is inside it.
        value, entry, size = self._anchors[event.anchor] or (None, (), MAX_ALIASED_VALUES + 1)
        self._count, self._aliased = self._count + size, self._aliased + size
        if self._aliased > MAX_ALIASED_VALUES:
            raise too_much(f"Its aliases expand past {MAX_ALIASED_VALUES:,} values", event.start_mark.index)
        self._shared.add(_span(*entry[1:3]))
        return value, (key, event, event, entry[3])  # type: ignore[misc]

    @cached_property
    def _shared_edges(self) -> list[int]:
        """Where the text that aliases repeat starts and ends, in turn. One anchor may be inside another."""
        edges: list[int] = []
        for start, end in sorted(self._shared):
            if edges and start <= edges[-1]:
                edges[-1] = max(edges[-1], end)
            else:
                edges += start, end
        return edges

    def locate(self, route: Route) -> Place:
        if (entry := self._root) is None:
            return Place(None, (0, 0), False)
        flow = False
        for step in route:
            if step not in (entry[3] or ()):
                break
            flow, entry = bool(getattr(entry[1], "flow_style", False)), entry[3][step]
        key, first, last, _ = entry
        shared = bool(self._shared) and bisect_right(self._shared_edges, first.start_mark.index) % 2 == 1
        return Place(key and _span(key, key), _span(first, last), flow, shared)


def _has_bare_tab(text: str) -> bool:
    """PyYAML's own parser takes a tab only in quotes, block text and comments."""
    if "\t" not in text:
        return False
    tabs = text.count("\t")
    for event in yaml.parse(text, yaml.CSafeLoader):
        if style := getattr(event, "style", None):
            written = text[slice(*_span(event, event))]
            tabs -= (written.partition("\n")[2] if style in "|>" else written).count("\t")
    return tabs > 0


def parse_adk_yaml(text: str) -> Document:
    try:
        try:
            document = _Yaml(text, yaml.CSafeLoader(text))
            if not (document.has_bare_question or _has_bare_tab(text)):
                return document
        except yaml.YAMLError:
            pass
        return _Yaml(text, yaml.SafeLoader(text))
    except yaml.MarkedYAMLError as error:
        offset = error.problem_mark.index if error.problem_mark else 0
        # The parser's words may quote an alias or a tag, which is what a password with such a first character becomes.
        problem = re.sub(r"""(alias|tag|anchor|handle) ['"].*['"]""", r"\1", str(error.problem))
        raise Unreadable(f"This is not valid YAML: {problem}", _yaml_remedy(text, offset, problem), offset) from None
    except yaml.reader.ReaderError as error:
        problem = f"This is not valid YAML: it holds the control character U+{error.character:04X}"
        raise Unreadable(problem, likely_cause(text).strip() or "Delete that character.", error.position) from None
    except (ValueError, LookupError, AttributeError):
        raise Unreadable("This is not valid YAML: a value does not fit its type", "Put it in quotes.", 0) from None


def _yaml_remedy(text: str, offset: int, problem: str) -> str:
    line = text[text.rfind("\n", 0, offset) + 1 :].partition("\n")[0]
    if "\t" in line:
        return "Use spaces, not tabs."
    if cause := likely_cause(text):
        return cause.strip()
    if re.search(r":\s.*:(?:\s|$)|:\s+[*&!%@`{]", line) or "constructor" in problem:
        return "Put the value in quotes."
    return "Check the indentation and the quotes here, and on the lines above."
