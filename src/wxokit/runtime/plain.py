"""How Python objects appear in events."""

from collections.abc import Callable, Collection, Mapping
from enum import Enum
from itertools import islice
from typing import Any

from .secrets import REDACTED

_MOST_ITEMS = 100_000
_SPELLED_OUT = frozenset({"datetime", "decimal", "fractions", "ipaddress", "pathlib", "pydantic", "uuid"})


def as_plain(value: Any, on_secret: Callable[[Any], object]) -> object:
    """The top level of any object as a JSON type. Never its `repr`, which could hold anything."""
    try:
        return _top_level(value, on_secret)
    except Exception:  # noqa: BLE001 - reading the author's objects runs the author's code, which must not fail a call
        return f"[{type(value).__name__}]"


def _top_level(value: Any, on_secret: Callable[[Any], object]) -> object:
    kind = type(value)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int | float):
        return int.__int__(value) if isinstance(value, int) else float.__float__(value)
    if hasattr(kind, "get_secret_value"):
        on_secret(value.get_secret_value())
        return REDACTED
    if any(base.__name__ in ("AgentRun", "RequestContext") for base in kind.__mro__):
        return f"[{kind.__name__}]"
    if isinstance(value, bytes | bytearray | memoryview):
        return f"[{len(value)} bytes]"
    if isinstance(value, Mapping):
        return dict(value)
    if (fields := getattr(kind, "__pydantic_fields__", None)) is not None:
        shown = {name: getattr(value, name, None) for name, field in fields.items() if not field.exclude}
        if getattr(kind, "__pydantic_root_model__", False):
            return shown["root"]
        return shown | (getattr(value, "__pydantic_extra__", None) or {})
    if names := getattr(kind, "__dataclass_fields__", None) or getattr(kind, "_fields", None):
        return {name: getattr(value, name, None) for name in names}
    if isinstance(value, Collection):
        return list(islice(value, _MOST_ITEMS))
    if kind.__module__.partition(".")[0] in _SPELLED_OUT:
        return str(value.isoformat() if hasattr(value, "isoformat") else value)
    return f"[{kind.__name__}]"
