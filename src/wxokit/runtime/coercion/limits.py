"""How large arguments may be."""

from typing import Any

from .refusal import Problem, Refusal

MAX_BYTES = 10_000_000
MAX_DEPTH = 64

TOO_DEEP = f"is nested more than {MAX_DEPTH} levels deep. Send flatter data"
TOO_LARGE = f"is larger than {MAX_BYTES // 1_000_000} MB. Send less at a time, or a reference to a file"


def is_slight(value: object) -> bool:
    """Whether arguments are a few short scalars, as most are. That is quicker to tell than their size."""
    if type(value) is not dict or len(value) > 100:
        return False
    for key, item in value.items():
        kind = type(item)
        if type(key) is not str or len(key) > 100:
            return False
        if not (len(item) < 100 if kind is str else kind is bool or (kind is int and -(10**9) < item < 10**9)):
            return False
    return True


def checked_size(value: object) -> int:
    """About how long a value's JSON is. One too large or too deep is refused, with no more read than the limit."""
    # The arguments object is not a level of any argument.
    return MAX_BYTES - _room_after(value if type(value) is dict else (value,), MAX_BYTES, 0)


def _room_after(values: Any, room: int, depth: int) -> int:
    if isinstance(values, dict):
        try:
            room -= len("".join(values)) + 3 * len(values)
        except TypeError:  # a Python caller's keys need not be text
            room -= 4 * len(values)
        values = values.values()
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
            room = -1 if room < len(value) else _room_after(value, room, depth + 1)
        else:
            room -= len(repr(value)) if kind is float else 2
        if room < 0:
            raise Refusal([Problem("", TOO_LARGE)])
    return room
