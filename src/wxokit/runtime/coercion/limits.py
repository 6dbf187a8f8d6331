"""How large arguments may be."""

from typing import Any

from .refusal import Problem, Refusal

MAX_BYTES = 10_000_000
MAX_DEPTH = 64

TOO_DEEP = f"is nested more than {MAX_DEPTH} levels deep. Send flatter data"
TOO_LARGE = f"is larger than {MAX_BYTES // 1_000_000} MB. Send less at a time, or a reference to a file"


def checked_size(value: object) -> int:
    """About how long a value's JSON is. One too large or too deep is refused, with no more read than the limit."""
    if type(value) is dict:
        # The arguments object is not a level of any argument.
        return MAX_BYTES - _room_after(value.values(), MAX_BYTES - _size_of_keys(value), 0)
    return MAX_BYTES - _room_after((value,), MAX_BYTES, 0)


def _size_of_keys(value: dict[Any, Any]) -> int:
    try:
        return len("".join(value)) + 3 * len(value)
    except TypeError:  # a Python caller's keys need not be text
        return 4 * len(value)


def _room_after(values: Any, room: int, depth: int) -> int:
    for value in values:
        kind = type(value)
        if kind is str:
            room -= 2 + (len(value) if value.isascii() or len(value) > room else len(value.encode(errors="replace")))
        elif kind is bool or value is None:
            room -= 4
        elif kind is int:
            room -= 1 + value.bit_length() * 3 // 10
        elif isinstance(value, (dict, list, tuple)):
            if depth >= MAX_DEPTH:
                raise Refusal([Problem("", TOO_DEEP)])
            room -= 1 + len(value)
            if room < len(value):
                room = -1
            elif isinstance(value, dict):
                room = _room_after(value.values(), room - _size_of_keys(value), depth + 1)
            else:
                room = _room_after(value, room, depth + 1)
        else:
            room -= len(repr(value)) if kind is float else 2
        if room < 0:
            raise Refusal([Problem("", TOO_LARGE)])
    return room
