"""Nodes for null, booleans, numbers and text."""

import math
import re
import unicodedata
from collections.abc import Callable
from typing import Any

from .literals import Spelled
from .node import Node, Typed, is_null_text
from .numbers import MAX_DIGITS, is_thousands_or_decimal, plain_number, whole_number
from .outcomes import Failed, Fixed, Outcome, Run

# From here up, floats skip integers: the digits that the model wrote are already lost.
_EXACT_BELOW = 2**53
_AMBIGUOUS = "Its separator could mark thousands or decimals"
_LOSSY = "Digits are lost from a number this large unless it is in quotes"
_TRUTHS = {
    word: Fixed(truth, "quoted-scalar" if word in ("true", "false") else "bool-word", word)
    for truth, words in ((True, "true yes y on 1 si sim s verdadero verdadeiro"), (False, "false no n off 0 nao falso"))
    for word in words.split()
}


def unaccented(text: str) -> str:
    return text if text.isascii() else re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text))


class Null(Node):
    exact = frozenset({type(None)})
    wanted = "null"
    is_scalar = True
    takes_text = False

    def mend(self, value: Any, run: Run) -> Outcome:
        if value is None:
            return None
        return Fixed(None, "null-text", value) if is_null_text(value) else Failed("Send null", value)


class Boolean(Typed):
    exact = frozenset({bool})
    wanted = "true or false"
    is_scalar = True

    def read(self, value: Any, run: Run) -> Outcome:
        if type(value) is str and len(value) < 40:
            if value in _TRUTHS:
                return _TRUTHS[value]
            if plain := _TRUTHS.get(unaccented(value.strip().lower())):
                return Fixed(plain.value, plain.rule, value)
        elif type(value) in (int, float) and value in (0, 1):
            return Fixed(bool(value), "number-for-bool", value)
        return self.refuse(value)


class Numeric(Typed):
    """What integers, floats and decimals share: how a number is read out of text."""

    is_scalar = True
    whole = False

    def from_plain(self, plain: str) -> Any:
        """The value for a number in JSON's spelling, or None if this type cannot hold it."""
        raise NotImplementedError

    def read_text(self, text: str, source: Any) -> Fixed | Failed:
        text = text.strip()
        if is_thousands_or_decimal(text, whole=self.whole):
            return self.refuse(text if type(source) is Spelled else source, _AMBIGUOUS)
        plain = plain_number(text)
        number = None if plain is None else self.from_plain(plain)
        if number is None:
            return self.refuse(source)
        return Fixed(number, "quoted-scalar" if plain == text else "number-format", source)


class Integer(Numeric):
    exact = frozenset({int})
    wanted = "a whole number in plain digits"
    whole = True

    def read(self, value: Any, run: Run) -> Outcome:
        kind = type(value)
        if kind is str:
            if value.isascii() and value.isdigit() and value[0] != "0" and len(value) < MAX_DIGITS:
                return Fixed(int(value), "quoted-scalar", value)
            return self.read_text(value, value)
        if kind is Spelled:
            outcome = self.read_text(value.text, value)
            return Fixed(outcome.value, "float-for-int", float(value)) if type(outcome) is Fixed else outcome
        if kind is float and value.is_integer():
            return (
                Fixed(int(value), "float-for-int", value) if abs(value) < _EXACT_BELOW else self.refuse(value, _LOSSY)
            )
        return self.refuse(value)

    def from_plain(self, plain: str) -> int | None:
        return whole_number(plain)


class Number(Numeric):
    exact = frozenset({int, Spelled})
    wanted = "a number with a point for decimals, and no unit or thousands separator"

    def read(self, value: Any, run: Run) -> Outcome:
        if type(value) is float and math.isfinite(value):
            return None
        return self.read_text(value, value) if type(value) is str else self.refuse(value)

    def from_plain(self, plain: str) -> float | None:
        number = float(plain)
        if not math.isfinite(number) or (number == 0 and whole_number(plain) != 0):
            return None
        return int(plain) if plain.lstrip("-").isdigit() else number


class DecimalNumber(Numeric):
    """An exact number, which travels as text so that no digit passes through a float."""

    exact = frozenset({int})
    wanted = Number.wanted

    def read(self, value: Any, run: Run) -> Outcome:
        kind = type(value)
        if kind is Spelled:
            return Fixed(value.text, None, value)
        if kind is float and math.isfinite(value):
            return None if abs(value) < _EXACT_BELOW else self.refuse(value, _LOSSY)
        if kind is not str:
            return self.refuse(value)
        outcome = self.read_text(value, value)
        return None if type(outcome) is Fixed and outcome.value == value else outcome

    def from_plain(self, plain: str) -> str | None:
        return plain if math.isfinite(float(plain)) else None


class Text(Typed):
    exact = frozenset({str})
    wanted = "text in quotes"
    is_scalar = True
    takes_text = True

    def read(self, value: Any, run: Run) -> Outcome:
        kind = type(value)
        if kind is int and value.bit_length() < MAX_DIGITS * 3:
            return Fixed(str(value), "number-for-text", value)
        if kind is Spelled:
            return Fixed(value.text, "number-for-text", float(value))
        return self.refuse(value, "A decimal loses its spelling: 4.10 arrives as 4.1" if kind is float else "")


class Formatted(Typed):
    """Text in a format. `normalize` gives its standard spelling, or None."""

    def __init__(self, rule: str, wanted: str, normalize: Callable[[str], str | None]) -> None:
        self.rule = rule
        self.wanted = wanted
        self.normalize = normalize

    def read(self, value: Any, run: Run) -> Outcome:
        spelled = self.normalize(value.strip()) if type(value) is str and len(value) < 100 else None
        if spelled is None:
            return self.refuse(value)
        return None if spelled == value else Fixed(spelled, self.rule, value)


def read_uuid(text: str) -> str | None:
    if re.fullmatch(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}", text):
        return text
    digits = text.lower().removeprefix("urn:uuid:")
    digits = digits[1:-1] if digits[:1] + digits[-1:] == "{}" else digits
    groups = re.fullmatch(r"([0-9a-f]{8})-?([0-9a-f]{4})-?([0-9a-f]{4})-?([0-9a-f]{4})-?([0-9a-f]{12})", digits)
    return "-".join(groups.groups()) if groups else None
