"""The one server that WxO wants: an absolute URL with no variables, to which each path is appended."""

import re
from contextlib import suppress
from urllib.parse import urljoin, urlsplit

from .document import Document, SpecError, mapping, sequence, text
from .operations import Operation

_ASK = "Give one with --server, or `server` in wxokit.toml"


def choose_server(
    document: Document,
    operations: list[Operation],
    kept: list[Operation],
    given: str | None,
    default: str | None,
    notes: list[str],
) -> str:
    general = _declared(document)
    own = {each: _first(each.node.get("servers")) or _first(each.item.get("servers")) or general for each in kept}
    declared = set(own.values())
    if len(declared) > 1 and not given:
        one, other = kept[0], next(each for each in kept if own[each] != own[kept[0]])
        raise SpecError(
            f"{one.label} goes to {own[one]} and {other.label} to {own[other]}, but WxO takes one server a file. "
            "Convert them apart with --only, or give one --server for all."
        )
    stated = declared.pop() if len(declared) == 1 else general
    if given:
        url = _checked(given)
        for operation in kept:
            if own[operation] != general:
                operation.notes.append(f"It has a server of its own, {_hidden(own[operation])}, but will go to {url}")
        if _base(stated) and not _base(url):
            if _is_absolute(stated):
                notes.append(
                    f"The spec's server ends in {_base(stated)}, and {url} does not. Add it if the API needs it"
                )
            else:
                url += _base(stated)
    else:
        url = stated
        with suppress(ValueError):  # what is no address is refused below
            url = urljoin(document.location, stated or "/") if _is_absolute(document.location) else stated
        if not _is_absolute(url) or "{" in url:
            if default is None:
                raise SpecError(
                    f"Its server, {url!r}, is not a full address. {_ASK}." if url else f"It has no server. {_ASK}."
                )
            return default.rstrip("/") + _base(url) or "/"
        url = _checked(url)
        if len(sequence(document.root.get("servers"))) > 1 and stated == general:
            notes.append(f"Of its servers the first is used, {url}")
    single = without_doubling(url, [each.path for each in operations], trusted=_base(url) == _base(stated))
    if single != url:
        prefix = url.removeprefix(single)
        apart = [each.label for each in kept if not f"{each.path}/".startswith(f"{prefix}/")]
        others = f". These lack it, and go to the server as they are: {', '.join(apart[:10])}" if apart else ""
        notes.append(f"The server is {single}, since paths hold {prefix} already{others}")
    return single


def without_doubling(url: str, paths: list[str], *, trusted: bool) -> str:
    """The URL without the end of it that the paths begin with.

    Under a spec's own, `trusted`, server `/api`, one path `/api/keys` among others is meant as written.
    """
    base = _base(url)
    for start in [match.start() for match in re.finditer("/", base)]:
        repeats = [f"{path}/".startswith(base[start:] + "/") for path in paths]
        if all(repeats) or (any(repeats) and not trusted):
            return url.removesuffix(base[start:])
    return url


def _declared(document: Document) -> str:
    root = document.root
    if not document.is_swagger:
        return _first(root.get("servers") or root.get("x-servers"))
    schemes, host = sequence(root.get("schemes")), text(root.get("host")).rstrip("/")
    origin = f"{'http' if 'http' in schemes and 'https' not in schemes else 'https'}://{host}" if host else ""
    return f"{origin}/{text(root.get('basePath')).strip('/')}".rstrip("/")


def _first(servers: object) -> str:
    """The first server's URL, with each variable's default in its place."""
    server = next(iter(sequence(servers)), "")
    variables = mapping(mapping(server).get("variables"))

    def fill(match: re.Match[str]) -> str:
        variable = mapping(variables.get(match[1]))
        value = variable.get("default", next(iter(sequence(variable.get("enum"))), None))
        return match[0] if value is None else text(value)

    url = re.sub(r"\{([^{}]*)\}", fill, text(server) or text(mapping(server).get("url"))).strip()
    url = re.sub(r"^(?:\./|(?=v[0-9][\w.]*(?:/|$)|api(?:/|$)))", "/", url)
    return ("https:" + url if url.startswith("//") else url).rstrip("/")


def _is_absolute(url: str) -> bool:
    return url.lower().startswith(("http://", "https://"))


def _base(url: str) -> str:
    """A server's path. Text that is no address and does not start with a slash, such as a bare host, has none."""
    path = re.sub(r"^[^/]*//[^/]*", "", url)
    return path.rstrip("/") if path.startswith("/") and "{" not in path else ""


def _hidden(url: str) -> str:
    return re.sub(r"//[^/]*@", "//", url)


def _checked(url: str) -> str:
    url = url.strip().rstrip("/")
    try:
        parts = urlsplit(url)
        usable = _is_absolute(url) and parts.hostname and parts.port != 0 and not re.search(r"[\s?#{}]", url)
    except ValueError:
        usable = False
    if not usable:
        shown = _hidden(url).partition("?")[0]
        raise SpecError(f"The server {shown!r} must be an http or https address, with no query or variable. {_ASK}.")
    if parts.username is not None:
        raise SpecError(f"The server {_hidden(url)} has credentials in its address. Put them in a connection.")
    return url
