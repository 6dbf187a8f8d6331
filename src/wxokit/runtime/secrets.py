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
    "|(?:api|access|private|secret|signing|encryption|hmac|license|subscription|master|auth|app|ssh|client)key"
    "|(?:access|auth|api|refresh|bearer)tokens|(?:token|secret|.pwd)$|connectionstring|sessionid"
    "|(?:chave|llave|codigo)(?:de|da)?(?:api|acess|acces|privada|secreta)"
)
_WORDS = frozenset(
    {"creds", "cvc", "cvv", "dsn", "jwt", "otp", "pwd", "secret", "secrets", "token", "totp"}
    | {"clave", "claves", "secreto", "secretos", "segredo", "segredos", "senha", "senhas"}
)
# Words with everyday meanings too, which count only at the end of a name: `db_pass`, and not `pass_rate`.
_LAST_WORDS = frozenset(
    {"auth", "autorizacao", "autorizacion", "bearer", "cookie", "cookies", "pass", "pin", "pw", "signature"}
)
_HOLDERS = frozenset({"code", "header", "number", "value"})
# A name that ends in one of these describes a secret without holding it, or is a Spanish catalogue's key.
_ABOUT = frozenset(
    {"age", "at", "attempts", "changed", "count", "date", "enabled", "expired", "expires", "expiry", "in", "length"}
    | {"limit", "method", "policy", "required", "reset", "rules", "sent", "status", "strength", "ttl", "type", "usage"}
    | {"articulo", "busqueda", "catalogo", "foranea", "primaria", "producto", "unidad"}
)
_IN_QUERY = frozenset({"code", "key", "sig"})
_NEVER_ESCAPED = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
_PARTS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")

