"""Compares what the project declares with what the tenant gives back, which has more keys and other spellings."""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from wxokit.adk.tenant import Json

# These are sent, and do not come back as they were.
_NOT_READ_BACK = frozenset(
    {"spec_version", "agent_run_paramater", "plugin_name", "is_default_prompts", "is_default_message"}
)
_EXACT = (
    "input_schema.properties",
    "binding.python.connections",
    "binding.langflow.connections",
    "binding.flow.model.nodes",
)


@dataclass(frozen=True)
class Change:
    """With neither value, only the field's name is shown."""

    field: str
    before: Any = None
    after: Any = None

    @property
    def blanks(self) -> bool:
        return self.after is not False and is_empty(self.after) and not is_empty(self.before)


def is_empty(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(is_empty, value.values()))
    return value is None or value is False or value in ("", [])


def covers(have: Any, want: Any) -> bool:
    """Whether the tenant's value says all that the project's does."""
    if isinstance(want, dict) and want:
        have = have if isinstance(have, dict) else {}
        return all(covers(have.get(key), value) for key, value in want.items() if key not in _NOT_READ_BACK)
    if is_empty(want) or is_empty(have):
        return is_empty(want) and is_empty(have)
    if isinstance(want, list) and isinstance(have, list):
        if not any(isinstance(member, dict | list) for member in (*want, *have)):
            return set(want) == set(have)
        return len(want) == len(have) and all(map(covers, have, want))
    return bool(have == want)


def changes(have: Json, want: Json, prefix: str = "") -> Iterator[Change]:
    for key, value in want.items():
        held = have.get(key)
        if key in _NOT_READ_BACK:
            continue
        if isinstance(value, dict) and value and isinstance(held, dict):
            yield from changes(held, value, f"{prefix}{key}.")
        elif not covers(held, value):
            yield Change(prefix + key, held, value)


def surplus(have: Any, want: Any, route: str) -> Iterator[Change]:
    """The keys that only the tenant's value has, at any depth."""
    if isinstance(have, dict) and isinstance(want, dict) and want:
        for key, value in have.items():
            if key in want:
                yield from surplus(value, want[key], f"{route}.{key}")
            elif not is_empty(value):
                yield Change(f"{route}.{key} is removed")


def differences(have: Json, want: Json, prefix: str = "") -> list[Change]:
    """The changes to a tool, with any parameter, connection or flow's node that only the tenant has."""
    found = list(changes(have, want, prefix))
    for route in _EXACT:
        held, wanted = have, want
        for key in route.split("."):
            held, wanted = held.get(key) or {}, wanted.get(key) or {}
        found += [Change(f"{prefix}{route}.{key}", value, None) for key, value in held.items() if key not in wanted]
    return found


def marked(description: str, mark: str) -> str:
    """A description that ends in what the tenant has no other place for."""
    return f"{description} [wxokit:{mark}]".lstrip()


def unmarked(description: str | None) -> tuple[str, str | None]:
    found = re.fullmatch(r"(?s)(.*?) ?\[wxokit:(\w+)\]", description or "")
    return (found[1], found[2]) if found else (description or "", None)


def merged(have: Any, want: Any) -> Any:
    """The project's value, with the keys that only the tenant's has."""
    if isinstance(have, dict) and isinstance(want, dict) and want:
        return have | {key: merged(have.get(key), value) for key, value in want.items()}
    return want


def digest(value: Any) -> str:
    def plain(leaf: Any) -> str:
        return hashlib.sha256(leaf).hexdigest() if isinstance(leaf, bytes) else str(leaf)

    return hashlib.sha256(json.dumps(value, sort_keys=True, default=plain).encode()).hexdigest()[:20]
