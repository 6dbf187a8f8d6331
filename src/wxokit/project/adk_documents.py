"""Reads YAML and JSON exactly as IBM's CLI does, and finds where in the text a value stands.

IBM reads YAML 1.1 with PyYAML's Python parser, so `no` is false and `200` is a number; only dates stay text (ADK
2.19.1). libyaml does the parsing here, being ten times faster, except for the few texts on which the two differ.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from json.decoder import scanstring  # type: ignore[attr-defined]
from typing import Any, NamedTuple

import yaml
from yaml.composer import Composer
from yaml.constructor import SafeConstructor

from .documents import json_cause, likely_cause
from .yaml_files import MAX_ALIASED_VALUES, MAX_DEPTH

Span = tuple[int, int]
#: The keys and indexes that lead from a document's top to one value.
Route = tuple[Any, ...]


class Place(NamedTuple):
    """Where a value is written. `flow` if brackets hold it. `shared` if an alias repeats that text elsewhere."""

    key: Span | None
    value: Span
    flow: bool
    shared: bool = False


class Unreadable(Exception):
    """The text is not a document. `by_limit` if IBM's CLI would try to read it, and only our limit refuses."""

    def __init__(self, problem: str, remedy: str, offset: int, *, by_limit: bool = False) -> None:
        self.problem, self.remedy, self.offset, self.by_limit = problem, remedy, offset, by_limit


class Repeat(NamedTuple):
    """A key that its mapping has had before. It `differs` unless the two values are written alike."""

    key: Any
    span: Span
    differs: bool


@dataclass
class Document:
    """`surplus` is where a second YAML document starts."""

    text: str
    data: Any
    repeats: list[Repeat] = field(default_factory=list)
    surplus: int | None = None

    def locate(self, route: Route) -> Place:
        """The place of the value at a route, or of the last one on the way that exists."""
        raise NotImplementedError


def _too_much(what: str, offset: int) -> Unreadable:
    return Unreadable(what, "No real file is like this: check what wrote it.", offset, by_limit=True)


class _Bounded(Composer, SafeConstructor):
    """Composes in Python, since libyaml's composer overflows the stack on deep input."""

    peek_event: Any
    _depth = _count = _aliased = 0

    def begin(self) -> None:
        Composer.__init__(self)
        self.repeats: list[Repeat] = []
        self.sizes: dict[str, int] = {}
        self.shared: set[yaml.Node] = set()

    def compose_node(self, parent: Any, index: Any) -> Any:
        event: Any = self.peek_event()
        before = self._count
        if self._depth > MAX_DEPTH:
            raise _too_much(f"It is nested more than {MAX_DEPTH} levels deep", event.start_mark.index)
        self._depth += 1
        node: Any = Composer.compose_node(self, parent, index)
        self._depth -= 1
        self._count += 1
        if isinstance(event, yaml.AliasEvent):
            # An anchor has no size yet if the alias is inside it.
            size = self.sizes.get(event.anchor or "", MAX_ALIASED_VALUES + 1)
            self._count, self._aliased = self._count + size, self._aliased + size
            if self._aliased > MAX_ALIASED_VALUES:
                raise _too_much(f"Its aliases expand past {MAX_ALIASED_VALUES:,} values", _span(event)[0])
            self.shared.add(node)
        elif event.anchor:
            self.sizes[event.anchor] = self._count - before
        if type(event) is yaml.MappingStartEvent:
            self._note_repeats(node)
        return node

    def _note_repeats(self, mapping: Any) -> None:
        seen: dict[tuple[str, str], Any] = {}
        for key, held in mapping.value:
            if type(key.value) is str and key.value != "<<":
                if (key.tag, key.value) in seen:
                    self.repeats.append(Repeat(key.value, _span(key), seen[key.tag, key.value] != held.value))
                seen[key.tag, key.value] = held.value


_Bounded.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)  # type: ignore[type-var]


class _Fast(_Bounded, yaml.CSafeLoader):
    def __init__(self, text: str) -> None:
        yaml.CSafeLoader.__init__(self, text)


class _Exact(_Bounded, yaml.SafeLoader):
    pass


def _span(node: Any) -> Span:
    return node.start_mark.index, node.end_mark.index


