"""Tells a secret that is written in a file from a placeholder, and keeps it out of what lint prints."""

import re
from collections.abc import Iterator

from wxokit.runtime.secrets import is_opaque, is_secret_name, labelled_spans, shaped_spans, token_spans, words_of

from .findings import Severity

REMEDY = "Revoke it, and keep the new one in a connection."

_SAMPLE_WORDS = (
    "your|here|example|sample|dummy|fake|mock|test|placeholder|replace|change.?me|insert|todo|tbd|redacted|x{4}|0{8}"
)
# In a random key, a sample's word turns up by chance, so it counts only at the edge of a word.
_PLACEHOLDER = (
    r"(?i)\$[{(]|\$[A-Z_]+$|\{\w*\}|\{\{|^<.*>$|^\[.*\]$|%s|\.\.\.|\*{3}|^(.)\1*$|^(?:none|null|true|false)$|^my[-_ ]"
    rf"|(?<![a-z0-9])(?:{_SAMPLE_WORDS})|(?:{_SAMPLE_WORDS})(?![a-z0-9])"
)
# These say where a secret is kept, or what one looks like: as the end of a name, and as a value.
_POINTERS = frozenset(
    "alphabet arn chars crn endpoint env field file id name path pattern prefix regex scheme uri url use var".split()
)
_POINTS = r"\s|://|^[/~.^]|^[ac]rn:|^[A-Z]+(?:_[A-Z0-9]+)+$|\.(?:json|pem|key|p12|txt|ya?ml|env)$"
# A guardrail keeps the pattern of a secret under the secret's name.
_REGEX = r"\\[bdsSw][\\{+*(\[]|\[[^\]]*\w-\w[^\]]*\][{+*]|\(\?[:i]"
# `--api-key X` in a command, and `PWD=X` or `appid=X` in a connection string or a query.
_EMBEDDED = r"""(?:(?<![\w-])--([\w-]{1,40})["', =]+|(?<![\w-])([\w-]{1,40})=)([^\s;&"',]{6,})"""


class Secrets:
    """Those that have been found in one file."""

    def __init__(self) -> None:
        self._known: set[str] = set()
        self._lengths: dict[str, set[int]] = {}

    def judge(self, name: str, value: str) -> Severity | None:
        """How sure it is that a value, held under a name, is or holds a real secret."""
        found = list(_secrets_in(name, value.strip())) if len(value) >= 4 else []
        for line in (line.strip() for secret, _ in found for line in secret.splitlines()):
            self._known.add(line)
            self._lengths.setdefault(line[:4], set()).add(len(line))
        return min((severity for _, severity in found), default=None)

    def hidden(self, text: str, *, is_code: bool = False) -> str:
        """Text with a star for each character of a secret, so that columns hold. It errs on the side of hiding.

        In code, a bare word after a secret's name is a variable, and stays.
        """
        spans = [
            (start, start + length)
            for start, length in self._candidates(text)
            if text[start : start + length] in self._known
        ]
        if _has_long_word(text):
            spans += [*shaped_spans(text), *(match.span() for match in re.finditer(r"[0-9a-fA-F]{24,}", text))]
        for start, end, _ in (
            labelled_spans(text, is_secret_name) if re.search("[:=]|(?i:passw|contrase|senha)", text) else ()
        ):
            is_literal = text[start - 1] in "'\"" or re.match(r"(?=\w*\d)\w{6,}+(?![(\[.])", text[start:end])
            if is_literal or not (is_code or text[start] in "[{|>"):
                spans.append((start, end))
        covered = {index for start, end in spans for index in range(start, end) if text[index] not in "\r\n"}
        return "".join("*" if index in covered else each for index, each in enumerate(text)) if covered else text

    def _candidates(self, text: str) -> Iterator[tuple[int, int]]:
        for start in range(len(text) if self._known else 0):
            yield from ((start, length) for length in self._lengths.get(text[start : start + 4], ()))


def _secrets_in(name: str, value: str) -> Iterator[tuple[str, Severity]]:
    for start, end in token_spans(value) if _has_long_word(value) else ():
        token = value[start:end]
        is_login = value[start - 3 : start] == "://" and ":" in token and not _is_word(token.partition(":")[2])
        is_token = (is_login or (len(token) >= 16 and is_opaque(token))) and not re.search(_PLACEHOLDER, token)
        if is_token or (token.startswith("-----") and len(token) > 100):
            yield token, "error"
    for flag, key, held in re.findall(_EMBEDDED, value) if "=" in value or "--" in value else ():
        is_key = (flag or key).lower() in ("appid", "key", "sig") and len(held) >= 20
        if re.search(r"\d", held) and (severity := _by_name("token" if is_key else flag or key, held)):
            yield held, severity
    if name and is_secret_name(name):
        value = re.sub(r"(?i)^(?:bearer|basic|token)\b *", "", value)
        if severity := _by_name(name, value):
            yield value, severity


def _by_name(name: str, value: str) -> Severity | None:
    words = words_of(name)
    # In Spanish, `clave` is as often a catalogue's code.
    if not is_secret_name(name) or words[-1] in _POINTERS or ("clave" in words[:-1] and "api" not in words):
        return None
    if len(value) < 4 or re.search(_PLACEHOLDER, value) or re.search(f"{_POINTS}|{_REGEX}", value) or _is_word(value):
        return None
    if is_opaque(value) and words != ["clave"]:
        return "error"
    return "warning" if "password" in words or len(value) >= 20 or not value.isalpha() else None


def _has_long_word(text: str) -> bool:
    """A token is one, and prose has few. This is far quicker to ask than the patterns are."""
    return len(text) >= 16 and max(map(len, text.split()), default=0) >= 16


def _is_word(value: str) -> bool:
    """Whether it only names something, as `access_token` and `X-API-Key` do."""
    is_name = re.fullmatch(r"[a-z]+(?:_[a-z]+)+", value) is not None
    return is_name or (re.fullmatch(r"[A-Za-z_. -]+", value) is not None and is_secret_name(value))
