"""Numbers as people write them, in English, Spanish and Portuguese."""

import re
from decimal import Decimal

MAX_DIGITS = 400
JSON_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]{1,4})?")

_GROUPED = r"([1-9][0-9]{0,2}([.,_' \u00a0\u202f’])[0-9]{3}(?:\2[0-9]{3})*)(?:(?!\2)[.,]([0-9]+))?"


def is_thousands_or_decimal(text: str, *, whole: bool) -> bool:
    """Whether `1.500` might be fifteen hundred as well as one and a half.

    For a fraction, `1.234` is read as JSON reads it: only a trailing zero, which JSON writers drop, raises the doubt.
    """
    tail = r"[.,][0-9]{3}" if whole else r"(?:,[0-9]{3}|\.[0-9]{2}0)"
    return len(text) < 9 and re.fullmatch(rf"[-+−]?[1-9][0-9]{{0,2}}{tail}", text) is not None


def plain_number(text: str) -> str | None:
    """The number as JSON spells it, with no digit lost. Call `is_thousands_or_decimal` first."""
    if len(text) > MAX_DIGITS:
        return None
    if JSON_NUMBER.fullmatch(text):
        return text
    sign = "-" if text.startswith(("-", "−")) else ""
    text = text[1:] if sign or text.startswith("+") else text
    if simple := re.fullmatch(r"([0-9]+)(?:[.,]([0-9]+))?|()\.([0-9]+)", text):
        whole, fraction = simple[1] or "0", simple[2] or simple[4]
    elif (grouped := re.fullmatch(_GROUPED, text)) and not re.fullmatch(r"[0-9]+ [1-9][0-9]+", text):
        # The exception is `100 200`, which may be two numbers.
        whole, fraction = grouped[1].replace(grouped[2], ""), grouped[3]
    else:
        return None
    return f"{sign}{whole.lstrip('0') or '0'}{'.' + fraction if fraction else ''}"


def whole_number(plain: str) -> int | None:
    """The integer that a JSON number equals, found without a float."""
    number = Decimal(plain)
    if number.adjusted() > MAX_DIGITS:
        return None
    whole = int(number)
    return whole if whole == number else None
