"""Who is signed in. A session is a signed cookie, so any process with the same tokens knows it."""

import hmac
import secrets
import time
from dataclasses import dataclass

from .people import APPROVERS_VARIABLE, READER_VARIABLE, AccessError, People, checked_token, same_token

LIFETIME = 12 * 3600


@dataclass(frozen=True)
class Visitor:
    #: None for someone who may only read.
    approver: str | None
    #: What this session's forms must carry, and another site cannot know.
    csrf: str


class Sessions:
    """Each is signed with the token that opened it, and so ends when that token is changed or withdrawn."""

    def __init__(self, people: People, reader: str | None) -> None:
        self._people = people
        self._reader = checked_token(reader, READER_VARIABLE) if reader else None
        if self._reader in people.tokens().values():
            raise AccessError(
                f"{READER_VARIABLE} is also an approver's token, so every reader could approve. Change it."
            )
        if not self._holders():
            raise AccessError(
                f"Nobody could sign in to the timeline. Set {READER_VARIABLE} or {APPROVERS_VARIABLE}, "
                "to tokens other than the agent's and the collector's."
            )

    def open(self, token: str) -> str | None:
        """The cookie for whoever has this token."""
        matches = [own for own in self._holders() if same_token(own, token.strip())]
        claim = f"{int(time.time()) + LIFETIME}-{secrets.token_hex(8)}"
        return f"{claim}.{_signature(matches[0], 'session', claim)}" if matches else None

    def visitor(self, cookie: str) -> Visitor | None:
        claim, _, signature = cookie.partition(".")
        for token, name in self._holders().items():
            if same_token(_signature(token, "session", claim), signature):
                is_live = int(claim.partition("-")[0]) > time.time()
                return Visitor(name, _signature(token, "csrf", claim)) if is_live else None
        return None

    def _holders(self) -> dict[str, str | None]:
        holders: dict[str, str | None] = {token: name for name, token in self._people.tokens().items()}
        if self._reader and not self._people.is_barred(self._reader):
            holders[self._reader] = None
        return holders


def _signature(token: str, purpose: str, claim: str) -> str:
    return hmac.new(token.encode(), f"wxokit {purpose} {claim}".encode(errors="replace"), "sha256").hexdigest()
