"""Tells a secret that is written in a file from a placeholder, and keeps it out of what lint prints."""

import re
from collections.abc import Collection

from wxokit.runtime.secrets import is_opaque, is_secret_name, labelled_spans, shaped_spans, token_spans, words_of

from .findings import Severity

REMEDY = "Revoke it, and keep the new one in a connection."

_PLACEHOLDER = re.compile(
    r"(?i)\$[{(]|\$[A-Z_]+$|\{\w*\}|\{\{|<.*>|\[.*\]|%s|\.\.\.|\*{3}|x{4}|0{8}|^(.)\1*$|^(?:none|null|true|false)$"
    r"|your|here$|example|sample|dummy|fake|mock|test|placeholder|replace|change.?me|insert|todo|tbd|redacted|^my[-_ ]"
)
# A name that ends in one of these says where a secret is kept.
_POINTERS = frozenset(
    {"env", "file", "field", "id", "name", "path", "url", "uri", "endpoint", "var", "prefix", "scheme", "use"}
)


def judge(name: str, value: str) -> Severity | None:
    """How sure it is that a value, held under a name, is a real secret."""
    if len(value) < 4:
        return None
    if _has_long_word(value):
        for start, end in token_spans(value):
            token = value[start:end]
            is_key = token.startswith("-----") and len(token) > 100
            is_login = value[start - 3 : start] == "://" and ":" in token and not _is_word(token.partition(":")[2])
            if is_key or ((is_login or (len(token) >= 16 and is_opaque(token))) and not _is_placeholder(token)):
                return "error"
    if not name or not is_secret_name(name) or words_of(name)[-1] in _POINTERS:
        return None
    value = re.sub(r"(?i)^(?:bearer|basic|token)\b *", "", value)
    if len(value) < 4 or _is_placeholder(value) or re.search(r"\s|://|^[/~.]|^[A-Z]+(?:_[A-Z0-9]+)+$", value):
        return None
    if _is_word(value):
        return None
    return "error" if is_opaque(value) else "warning" if "password" in name.lower() or not value.isalpha() else None


def _has_long_word(text: str) -> bool:
    """A token is one, and prose has few. This is far quicker to ask than the patterns are."""
    return len(text) >= 16 and max(map(len, text.split()), default=0) >= 16


def _is_placeholder(value: str) -> bool:
    return _PLACEHOLDER.search(value) is not None


def _is_word(value: str) -> bool:
    """Whether it only names a secret, as `access_token` and `X-API-Key` do."""
    return re.fullmatch(r"[A-Za-z_. -]+", value) is not None and (is_secret_name(value) or "_" in value)


def hidden(text: str, secrets: Collection[str], *, unparsed: bool = False) -> str:
    """Text with a star for each character of a secret, so that columns hold.

    `secrets` are those found by reading the file. Where it is `unparsed`, whatever follows a secret's name is hidden.
    """
    spans = [*shaped_spans(text)] if _has_long_word(text) else []
    for start, end, _ in labelled_spans(text, is_secret_name) if unparsed or re.search(r"\d", text) else ():
        spans += [(start, end)] if unparsed or re.fullmatch(r"(?=.*\d)[^\s(\[{]{6,}", text[start:end]) else []
    for secret in secrets:
        # An excerpt may hold one line of a secret that has several.
        for part in filter(None, map(str.strip, secret.splitlines())):
            spans += [match.span() for match in re.finditer(re.escape(part), text)] if part in text else []
    for start, end in spans:
        text = text[:start] + re.sub(r"[^\r\n]", "*", text[start:end]) + text[end:]
    return text
