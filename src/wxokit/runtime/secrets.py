"""What counts as a secret: by its name, by its shape, or because a connection holds it."""

import base64
import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import cache, lru_cache

from .connections import Environment

REDACTED = "[redacted]"

# Found anywhere in a name with its separators removed.
_STEMS = re.compile(
    "password|passwd|passphrase|passcode|contrasen|contrasinal|palavrapasse|credential|credencia|authorization"
    "|(?:api|access|private|secret|signing|encryption|license|subscription|master|account|auth|app|ssh|client)key"
    "|(?:access|auth|api|refresh|session|id|bearer)token(?!s)|(?:client|app|api)secret|connectionstring|sessionid"
    "|(?:chave|llave)(?:de|da)?(?:api|acess|acces|privada|secreta)"
)
_WORDS = frozenset(
    {"auth", "bearer", "cookie", "cookies", "creds", "cvc", "cvv", "dsn", "jwt", "otp", "pass", "pin", "pw", "pwd"}
    | {"secret", "secrets", "signature", "token", "totp"}
    | {
        "autorizacao",
        "autorizacion",
        "clave",
        "claves",
        "secreto",
        "secretos",
        "segredo",
        "segredos",
        "senha",
        "senhas",
    }
)
# A name that ends in one of these describes a secret without holding it.
_ABOUT = frozenset({"at", "count", "date", "expires", "expiry", "in", "length", "policy", "status", "ttl", "type"})
_IN_QUERY = frozenset({"code", "key", "sig"})
_PARTS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")

# Text with none of these marks cannot match any pattern below, and most text has none.
may_hold_secret = re.compile(
    r"[:=]|(?<![\w+/.-])[\w+/.-]{19}|earer |asic |assword |ontrase|enha |lave |oken |-----"
).search


def words_of(name: str) -> list[str]:
    """`tempPassword`, `TEMP-PASSWORD` and `temp_password` alike, with accents dropped."""
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return [word.lower() for word in _PARTS.findall(plain)]


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    words = words_of(name)
    if not words or words[-1] in _ABOUT or words[0] in ("palabra", "palabras"):
        return False
    return not _WORDS.isdisjoint(words) or _STEMS.search("".join(words)) is not None


class _Patterns:
    def __init__(self) -> None:
        self.shaped = re.compile(
            r"(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?s:.*?)(?:-----END [A-Z ]*-----|\Z))"
            r"|://(?![^\s/:@]*:\d+/)([^\s/:@]*:[^\s\"']{1,256}|[^\s/:@?\"']+)@"
            r"|hooks\.slack\.com/services/([\w/]+)"
            r"|\b(?:[Bb]earer|[Bb]asic) +(?![A-Za-z][a-z]*\b(?![\w=+/-]|\.\w))([\w.~+/-]{6,}=*)"
            r"|\b(eyJ[\w-]{5,}(?:\.[\w-]*){2,4}"
            r"|(?:[sr]k[-_]|gh[oprsu]_|github_pat_|glpat-|xox[a-z]-|hf_|npm_|pat-[a-z]{2}\d-|ya29\.)[\w-]{16,}"
            r"|(?:AKIA|ASIA)[0-9A-Z]{16}|AIza[\w-]{30,})"
        )
        self.long = re.compile(r"[A-Za-z0-9+/_-]{32,}=*")
        self.name = re.compile(r"(?<![\w-])([\w-]{1,64})\\*[\"']?[ \t]*(?:=>|[:=])\s*")
        # Quoted text to its closing quote. What is escaped or nested has no sure end, so all the rest goes.
        self.value = re.compile(
            r"(?s)\"((?:[^\"\\]|\\.)*)|'((?:[^'\\]|\\.)*)|((?:\\+[\"']|[{(]|\[(?!redacted])).*)"
            r"|(?:(?:[Bb]earer|[Bb]asic|[Tt]oken) +)?(\S+)"
        )
        self.query_value = re.compile(r"([^\s&#\"']+)")
        self.prose = re.compile(
            r"(?:[Pp]assword|[Cc]ontrase[nñ]a|[Ss]enha|[Cc]lave|[Tt]oken)(?: [\w.@'-]{1,40}){0,5}?"
            r"(?::| is:?| es:?| é:?| to) +[\"'`*]*((?=\S{0,64}[\d!#$%&+?^~])[^\s\"'`]{6,})"
        )


_patterns = cache(_Patterns)


def _looks_random(text: str) -> bool:
    """Mixed case and digits, and not made of words. Hex stays: it is far more often an id or a hash."""
    if text in (text.lower(), text.upper()) or not re.search(r"\d", text):
        return False
    return 2 * sum(map(len, re.findall(r"[A-Z]?[a-z]{4,}|[0-9a-f-]{12,}", text))) < len(text)


def secret_spans(text: str, is_secret: Callable[[str], bool]) -> Iterator[tuple[int, int]]:
    """Where text holds a token-shaped value, credentials in a URL, or a value after a secret name."""
    patterns = _patterns()
    for pattern in (patterns.shaped, patterns.prose):
        for match in pattern.finditer(text):
            yield match.span(match.lastindex or 0)
    for match in patterns.long.finditer(text):
        if _looks_random(match[0]):
            yield match.span()
    position = 0
    while name := patterns.name.search(text, position):
        position = name.end()
        in_query = text[name.start() - 1 : name.start()] in ("?", "&")
        if is_secret(name[1]) or (in_query and name[1].lower() in _IN_QUERY):
            value = (patterns.query_value if in_query else patterns.value).match(text, position)
            if value and value[0].rstrip(",}").lower() not in ("true", "false", "null", "none"):
                start, position = value.span(value.lastindex or 0)
                if "cookie" in name[1].lower() and value.lastindex == 4:
                    position = (text + "\n").index("\n", position)
                yield start, position


def spellings(secret: str) -> set[str]:
    """The forms in which a secret turns up in URLs and messages. A very short one would match anything."""
    if len(secret) < 4 or secret in REDACTED:
        return set()
    if secret.isascii() and secret.replace("-", "").replace("_", "").isalnum():
        return {secret}
    import json
    from urllib.parse import quote, quote_plus

    raw = secret.encode(errors="replace")
    return {secret, repr(secret)[1:-1], json.dumps(secret)[1:-1], quote(raw), quote(raw, safe=""), quote_plus(raw)}


@lru_cache(maxsize=1)
def secrets_in(environment: Environment) -> frozenset[str]:
    """The credentials that a process holds, in its connections and in secret-named variables."""
    found = [
        value
        for name, value in environment.variables.items()
        if len(value) >= 8 and not name.startswith("WXO_") and name != "PWD" and is_secret_name(name)
    ]
    for connection in environment.connections.values():
        for key, value in connection.entries.items():
            opaque = re.fullmatch(r"(?=.*\d)(?=.*[A-Za-z])(?!.*://)\S{12,}", value)
            if opaque or is_secret_name(key) or words_of(key)[-1:] in (["key"], ["chave"], ["llave"]):
                found.append(value)
        if password := connection.get("password"):
            pair = f"{connection.get('username')}:{password}"
            found.append(base64.b64encode(pair.encode(errors="replace")).decode())
    return frozenset(spelling for secret in found for spelling in spellings(secret))
