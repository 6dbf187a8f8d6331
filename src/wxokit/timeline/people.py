"""The people who may approve, each known by a token of their own. A program's token is never a person's."""

import os
import re
from collections.abc import Iterable, Mapping
from hashlib import sha256
from hmac import compare_digest

APPROVERS_VARIABLE = "WXOKIT_APPROVERS"
READER_VARIABLE = "WXOKIT_UI_TOKEN"
AGENT_VARIABLE = "WXOKIT_AGENT_TOKEN"
COLLECTOR_VARIABLE = "WXOKIT_TRACE_TOKEN"
_PROGRAMS = (AGENT_VARIABLE, COLLECTOR_VARIABLE, "WXOKIT_GATEWAY_TOKEN")
SHORTEST_TOKEN = 16
MAKE_A_TOKEN = 'Make one with: python -c "import secrets; print(secrets.token_urlsafe())"'


class AccessError(ValueError):
    """Tokens are set up wrongly. The message never holds one."""


def same_token(one: str | bytes, other: str | bytes) -> bool:
    """In a time that tells nothing of where they differ."""
    digests = [sha256(each.encode(errors="replace") if isinstance(each, str) else each) for each in (one, other)]
    return compare_digest(digests[0].digest(), digests[1].digest())


def listed_tokens(setting: str) -> list[str]:
    """A program's token, or several with commas between while one replaces another. A short piece is no token."""
    pieces = setting.replace(",", " ").split()
    return pieces if all(len(piece) >= SHORTEST_TOKEN for piece in pieces) else [setting.strip()]


def checked_token(token: str, whose: str) -> str:
    if not re.fullmatch(rf"[!-~]{{{SHORTEST_TOKEN},500}}", token := token.strip()):
        raise AccessError(f"{whose} must be {SHORTEST_TOKEN} to 500 ASCII characters, with no space. {MAKE_A_TOKEN}")
    return token


class People:
    """`approvers` maps names to tokens. By default they are read from `WXOKIT_APPROVERS`: `NAME=TOKEN,NAME=TOKEN`.

    `barred` are programs' tokens, beside those in the environment. They name nobody, even if a person has the same.
    """

    def __init__(self, approvers: Mapping[str, str] | None = None, *, barred: Iterable[str | bytes] = ()) -> None:
        given = listed_approvers() if approvers is None else approvers
        self._barred = tuple(barred)
        self._tokens: dict[str, str] = {}
        for position, (name, token) in enumerate(given.items(), 1):
            if not name or len(name) > 100 or not name.isprintable():
                raise AccessError(f"Approver {position} needs a name of 1 to 100 printable characters.")
            token = checked_token(token, f"The token of approver {position}")
            if token in self._tokens.values():
                raise AccessError(f"Approver {position} shares a token with another. Give each person their own.")
            self._tokens[name] = token

    def tokens(self) -> dict[str, str]:
        """Each approver's token, by name, but for those that are barred."""
        return {name: token for name, token in self._tokens.items() if not self.is_barred(token)}

    def name_of(self, token: str | bytes) -> str | None:
        """The approver whose token this is. Every token is compared, so the time taken tells nothing."""
        names = [name for name, own in self._tokens.items() if same_token(own, token)]
        return names[0] if names and not self.is_barred(token) else None

    def is_barred(self, token: str | bytes) -> bool:
        programs = [*self._barred, *(each for name in _PROGRAMS for each in listed_tokens(os.environ.get(name, "")))]
        return sum(same_token(each.strip(), token) for each in programs) > 0


def listed_approvers() -> dict[str, str]:
    approvers: dict[str, str] = {}
    entries = filter(str.strip, re.split(r"[,\n]", os.environ.get(APPROVERS_VARIABLE, "")))
    for position, entry in enumerate(entries, 1):
        name, equals, token = (part.strip() for part in entry.partition("="))
        if not equals or name in approvers:
            problem = "repeats a name" if equals else "is not NAME=TOKEN"
            raise AccessError(f"{APPROVERS_VARIABLE}: entry {position} {problem}. Write NAME=TOKEN,NAME=TOKEN.")
        approvers[name] = token
    return approvers
