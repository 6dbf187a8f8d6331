"""Who may call: a holder of the gateway's token, or of a credential that the upstream vouches for."""

import os
import secrets
from collections.abc import Sequence

from starlette.datastructures import Headers

from wxokit.project.errors import ProjectError
from wxokit.project.gateway_settings import GatewaySettings
from wxokit.runtime.incoming import is_token

from .relay import Relay

TOKEN_VARIABLE = "WXOKIT_GATEWAY_TOKEN"
TOKEN_HEADER = "X-Gateway-Token"
MIN_TOKEN_LENGTH = 16
_CARRIERS = ("Authorization", "X-API-Key", TOKEN_HEADER)


class Unauthenticated(Exception):
    pass


def gateway_tokens(upstreams: Sequence[GatewaySettings]) -> list[str]:
    """Several may be valid at once, so that one can be replaced without a gap."""
    tokens = os.environ.get(TOKEN_VARIABLE, "").replace(",", " ").split()
    needs_one = any(not each.forward or (each.openapi and not each.verify) for each in upstreams)
    if (needs_one and not tokens) or any(len(token) < MIN_TOKEN_LENGTH or not token.isascii() for token in tokens):
        raise ProjectError(
            f"Callers must authenticate. Set {TOKEN_VARIABLE} to a random token of {MIN_TOKEN_LENGTH} or more ASCII "
            'characters, such as the output of: python -c "import secrets; print(secrets.token_urlsafe())"'
        )
    return tokens


class Gate:
    def __init__(self, relay: Relay, tokens: Sequence[str]) -> None:
        self._relay = relay
        self._tokens = [token.encode() for token in tokens]
        self._checks_credentials: bool | None = None

    async def admit(self, headers: Headers) -> str | None:
        """The caller's own credential, where that is forwarded. Raises `Unauthenticated`, or an `UpstreamError`."""
        name, forward = self._relay.settings.name, self._relay.settings.forward
        has_token = any(self._is_token(headers.get(carrier, "")) for carrier in _CARRIERS)
        if not forward:
            if not has_token:
                raise Unauthenticated("The gateway's token is missing or wrong. Check the toolkit's connection.")
            return None
        given = headers.getlist(forward)
        # The gateway's token is never sent on.
        if len(given) != 1 or not given[0] or not given[0].isascii() or self._is_token(given[0]):
            raise Unauthenticated(f"Send your own credential for {name} in one {forward} header.")
        if not has_token and not await self._upstream_checks_credentials(forward):
            raise Unauthenticated(
                f"{name} does not turn away a wrong credential, so it cannot vouch for you. "
                f"Send the gateway's token too, in {TOKEN_HEADER}."
            )
        if not await self._relay.upstream.accepts(given[0]):
            raise Unauthenticated(f"{name} does not accept your credential. Check the toolkit's connection.")
        return given[0]

    def _is_token(self, value: str) -> bool:
        return is_token(value.encode(), self._tokens)

    async def _upstream_checks_credentials(self, header: str) -> bool:
        """Without this, `forward` in front of an open server would open the gateway to anyone."""
        if self._checks_credentials is None:
            made_up = f"{'Bearer ' * (header.lower() == 'authorization')}wxokit-probe-{secrets.token_hex(16)}"
            self._checks_credentials = not await self._relay.upstream.accepts(made_up)
        return self._checks_credentials
