"""Undoes pydantic's masking of secrets, for a value that is sent or stored and not shown."""

from collections.abc import Collection
from typing import Any

from pydantic_core import to_jsonable_python

MASK = "**********"


def revealed(written: Any, plain: Any) -> Any:
    """`written` is pydantic's JSON dump of a value, and `plain` its Python dump, which still has the secrets."""
    if written == MASK and hasattr(plain, "get_secret_value"):
        return to_jsonable_python(plain.get_secret_value())
    if isinstance(written, dict) and isinstance(plain, dict) and len(written) == len(plain):
        return dict(zip(written, map(revealed, written.values(), plain.values()), strict=True))
    if isinstance(written, list) and isinstance(plain, Collection) and len(written) == len(plain):
        return list(map(revealed, written, plain))
    return written
