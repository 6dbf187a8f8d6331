"""Makes the relay that a `[gateway.NAME]` table describes."""

import logging
from collections.abc import Callable, Iterable, Mapping
from typing import IO
from urllib.parse import parse_qsl, urlsplit

from anyio.abc import TaskGroup

from wxokit.project.config import CONFIG_FILE, Project, expand
from wxokit.project.connections import SECRETS_FILE, local_connection
from wxokit.project.errors import ProjectError
from wxokit.project.gateway_settings import GatewaySettings
from wxokit.project.specs import convert_source, is_url
from wxokit.project.toolkits import checked_url
from wxokit.runtime.connections import Connection
from wxokit.runtime.secrets import is_opaque, is_secret_name, spellings
from wxokit.runtime.services import credential_headers
from wxokit.upstream.transports import Local, Remote

from .operations import Api, Operation
from .relay import Relay
from .rest import RestUpstream
from .upstreams import McpUpstream, Upstream

logger = logging.getLogger(__name__)


def own_connection(project: Project, settings: GatewaySettings) -> Connection | None:
    """The credentials with which the gateway itself reaches an upstream."""
    if not settings.connection:
        return None
    if connection := local_connection(project, settings.connection):
        return connection
    raise ProjectError(
        f"{CONFIG_FILE}: {settings.label} uses connection {settings.connection}, which has no credentials. "
        f"Fill [{settings.connection}.local] in {SECRETS_FILE}."
    )


def assemble(
    project: Project,
    settings: GatewaySettings,
    connection: Connection | None,
    tasks: TaskGroup,
    *,
    origin: str | None = None,
    log: IO[str] | None = None,
    mends: bool = True,
) -> Relay:
    """`origin` takes the place of the host that a spec names. `log` takes a local server's stderr."""
    headers, env = (_expanded(settings, key, getattr(settings, key)) for key in ("headers", "env"))
    entries = connection.entries if connection else {}
    credentials = credential_headers(connection, None) if connection else {}
    tables = [entries, credentials, headers, env]
    upstream: Upstream
    if settings.openapi:
        own_headers = {name.lower() for name in (*credentials, *headers, settings.forward or "")}
        load = _loader(project, settings, settings.openapi, origin, own_headers)
        upstream = RestUpstream(settings, load, connection, _sendable(settings, headers))
    elif settings.url:
        url = checked_url(expand(settings.url, f"{settings.label}.url"), f"{CONFIG_FILE}: {settings.label}.url")
        tables.append(dict(parse_qsl(urlsplit(url).query)))
        remote = Remote(url, settings.transport, _sendable(settings, credentials | headers))
        upstream = McpUpstream(settings, remote, tasks)
    else:
        upstream = McpUpstream(settings, Local(settings.command, project.root, entries | env, log), tasks)
    return Relay(settings, upstream, _secrets(tables), mends=mends)


def _expanded(settings: GatewaySettings, key: str, values: Mapping[str, str]) -> dict[str, str]:
    return {name: expand(value, f"{settings.label}.{key}.{name}") for name, value in values.items()}


def _sendable(settings: GatewaySettings, headers: Mapping[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not value.isascii() or not value.strip().isprintable():
            raise ProjectError(f"The {name} header for {settings.name} holds a character that HTTP cannot carry.")
    return {name: value.strip() for name, value in headers.items()}


def _secrets(tables: Iterable[Mapping[str, str]]) -> frozenset[str]:
    # The last word, since a header's value may start with its scheme.
    words = [(name, value.strip().rpartition(" ")[2]) for table in tables for name, value in table.items()]
    return frozenset(
        each for name, word in words if is_secret_name(name) or is_opaque(word) for each in spellings(word)
    )


def _loader(
    project: Project, settings: GatewaySettings, given: str, origin: str | None, own_headers: set[str]
) -> Callable[[], tuple[list[Operation], str]]:
    """A spec in the project is read now, so that a mistake stops the start. One at a URL may be down for a while."""
    source = expand(given, f"{settings.label}.openapi")
    server = settings.server and expand(settings.server, f"{settings.label}.server")

    def load() -> tuple[list[Operation], str]:
        conversion = convert_source(
            source, project.root, settings.only or None, server, allow_refs=settings.allow_refs, relayed=True
        )
        for each in conversion.skipped:
            logger.warning("%s: skipped %s: %s.", settings.label, each["operation"], each["reason"])
        stated: str = conversion.spec["servers"][0]["url"]
        api = Api(conversion.spec, conversion.left_out, settings.allow_slash, own_headers)
        operations = [Operation(*each, api) for each in conversion.operations()]
        return operations, origin + urlsplit(stated).path if origin else stated

    if is_url(source):
        return load
    try:
        loaded = load()
    except ProjectError as error:
        raise ProjectError(f"{CONFIG_FILE}: {settings.label}.openapi: {error}") from None
    return lambda: loaded