# Text with none of these marks cannot match any pattern below, and most text has none.
may_hold_secret = re.compile(
    r"[:=<]|(?<![\w+/.-])[\w+/.-]{19}|earer |asic |assword |ontrase|enha |lave |oken |PIN |-----"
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
    last = words[-2] if len(words) > 1 and words[-1] in _HOLDERS else words[-1]
    return last in _LAST_WORDS or not _WORDS.isdisjoint(words) or _STEMS.search("".join(words)) is not None


def is_opaque(text: str) -> bool:
    """Whether a value looks like a key and not like a setting."""
    return re.fullmatch(r"(?=.*\d)(?=.*[A-Za-z])(?!.*://)\S{12,}", text) is not None


class _Patterns:
    def __init__(self) -> None:
        self.shaped = re.compile(
            r"(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?s:.*?)(?:-----END [A-Z ]*-----|\Z))"
            r"|://(?![^\s/:@]*:\d+/)([^\s/:@]*:[^\s\"']{1,256}|[^\s/:@?\"']+)@"
            r"|hooks\.slack\.com/services/([\w/]+)"
            r"|\b(?:[Bb]earer|[Bb]asic) +(?![A-Za-z][a-z]*\b(?![\w=+/-]|\.\w))([\w.~+/-]{6,}=*)"
            r"|(?<![\w-])(eyJ[\w-]{5,}+(?:\.[\w-]*){2,4}"
            r"|(?:[sr]k[-_]|gh[oprsu]_|github_pat_|glpat-|xox[a-z]-|hf_|npm_|pat-[a-z]{2}\d-|ya29\.)[\w-]{16,}"
            r"|(?:AKIA|ASIA)[0-9A-Z]{16}|AIza[\w-]{30,})"
        )
        self.long = re.compile(r"[A-Za-z0-9+/_-]{32,}=*")
        # A label, perhaps with the word before it, in Markdown, brackets or quotes. Or an XML tag.
        self.name = re.compile(
            r"(?<![\w/-])(?:([\w]{1,20}) )?([\w-]{1,64})[\]*]*\\*[\"']?[ \t]*(?:=>|[:=])(?:\*\*(?=\s))?\s*"
            r"|<(?:\w+:)?([\w-]{1,64})(?: [^<>]{0,200})?>"
        )
        # Quoted text to its closing quote. What is escaped or nested has no sure end, so all the rest goes.
        self.value = re.compile(
            r"(?s)\"((?:[^\"\\]|\\.)*)|'((?:[^'\\]|\\.)*)|((?:\\+[\"']|[{(]|\[(?!redacted])).*)"
            r"|(?:(?:[Bb]earer|[Bb]asic|[Tt]oken) +)?(\S+)"
        )
        self.query_value = re.compile(r"([^\s&#\"']+)")
        self.element_value = re.compile(r"\s*([^<\s][^<]*)")
        # A sentence counts only if what follows is no ordinary word: it has a digit, a symbol or an inner capital.
        self.prose = re.compile(
            r"(?:[Pp]assword|[Cc]ontrase[nñ]a|[Ss]enha|[Cc]lave|[Tt]oken|PIN)(?: [\w.@'-]{1,40}){0,5}?"
            r"(?::|(?: is| es| é|(?:(?<=set)|(?<=changed)) to):?)\s+[\"'`*]*"
            r"((?=\S{0,64}(?:[\d!#$%&+^~]|[a-z][A-Z]))(?!\d{4}-\d\d-\d\d|\S{1,64}@\S+\.)[^\s\"'`]{4,})"
        )


_patterns = cache(_Patterns)


def _looks_random(text: str) -> bool:
    """Mixed case and digits, and not made of words and numbers. Hex stays: it is far more often an id or a hash."""
    if (
        text in (text.lower(), text.upper())
        or not re.search(r"\d", text)
        or 9 * len(re.findall("[/_-]", text)) >= len(text)
    ):
        return False
    return 2 * sum(map(len, re.findall(r"[A-Z]?[a-z]{4,}|\d{4,}|[0-9a-f-]{12,}", text))) < len(text)


def token_spans(text: str) -> list[tuple[int, int]]:
    """Where text holds a token of a known make, or credentials in a URL."""
    return [match.span(match.lastindex or 0) for match in _patterns().shaped.finditer(text)]


def shaped_spans(text: str) -> Iterator[tuple[int, int]]:
    """Those, and whatever else is long and random."""
    yield from token_spans(text)
    for match in _patterns().long.finditer(text):
        steps = list(re.finditer(r"[^/]{32,}", match[0])) if "/" in match[0] else []
        # In a path, the rest is worth keeping. In base64, it is the rest of the key.
        if _looks_random(match[0]) and not (steps and text[match.start() - 1 : match.start()] in (".", ":")):
            yield match.span()
        else:
            yield from (
                (match.start() + step.start(), match.start() + step.end()) for step in steps if _looks_random(step[0])
            )


def case_alias(case_id: str) -> str | None:
    """What events call a case whose id is shaped like a token. Any other id could be guessed from its digest."""
    if not any(shaped_spans(case_id[:500])):
        return None
    from hashlib import sha256

    return "redacted-" + sha256(b"wxokit case " + case_id.encode(errors="replace")).hexdigest()[:16]


def labelled_spans(text: str, is_secret: Callable[[str], bool]) -> Iterator[tuple[int, int, bool]]:
    """Where text holds a value after a secret name, and whether that is sure: in a sentence it is only a guess."""
    patterns = _patterns()
    for match in patterns.prose.finditer(text):
        yield *match.span(1), False
    position = 0
    while label := patterns.name.search(text, position):
        position, name = label.end(), label[2] or label[3]
        in_query = text[label.start() - 1 : label.start()] in ("?", "&")
        two_words = label[1] and is_secret(f"{label[1]} {name}") and not is_secret(label[1])
        if is_secret(name) or two_words or (in_query and name.lower() in _IN_QUERY):
            reader = patterns.element_value if label[3] else patterns.query_value if in_query else patterns.value
            value = reader.match(text, position)
            if value and value[0].rstrip(",}").lower() not in ("true", "false", "null", "none"):
                start, position = value.span(value.lastindex or 0)
                if "cookie" in name.lower() and value.lastindex == 4:
                    position = (text + "\n").index("\n", position)
                yield start, position, value.lastindex != 4 or not text[start:position].rstrip(".,").isalpha()


def spellings(secret: str) -> set[str]:
    """The forms in which a secret turns up in URLs and messages. A very short one would match anything."""
    if len(secret) < 4 or secret in REDACTED:
        return set()
    if not secret.strip(_NEVER_ESCAPED):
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
    found += re.findall(r"=\s*([^,\s]{8,})", environment.variables.get("WXOKIT_APPROVERS", ""))
    for connection in environment.connections.values():
        for key, value in connection.entries.items():
            if is_secret_name(key) or is_opaque(value):
                found.append(value)
        if password := connection.get("password"):
            pair = f"{connection.get('username')}:{password}"
            found.append(base64.b64encode(pair.encode(errors="replace")).decode())
    return frozenset(spelling for secret in found for spelling in spellings(secret))
