"""URL paths with a model's values in them, where no value can reach another endpoint."""

import re
from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from enum import Enum
from urllib.parse import quote, unquote
from uuid import UUID

from .errors import ToolError

SEND_ONE_NAME = "Send one name or id, with no `..` in it"
_PLACEHOLDER = re.compile(r"\{([^{}:]+)(:path)?\}")


def fill_path(template: str, values: Mapping[str, object]) -> str:
    """Put each value in its `{name}`, as one segment. `{name:path}` may hold several."""
    literal = _PLACEHOLDER.sub("x", template)
    if re.search(r"[?#\\{}]|//|[\x00-\x1f]", literal) or has_dot_segment(unquote(literal)):
        raise ToolError(
            "The request path is not a plain path. Write it as a template, such as '/users/{name}', "
            "with its values in path= and its query in params=."
        )
    names = {match[1] for match in _PLACEHOLDER.finditer(template)}
    if names != values.keys():
        raise ToolError(f"The request path has the placeholders {sorted(names)}, but path= has {sorted(values)}.")
    path = _PLACEHOLDER.sub(lambda match: _segment(match[1], values[match[1]], nested=bool(match[2])), template)
    return "/" + path.removeprefix("/") if path else ""


def has_dot_segment(path: str) -> bool:
    # Java servers drop what follows `;` before they resolve dots.
    return "." in path and any(segment.partition(";")[0].strip() in (".", "..") for segment in path.split("/"))


def _segment(name: str, value: object, *, nested: bool) -> str:
    value = value.value if isinstance(value, Enum) else value
    if isinstance(value, bool) or not isinstance(value, str | int | float | Decimal | UUID | date):
        raise ToolError(f"{name} cannot be {'null' if value is None else 'a ' + type(value).__name__}. Send text.")
    text = value.isoformat() if isinstance(value, date) else str(value)
    # Escaping is not enough: uvicorn routes `%2F` as a slash, and some proxies decode once more.
    for reading in (text, unquote(text), unquote(unquote(text))):
        segments = reading.split("/")
        if not all(map(str.strip, segments)) and (nested or len(segments) == 1):
            raise ToolError(f"{name} cannot be empty{' or have an empty part' * nested}. Send the real value.")
        if (len(segments) > 1 and not nested) or has_dot_segment(reading):
            raise ToolError(f"{name} cannot be {text[:80]!r}. Send one name or id, not a path.")
        if re.search(r"[\\\x00-\x1f\x7f\ud800-\udfff]", reading):
            raise ToolError(f"{name} cannot hold a backslash or a control character. Send one name or id.")
    return quote(text, safe="/" if nested else "")
