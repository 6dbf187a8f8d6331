"""Who may call: a holder of the gateway's token, or of a credential that the upstream vouches for."""

import base64
import logging
import math
import os
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress

import anyio
from mcp import MCPError
from starlette.datastructures import Headers

from wxokit.project.errors import ProjectError
from wxokit.project.gateway_settings import TOKEN_HEADER, GatewaySettings
from wxokit.runtime.incoming import is_token
from wxokit.runtime.secrets import is_secret_name, words_of
from wxokit.timeline.people import MAKE_A_TOKEN, SHORTEST_TOKEN
from wxokit.upstream.failures import UpstreamError

from .relay import Relay

TOKEN_VARIABLE = "WXOKIT_GATEWAY_TOKEN"
#: Seconds until an upstream is probed again: one that turned the made-up credential away, and one that failed.
TRUST_LIFE, DOUBT_LIFE = 3600.0, 60.0
_CARRIERS = ("Authorization", "X-API-Key", TOKEN_HEADER)

logger = logging.getLogger(__name__)


class Unauthenticated(Exception):
    pass


def gateway_tokens(upstreams: Sequence[GatewaySettings]) -> list[str]:
    """Several may be valid at once, so that one can be replaced without a gap."""
    tokens = os.environ.get(TOKEN_VARIABLE, "").replace(",", " ").split()
    needs_one = not all(map(_may_vouch, upstreams))
    if (needs_one and not tokens) or any(len(token) < SHORTEST_TOKEN or not token.isascii() for token in tokens):
        raise ProjectError(
            f"Callers must authenticate. Set {TOKEN_VARIABLE} to a random token of {SHORTEST_TOKEN} or more ASCII "
            f"characters. {MAKE_A_TOKEN}"
        )
    return tokens


def _may_vouch(settings: GatewaySettings) -> bool:
    """A header such as `X-User-Id` only says who a caller claims to be, though a server turns an unknown one away."""
    header = settings.forward or ""
    return (is_secret_name(header) or "key" in words_of(header)) and bool(settings.verify or not settings.openapi)


class Gate:
    def __init__(self, relay: Relay, tokens: Sequence[str]) -> None:
        self._relay = relay
        self._tokens = [token.encode() for token in tokens]
        self._is_trusted = False
        self._probe_due = -math.inf if _may_vouch(relay.settings) else math.inf
        self._probing = anyio.Lock()

    async def admit(self, headers: Headers) -> str | None:
        """The caller's own credential, where that is forwarded. Raises `Unauthenticated`, or an `UpstreamError`."""
        name, forward = self._relay.settings.name, self._relay.settings.forward
        has_token = any(is_token(headers.get(carrier, "").encode(), self._tokens) for carrier in _CARRIERS)
        if not forward:
            if not has_token:
                raise Unauthenticated("The gateway's token is missing or wrong. Check the toolkit's connection.")
            return None
        given = headers.getlist(forward)
        if len(given) != 1 or not given[0] or not given[0].isascii() or self._holds_token(given[0]):
            raise Unauthenticated(f"Send your own credential for {name} in one {forward} header.")
        if not has_token and time.monotonic() >= self._probe_due:
            # The caller goes first: a stranger then causes no probe, and an outage does not pass for a refusal.
            await self._check(given[0])
            await self._probe(forward)
        if not has_token and not self._is_trusted:
            raise Unauthenticated(
                f"{name} is not known to turn away a wrong credential, so it cannot vouch for you. "
                f"Send the gateway's token too, in {TOKEN_HEADER}."
            )
        await self._check(given[0])
        return given[0]

    def _holds_token(self, credential: str) -> bool:
        """The gateway's token is never sent on, under any scheme."""
        words = credential.encode().split()
        with suppress(ValueError):
            words += base64.b64decode(credential.rpartition(" ")[2], validate=True).split(b":", 1)
        return any(is_token(word, self._tokens) for word in words)

    async def _check(self, credential: str) -> None:
        if not await self._relay.accepts(credential):
            name = self._relay.settings.name
            raise Unauthenticated(f"{name} does not accept your credential. Check the toolkit's connection.")

    async def _probe(self, header: str) -> None:
        """Without this, `forward` in front of an open server would open the gateway to anyone."""
        async with self._probing:
            if time.monotonic() < self._probe_due:
                return
            # It names no account, so it can lock none.
            made_up = f"{'Bearer ' * (header.lower() == 'authorization')}wxokit-probe-{secrets.token_hex(16)}"
            self._is_trusted, life, outcome = await self._judge(made_up)
            self._probe_due = time.monotonic() + life
        said = f"{self._relay.settings.label}: tried a made-up credential. {outcome}"
        if self._is_trusted:
            logger.info("%s", said)
        else:
            logger.warning("%s Callers must send the gateway's token too.", said)

    async def _judge(self, made_up: str) -> tuple[bool, float, str]:
        """Whether the upstream checks credentials, for how long that holds, and why."""
        try:
            if await self._relay.accepts(made_up):
                # For good, or an open server would come to be trusted for a 404 that it gave while restarting.
                return False, math.inf, "It was accepted."
        except MCPError:
            pass
        except UpstreamError as error:
            # Many servers answer 400 to a credential that is not of their own form.
            if not error.status or error.status >= 500 or error.status in (408, 429):
                return False, DOUBT_LIFE, str(error)
        return True, TRUST_LIFE, "It was turned away, as it should be."
