"""Each operation's security, stated once and in the forms that IBM's importer accepts."""

import re

from wxokit.runtime.secrets import is_secret_name, words_of

from .document import Document, Json, mapping, sequence, text
from .operations import Operation

_BEARER = {"type": "http", "scheme": "bearer"}
_FLOW_URLS = {
    "implicit": ("authorizationUrl",),
    "password": ("tokenUrl",),
    "clientCredentials": ("tokenUrl",),
    "authorizationCode": ("authorizationUrl", "tokenUrl"),
}
_SWAGGER_FLOWS = {"application": "clientCredentials", "accessCode": "authorizationCode"}
_CREDENTIAL_ENDINGS = {"token", "key", "apikey", "secret", "auth", "authorization", "password", "jwt"}
# Tokens and passwords that belong to one request or listing, which the model must pass on.
_NOT_CREDENTIALS = {"page", "next", "continuation", "cursor", "sync", "idempotency", "lock", "pagination", "client"}
_NOT_CREDENTIALS |= {"new", "old", "reset", "upload", "download", "invite", "verification", "confirmation", "device"}
ONE_CREDENTIAL = "WxO sends one credential"


def is_credential(place: str, name: str, description: str) -> bool:
    """Whether a parameter is really the caller's credential."""
    words = words_of(name)
    if place == "query":
        return "".join(words) in ("apikey", "accesstoken") or (
            words == ["token"] and "authentica" in description.lower()
        )
    if place != "header" or not is_secret_name(name) or words[-1] not in _CREDENTIAL_ENDINGS:
        return False
    return words[-1] not in ("token", "password") or _NOT_CREDENTIALS.isdisjoint(words)


class Security:
    """`used` gathers the schemes that the converted operations name."""

    def __init__(self, document: Document) -> None:
        self.used: Json = {}
        self._document = document
        root = document.root
        components, base = document.resolve(root.get("components"), document.location, document.notes)
        declared = root.get("securityDefinitions") or mapping(components).get("securitySchemes")
        self._declared, self._base = document.resolve(declared, base, document.notes)

    def of(self, operation: Operation, credentials: list[tuple[str, str]]) -> list[Json]:
        """The operation's own security, or else the document's, and its credential parameters as schemes.

        IBM's importer adds the document's list to each operation's, so the result has none of its own.
        """
        stated = operation.node.get("security")
        alternatives: dict[str, Json] = {}
        requirements = sequence(self._document.root.get("security") if stated is None else stated)
        for requirement in requirements:
            needed = {}
            for name, scopes in mapping(requirement).items():
                if key := self._use(str(name), operation.notes):
                    needed[key] = list(map(text, sequence(scopes))) if self.used[key]["type"] == "oauth2" else []
            if needed:
                alternatives.setdefault(next(iter(needed)), needed)
        for place, name in credentials:
            scheme = _BEARER if name.lower() == "authorization" else {"type": "apiKey", "in": place, "name": name}
            named = [key for needed in alternatives.values() for key in needed]
            if not any(_carrier(self.used[key]) == (place, name.lower()) for key in named):
                key = self._add(name, scheme)
                alternatives = {first: needed | {key: []} for first, needed in alternatives.items()} or {key: {key: []}}
                if scheme is _BEARER:
                    operation.notes.append("Its Authorization header is taken to hold a bearer token")
            operation.notes.append(
                f"The {place} parameter {name} is a credential. The connection sends it, not the model"
            )
        if alternatives and {} in requirements:
            operation.notes.append("Its security is optional, and is stated as required")
        if alternatives and len(first := next(iter(alternatives.values()))) > 1:
            operation.notes.append(f"It needs {' and '.join(first)} together, and {ONE_CREDENTIAL}")
        return list(alternatives.values())

    def _use(self, name: str, notes: list[str]) -> str | None:
        declared = mapping(self._document.resolve(mapping(self._declared).get(name), self._base, notes)[0])
        scheme = _scheme(declared)
        if scheme is None:
            why = "is of a kind that WxO cannot send" if declared else "is not defined"
            notes.append(f"Its security scheme {name} {why}, and is left out")
            return None
        if declared.get("type") == "openIdConnect":
            notes.append(f"Its OpenID Connect scheme {name} is stated as a bearer token")
        return self._add(name, scheme)

    def _add(self, name: str, scheme: Json) -> str:
        key = re.sub(r"[^A-Za-z0-9._-]", "_", name) or "_"
        while self.used.setdefault(key, dict(scheme)) != scheme:
            key += "_"
        return key


def _carrier(scheme: Json) -> tuple[str, str]:
    """Where in a request a scheme's credential goes."""
    return (scheme["in"], scheme["name"].lower()) if scheme["type"] == "apiKey" else ("header", "authorization")


def _scheme(declared: Json) -> Json | None:
    kind = text(declared.get("type")).lower()
    http = text(declared.get("scheme")).lower() if kind == "http" else kind
    if http in ("basic", "bearer"):
        return {"type": "http", "scheme": http}
    if kind == "apikey" and declared.get("in") in ("header", "query", "cookie") and text(declared.get("name")):
        return {"type": "apiKey", "in": declared["in"], "name": text(declared["name"])}
    if kind == "oauth2":
        flow = text(declared.get("flow"))
        flows = {_SWAGGER_FLOWS.get(flow, flow): declared} if flow else mapping(declared.get("flows"))
        written = {name: _flow(mapping(flows[name]), urls) for name, urls in _FLOW_URLS.items() if name in flows}
        return {"type": "oauth2", "flows": written} if written else _BEARER
    return _BEARER if kind == "openidconnect" else None


def _flow(flow: Json, urls: tuple[str, ...]) -> Json:
    scopes = {str(name): text(meaning) for name, meaning in mapping(flow.get("scopes")).items()}
    return {key: text(flow.get(key)) for key in (*urls, "refreshUrl") if key in urls or key in flow} | {
        "scopes": scopes
    }
