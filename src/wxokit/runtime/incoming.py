"""What a server reads from a caller's headers: its token, and its place in a trace."""

import re
from collections.abc import Iterable
from hmac import compare_digest

_traceparent = re.compile(r"(?!ff)[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-[0-9a-f]{2}").match


def trace_parent(value: object) -> tuple[str, str] | None:
    """The trace's id and the calling span's, if this is a valid W3C `traceparent`."""
    text = value.decode("latin-1") if isinstance(value, bytes) else value
    found = _traceparent(text) if isinstance(text, str) else None
    return (found[1], found[2]) if found else None


def is_token(value: bytes, tokens: Iterable[bytes]) -> bool:
    """Whether a header's value is one of the tokens, bare or after `Bearer`. The comparison takes constant time."""
    if value[:7].lower() == b"bearer ":
        value = value[7:].lstrip()
    return sum(compare_digest(value, token) for token in tokens) > 0
