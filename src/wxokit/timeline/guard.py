"""What holds for every request: a known Host, no form from another site, and headers that confine the page."""

import os
import re
from collections.abc import Iterable

from starlette._utils import get_route_path
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .people import AccessError

HOSTS_VARIABLE = "WXOKIT_UI_HOSTS"
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_HEADERS = {
    # Bars are placed by style attributes. No script runs but our own file.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; style-src-attr 'unsafe-inline'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def _name_in(host: str) -> str | None:
    match = re.fullmatch(r"([\w.-]+)(?::\d+)?|\[([\da-f:.]+)\](?::\d+)?|([\da-f:.]+)", host.strip().lower())
    return match[match.lastindex or 0] if match else None


def allowed_hosts(given: Iterable[str]) -> frozenset[str]:
    listed = os.environ.get(HOSTS_VARIABLE, "").replace(",", " ").split()
    names = {host: _name_in(host) for host in (*_LOOPBACK, *listed, *([given] if isinstance(given, str) else given))}
    if wrong := [host for host, name in names.items() if name is None]:
        raise AccessError(f"{wrong[0]!r} is not a host's name. Write it as in timeline.example.com, with no scheme.")
    return frozenset(filter(None, names.values()))


def is_over_tls(scope: Scope) -> bool:
    """A proxy's word is enough, since a false one only makes things stricter. Of several, the first met the caller."""
    forwarded = Headers(scope=scope).get("x-forwarded-proto", "").partition(",")[0]
    return "https" in (scope.get("scheme"), forwarded.strip().lower())


class Guard:
    def __init__(self, app: ASGIApp, hosts: frozenset[str]) -> None:
        self._app = app
        self._hosts = hosts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("Cache-Control", "no-cache" if "etag" in headers else "no-store")
            await send(message)

        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> PlainTextResponse | None:
        if get_route_path(scope) == "/health":  # a load balancer asks by address, and the answer tells nothing
            return None
        headers = Headers(scope=scope)
        # A site can point its own name at this address, and its pages would then be of our origin.
        if _name_in(headers.get("host", "")) not in self._hosts:
            advice = f"If it is right, list it in {HOSTS_VARIABLE}, or start `wxokit ui` with --allow-host."
            return PlainTextResponse(f"The timeline does not answer to this host name. {advice}", 400)
        if scope["method"] == "POST" and headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
            return PlainTextResponse("The timeline takes forms only from its own pages.", 403)
        return None
