"""The node for enums and constants."""

import json
import re
from collections.abc import Sequence
from typing import Any

from .node import Typed
from .numbers import JSON_NUMBER
from .outcomes import Failed, Fixed, Outcome, Run, WrongTag, same
from .scalars import Integer, Number, unaccented


def _spellings(value: Any) -> tuple[str, ...]:
    """A choice as text, from the strictest comparison to the loosest."""
    text = value.strip() if type(value) is str else json.dumps(value, default=str)
    return text, text.casefold(), re.sub(r"(?<=[a-z])[ _-](?=[a-z])", "_", unaccented(text.casefold()))


class Choice(Typed):
    """One of a fixed set of values."""

    def __init__(self, choices: Sequence[Any]) -> None:
        self.choices = choices
        self.texts = frozenset(choice for choice in choices if type(choice) is str)
        self.tag = choices[0] if len(choices) == len(self.texts) == 1 else None
        self.integers = frozenset(choice for choice in choices if type(choice) is int)
        self.others = [choice for choice in choices if type(choice) is not str]
        listed = ", ".join(json.dumps(choice, ensure_ascii=False, default=str) for choice in choices[:30])
        self.wanted = listed if len(choices) == 1 else f"one of {listed}{', ...' if len(choices) > 30 else ''}"
        self._index: list[dict[str, list[Any]]] = []

    def read(self, value: Any, run: Run) -> Outcome:
        kind = type(value)
        if (kind is str and value in self.texts) or (kind is int and value in self.integers):
            return None
        for choice in () if kind is str else self.others:
            if same(value, choice):
                return Integer().mend(value, run) if type(choice) is int else None
        if (kind is str and len(value) < 1_000) or (kind is int and value.bit_length() < 256):
            matches = self._matches(value, run)
            if len(matches) == 1:
                same_type = kind is type(matches[0])
                rule = "enum-spelling" if same_type else "quoted-scalar" if kind is str else "number-for-text"
                return Fixed(matches[0], rule, value)
        return (WrongTag if len(self.choices) == 1 else Failed)(f"Send {self.wanted}", value)

    def _matches(self, value: str | int, run: Run) -> list[Any]:
        if not self._index:
            index: list[dict[str, list[Any]]] = [{}, {}, {}]
            for choice in self.choices:
                for table, spelling in zip(index, _spellings(choice), strict=True):
                    table.setdefault(spelling, []).append(choice)
            self._index = index
        for table, spelling in zip(self._index, _spellings(value), strict=True):
            if spelling in table:
                return table[spelling]
        if type(value) is str and JSON_NUMBER.fullmatch(value.strip()):
            number = Number().read(value, run)
            return [choice for choice in self.others if type(number) is Fixed and same(number.value, choice)]
        return []
