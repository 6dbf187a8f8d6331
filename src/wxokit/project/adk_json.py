"""Reads JSON as IBM's CLI does. Positions are worked out only for the values that are asked about."""

import json
import re
from json.decoder import scanstring  # type: ignore[attr-defined]
from typing import Any

from .adk_documents import Document, Place, Repeat, Route, Unreadable, too_much
from .syntax import json_cause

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
        raise too_much("It is nested too deeply to read", 0) from None
    except ValueError:
        raise Unreadable("It holds a number that is too long to read", "Put it in quotes.", 0) from None