class _Yaml(Document):
    def __init__(self, text: str, loader: Any) -> None:
        loader.begin()
        self._root = Composer.get_node(loader) if Composer.check_node(loader) else None
        surplus = loader.peek_event().start_mark.index if Composer.check_node(loader) else None
        self._loader, self._shared = loader, loader.shared
        self._entries: dict[yaml.Node, dict[Any, tuple[Any, Any]]] = {}
        super().__init__(text, self._root and loader.construct_document(self._root), loader.repeats, surplus)

    def locate(self, route: Route) -> Place:
        node: Any = self._root
        if node is None:
            return Place(None, (0, 0), False)
        key, flow = None, False
        for step in route:
            if type(node) is yaml.MappingNode and step in (entries := self._entries_of(node)):
                flow, (key, node) = bool(node.flow_style), entries[step]
            elif type(node) is yaml.SequenceNode and type(step) is int and step < len(node.value):
                flow, key, node = bool(node.flow_style), None, node.value[step]
            else:
                break
        start, end = _span(node)
        # A block ends where the next thing starts, so its comments and blank lines would count as part of it.
        last = node
        while type(last) is not yaml.ScalarNode and not last.flow_style and last.value:
            last = last.value[-1][1] if type(last) is yaml.MappingNode else last.value[-1]
        end = max(start, min(end, _span(last)[1]))
        shared = any(each.start_mark.index <= start < each.end_mark.index for each in self._shared)
        return Place(key and _span(key), (start, end), flow, shared)

    def _entries_of(self, node: Any) -> dict[Any, tuple[Any, Any]]:
        if node not in self._entries:
            self._entries[node] = {self._loader.construct_object(key): (key, value) for key, value in node.value}
        return self._entries[node]

    def parsers_may_differ(self) -> bool:
        """PyYAML's own parser takes a tab only in quotes, block text and comments, and no bare `?` inside brackets."""
        if "\t" not in self.text and "?" not in self.text:
            return False
        tabs = self.text.count("\t") - sum(line.count("\t") for line in re.findall(r"(?m)^ *#.*", self.text))
        for node, in_flow in self._scalars():
            if node.style:
                written = self.text[slice(*_span(node))]
                tabs -= (written.partition("\n")[2] if node.style in "|>" else written).count("\t")
            elif in_flow and "?" in node.value:
                return True
        return tabs != 0

    def _scalars(self) -> Iterator[tuple[Any, bool]]:
        pending: list[tuple[Any, bool]] = [(self._root, False)] if self._root else []
        seen = set()
        while pending:
            node, in_flow = pending.pop()
            if node in seen:
                continue
            seen.add(node)
            if type(node) is yaml.ScalarNode:
                yield node, in_flow
            else:
                held = node.value if type(node) is yaml.SequenceNode else (each for pair in node.value for each in pair)
                pending += ((each, bool(node.flow_style)) for each in held)


def parse_adk_yaml(text: str) -> Document:
    try:
        try:
            document = _Yaml(text, _Fast(text))
            if not document.parsers_may_differ():
                return document
        except yaml.YAMLError:
            pass
        return _Yaml(text, _Exact(text))
    except yaml.MarkedYAMLError as error:
        offset = error.problem_mark.index if error.problem_mark else 0
        # The parser's words may quote an alias or a tag, which is what a password with such a first character becomes.
        problem = re.sub(r"""(alias|tag|anchor|handle) ['"].*['"]""", r"\1", str(error.problem))
        raise Unreadable(f"This is not valid YAML: {problem}", _yaml_remedy(text, offset, problem), offset) from None
    except yaml.reader.ReaderError as error:
        problem = f"This is not valid YAML: it holds the control character U+{error.character:04X}"
        raise Unreadable(problem, "Delete that character.", error.position) from None
    except (ValueError, LookupError, AttributeError):
        raise Unreadable("This is not valid YAML: a value does not fit its type", "Put it in quotes.", 0) from None


def _yaml_remedy(text: str, offset: int, problem: str) -> str:
    line = text[text.rfind("\n", 0, offset) + 1 :].partition("\n")[0]
    if "\t" in line:
        return "Use spaces, not tabs."
    if line.startswith(("<<<<<<<", "=======", ">>>>>>>")) or "\n<<<<<<< " in text:
        return "It holds a merge conflict: resolve it."
    if cause := likely_cause(text):
        return cause.strip()
    if re.search(r":\s.*:(?:\s|$)|:\s+[*&!%@`{]", line) or "constructor" in problem:
        return "Put the value in quotes."
    return "Check the indentation and the quotes here, and on the lines above."


_SPACE = re.compile(r"[\s,:]*")
_skip_value = json.JSONDecoder().raw_decode


class _Json(Document):
    def __init__(self, text: str) -> None:
        self._members: dict[int, dict[Any, Place]] = {}
        self._repeating: set[int] = set()
        super().__init__(text, json.loads(text, object_pairs_hook=self._object))
        pending: list[tuple[Any, Route]] = [(self.data, ())] if self._repeating else []
        while pending:
            value, route = pending.pop()
            if id(value) in self._repeating:
                self._members_at(self.locate(route).value[0])
            held = value.items() if type(value) is dict else enumerate(value)
            pending += ((each, (*route, key)) for key, each in held if type(each) in (dict, list))

    def _object(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        fields = dict(pairs)
        if len(fields) < len(pairs):
            self._repeating.add(id(fields))
        return fields

    def locate(self, route: Route) -> Place:
        place = Place(None, (len(self.text) - len(self.text.lstrip()), len(self.text.rstrip())), True)
        for step in route:
            if step not in (members := self._members_at(place.value[0])):
                break
            place = members[step]
        return place

    def _members_at(self, start: int) -> dict[Any, Place]:
        if start not in self._members:
            text = self.text
            members = self._members[start] = {}
            at = self._next(start + 1)
            while text[start] in "{[" and text[at] not in "}]":
                step: Any = len(members)
                key = None
                if text[start] == "{":
                    step, end = scanstring(text, at + 1)
                    key, at = (at, end), self._next(end)
                end = _skip_value(text, at)[1]
                if key and step in members:
                    self.repeats.append(Repeat(step, key, text[slice(*members[step].value)] != text[at:end]))
                members[step], at = Place(key, (at, end), True), self._next(end)
        return self._members[start]

    def _next(self, at: int) -> int:
        return _SPACE.match(self.text, at).end()  # type: ignore[union-attr]


def parse_adk_json(text: str) -> Document:
    try:
        return _Json(text)
    except json.JSONDecodeError as error:
        remedy = json_cause(text, error.pos).strip() or "Check the commas, quotes and brackets here."
        raise Unreadable(f"This is not valid JSON: {error.msg.lower()}", remedy, error.pos) from None
    except RecursionError:
        raise _too_much("It is nested too deeply to read", 0) from None
    except ValueError:
        raise Unreadable("It holds a number that is too long to read", "Put it in quotes.", 0) from None
