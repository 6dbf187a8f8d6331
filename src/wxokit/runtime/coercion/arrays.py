"""The node for lists, sets and tuples."""

import re
from collections.abc import Sequence
from typing import Any

from .literals import OPENERS, UNREADABLE
from .node import Node, Typed, is_null_text
from .numbers import plain_number
from .outcomes import Failed, Fixed, Outcome, Run, after
from .refusal import MAX_PROBLEMS

_TWO_READINGS = "It could be one item or several"


class Array(Typed):
    wanted = "a JSON array, with each item apart"
    wrappers = frozenset({"value", "values", "items", "item"})

    def __init__(self, item: Node, prefix: Sequence[Node] = ()) -> None:
        self.item = item
        self.prefix = prefix

    def read(self, value: Any, run: Run) -> Outcome:
        kind = type(value)
        if kind is list:
            return self._items(value, run)
        if kind is str:
            return self._text(value, run)
        if value is None or value == {}:
            return self.refuse(value)
        single = self._single(value, run)
        if kind is dict and (inner := self.unwrap(value)) is not UNREADABLE:
            unwrapped = after("wrapper", value, inner, self.mend(inner, run))
            if type(unwrapped) is Fixed:
                return self._both(value) if type(single) is Fixed and not single.parts else unwrapped
        return single

    def unpack(self, value: Any, run: Run) -> tuple[str, Any]:
        kind = type(value)
        if kind is list:
            # Only a whole list comes out of a list of one: `["2,5"]` is not two items.
            inner = value[0] if len(value) == 1 else None
            is_list = type(inner) is list or (type(inner) is str and inner.lstrip().startswith(("[", "(", "`")))
            return "list-for-single", inner if is_list else UNREADABLE
        return super().unpack(value, run) if kind is str else ("wrapper", UNREADABLE)

    def _both(self, value: Any) -> Failed:
        return self.refuse(value, _TWO_READINGS)

    def _items(self, value: list[Any], run: Run) -> Outcome:
        node, prefix = self.item, self.prefix
        exact = frozenset() if prefix else node.exact
        if exact.issuperset(map(type, value)):
            return None
        fixes: list[tuple[Any, Fixed]] = []
        failures: list[tuple[Any, Failed]] = []
        for index, item in enumerate(value):
            if type(item) in exact:
                continue
            outcome = (prefix[index] if index < len(prefix) else node).mend(item, run)
            if outcome is None:
                continue
            if isinstance(outcome, Fixed):
                # For a list of lists, [1, 2] may be one row or two.
                if prefix or "single-for-list" not in outcome.steps():
                    fixes.append((index, outcome))
                    continue
                outcome = self.refuse(item)
            failures.append((index, outcome))
            if len(failures) == MAX_PROBLEMS:
                break
        if failures:
            return Failed("", parts=failures)
        if not fixes:
            return None
        mended = value.copy()
        for index, fix in fixes:
            mended[index] = fix.value
        return Fixed(mended, None, value, fixes)

    def _single(self, value: Any, run: Run) -> Fixed | Failed:
        outcome = self._items([value], run)
        if isinstance(outcome, Failed) and type(value) is not dict:
            return Failed(f"{outcome.problems()[0].message}, in a JSON array", value)
        return after("single-for-list", value, [value], outcome)

    def _text(self, value: str, run: Run) -> Outcome:
        text = value.strip()
        if text.startswith(OPENERS):
            if run.decode(value) is not UNREADABLE:
                return self.refuse(value)  # `unpack` takes it from here
            listed = run.decode(f"[{text}]") if text[0] in "\"'{" and not text.endswith(",") else UNREADABLE
            if type(listed) is list and all(type(item) is type(listed[0]) for item in listed):
                return after("comma-list", value, listed, self._items(listed, run))
            if text[0] + text[-1] != "[]" or "," not in text or re.search("[\"']", text):
                return self.refuse(value, "It is cut off, or is not JSON")
            text = text[1:-1].strip()
        if is_null_text(text) or re.search(r"[\[\]{}<>]", text):
            return self.refuse(value)
        separator = next((mark for mark in "\n;|," if mark in text), None)
        if separator is None:
            one_number_or_two = " " in text and not self.item.takes_text and plain_number(text)
            return self._both(value) if one_number_or_two else self._single(value, run)
        return self._split(value, text, separator, run)

    def _split(self, value: str, text: str, separator: str, run: Run) -> Outcome:
        pieces = [piece.strip() for piece in text.split(separator)]
        if self.item.takes_text:
            if all(map(_is_identifier, pieces)):
                return after("comma-list", value, pieces, self._items(pieces, run))
            return self._both(value)
        if separator == "," and _may_be_one_number(text, pieces):
            return self._both(value)
        several = after("comma-list", value, pieces, self._items(pieces, run))
        single = self._single(value, run)
        if isinstance(single, Fixed):
            return single if isinstance(several, Failed) else self._both(value)
        return self.refuse(value) if "" in pieces else several


def _is_identifier(piece: str) -> bool:
    """Whether a piece of comma text is plainly an item of its own, unlike `Smith` in `Smith, John`."""
    return re.fullmatch(r"(?=.*[0-9@_-])[^\s,;|\"']+", piece) is not None


def _may_be_one_number(text: str, pieces: list[str]) -> bool:
    """Whether some comma in a list of numbers may belong to a number, as in `1,234` and `1,5, 2,5`."""
    if not re.search(r"[0-9],[0-9]", text) or not all(map(plain_number, pieces)):
        return False
    thousands = re.search(r"(?<![0-9.])[1-9][0-9]{0,2},[0-9]{3}(?![0-9])", text)
    return ", " in text or (thousands is not None and (plain_number(text) is not None or ",0" in text or "." in text))
