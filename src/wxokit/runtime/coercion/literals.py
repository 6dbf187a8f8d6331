"""Reads a whole value out of text: JSON, or the Python and JavaScript literals that models write in its place.

Nothing is evaluated and nothing is completed. Text that is cut off, or holds two values, is unreadable.
"""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

from .limits import MAX_DEPTH

UNREADABLE: Any = object()
OPENERS = ("[", "{", "(", '"', "'", "`")

_CLOSERS = {"[": "]", "{": "}", "(": ")"}
_WORDS = {"true": True, "True": True, "false": False, "False": False, "null": None, "None": None}
_ESCAPES = {"\\": "\\", "'": "'", '"': '"', "/": "/", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
_TOKEN = r"""(?s)"(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'|[\w.+-]+|\S"""


class Spelled(float):
    """A decimal that remembers how it was written: `15.000` is not surely 15, and a float drops digits."""

    __slots__ = ("text",)
    text: str


def _spelled(text: str) -> Spelled:
    number = Spelled(text)
    if not math.isfinite(number):
        raise ValueError(text)
    number.text = text
    return number


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError("a key with two values")
    return fields


_read_json = json.JSONDecoder(
    parse_float=_spelled, parse_constant=_spelled, object_pairs_hook=_object, strict=False
).decode


def decode(text: str) -> Any:
    """The one value that the text spells, or `UNREADABLE`."""
    text = text.strip()
    if text.startswith("`"):
        fenced = re.fullmatch(r"(?s)```(?:(?i:json5?|python|py|javascript|js|text)\b)?(.*)```|`([^`]*)`", text)
        text = fenced[fenced.lastindex or 0] if fenced else ""
    try:
        return _read_json(text)
    except json.JSONDecodeError:
        pass
    except (ValueError, RecursionError):
        return UNREADABLE
    tokens = (match[0] for match in re.finditer(_TOKEN, text))
    try:
        value = _value(next(tokens), tokens, 0)
    except (ValueError, KeyError, StopIteration):
        return UNREADABLE
    return value if next(tokens, None) is None else UNREADABLE


def _value(token: str, tokens: Iterator[str], depth: int) -> Any:
    if token in _CLOSERS:
        return _collection(token, tokens, depth + 1)
    if token[0] in "\"'" and len(token) > 1:
        text = re.sub(r"(?s)\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)", _unescape, token[1:-1])
        return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16")
    return _WORDS[token] if token in _WORDS else _read_json(token)


def _unescape(match: re.Match[str]) -> str:
    return _ESCAPES[match[1]] if len(match[1]) == 1 else chr(min(int(match[1][1:], 16), 0x110000))


def _collection(opener: str, tokens: Iterator[str], depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise ValueError("too deep")
    items: list[Any] = []
    commas = 0
    token = next(tokens)
    while token != _CLOSERS[opener]:
        if opener == "{":
            key = token if token.isidentifier() or token.isdigit() else _value(token, tokens, depth)
            if type(key) is not str or next(tokens) != ":":
                raise ValueError("not a key")
            items.append((key, _value(next(tokens), tokens, depth)))
        else:
            items.append(_value(token, tokens, depth))
        token = next(tokens)
        if token == ",":
            commas += 1
            token = next(tokens)
        elif token != _CLOSERS[opener]:
            raise ValueError("no comma")
    if opener == "(" and items and not commas:
        raise ValueError("(5) is no tuple, and in accounts it is negative")
    return _object(items) if opener == "{" else items
