"""The `[gateway.NAME]` tables of `wxokit.toml`: one upstream each."""

import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field

from .documents import Table
from .errors import suggest

TRANSPORTS = ("streamable_http", "sse")
TOKEN_HEADER = "X-Gateway-Token"
#: What models' tool-calling APIs commonly take.
_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_HEADER_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]*")

_COMMON = ("connection", "only", "rename", "describe", "redact", "timeout", "max_result_bytes")
_OWN = {
    "url": ("transport", "headers", "forward"),
    "command": ("env",),
    "openapi": ("server", "allow_refs", "allow_slash", "headers", "forward", "verify"),
}


@dataclass(frozen=True)
class GatewaySettings:
    """One of `url`, `command` and `openapi` is set. `forward` is the header that holds a caller's own credential."""

    name: str
    url: str | None = None
    transport: str = TRANSPORTS[0]
    command: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    openapi: str | None = None
    server: str | None = None
    allow_refs: tuple[str, ...] = ()
    allow_slash: tuple[str, ...] = ()
    connection: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    forward: str | None = None
    verify: str | None = None
    only: tuple[str, ...] = ()
    rename: Mapping[str, str] = field(default_factory=dict)
    describe: Mapping[str, str] = field(default_factory=dict)
    redact: tuple[str, ...] = ()
    timeout: float = 60
    max_result_bytes: int = 1_000_000

    @property
    def label(self) -> str:
        return f"gateway.{self.name}"


def read_gateway(name: str, table: Table) -> GatewaySettings:
    table.allow(*_COMMON, *_OWN, *{key for keys in _OWN.values() for key in keys})
    if not _TOOL_NAME.fullmatch(name):
        raise table.error("is part of an address, so use only letters, digits, `_` and `-`")
    kinds = [kind for kind in _OWN if kind in table.values]
    if len(kinds) != 1:
        raise table.error("needs exactly one of url (an MCP server), command (a local one) and openapi (a REST API)")
    for key in table.values:
        if key not in (*kinds, *_COMMON, *_OWN[kinds[0]]):
            raise table.error(f"does not go with {kinds[0]}. Remove it", key)
    if not table.values[kinds[0]]:
        raise table.error("is empty", kinds[0])
    if table.values.get("only") == []:
        raise table.error("is empty. Name a tool, or remove the key to take them all", "only")
    settings = GatewaySettings(
        name,
        url=table.get("url", str),
        transport=read_transport(table) or TRANSPORTS[0],
        command=read_command(table),
        env=_texts_by_name(table, "env"),
        openapi=(table.get("openapi", str) or "").replace("\\", "/") or None,
        server=table.get("server", str),
        allow_refs=tuple(table.texts("allow_refs")),
        allow_slash=tuple(table.texts("allow_slash")),
        connection=table.get("connection", str),
        headers=_texts_by_name(table, "headers"),
        forward=_forward(table),
        verify=table.get("verify", str),
        only=tuple(table.texts("only")),
        rename=_renames(table),
        describe=_texts_by_name(table, "describe"),
        redact=tuple(table.texts("redact")),
        timeout=_amount(table, "timeout", GatewaySettings.timeout, 0.001, 3600, "seconds"),
        max_result_bytes=int(_amount(table, "max_result_bytes", GatewaySettings.max_result_bytes, 1, 10**7, "bytes")),
    )
    _check_credentials(settings, table)
    return settings


def read_command(table: Table) -> tuple[str, ...]:
    """A program and its arguments, from a list or from one line."""
    words = table.texts("command")
    try:
        return tuple(split_command(words[0]) if isinstance(table.values.get("command"), str) else words)
    except ValueError:
        raise table.error("has a quote that is not closed. Write it as a list", "command") from None


def split_command(line: str) -> list[str]:
    # On Windows a backslash separates folders, and escapes nothing.
    return shlex.split(line.replace("\\", "\\\\") if os.name == "nt" else line)


def read_transport(table: Table) -> str | None:
    transport = table.get("transport", str)
    if transport is not None and transport not in TRANSPORTS:
        raise table.error(f"cannot be {transport}. {suggest(transport, TRANSPORTS)}", "transport")
    return transport


def _texts_by_name(table: Table, key: str) -> dict[str, str]:
    inner = table.table(key)
    for name, value in inner.values.items():
        if isinstance(value, dict):
            raise inner.error("must be text. Put a name that holds a dot in quotes", name)
    return {name: inner.require(name, str) for name in inner.values}


def _renames(table: Table) -> dict[str, str]:
    renames = _texts_by_name(table, "rename")
    for old, new in renames.items():
        if not _TOOL_NAME.fullmatch(new):
            raise table.table("rename").error(f"cannot be {new!r}. Use up to 64 letters, digits, `_` and `-`", old)
        if list(renames.values()).count(new) > 1:
            raise table.error(f"gives two tools the name {new}. Change one", "rename")
    return renames


def _forward(table: Table) -> str | None:
    value = table.values.get("forward", False)
    if isinstance(value, bool):
        return "Authorization" if value else None
    if not isinstance(value, str) or not _HEADER_NAME.fullmatch(value) or value.lower() in ("true", "false"):
        raise table.error('must be true or false, without quotes, or a header\'s name such as "X-API-Key"', "forward")
    if value.lower() == TOKEN_HEADER.lower():
        raise table.error("names the header of the gateway's own token, which is never sent on", "forward")
    return value


def _amount(table: Table, key: str, default: float, least: float, most: int, unit: str) -> float:
    value = table.values.get(key, default)
    if type(value) not in (int, float) or not least <= value <= most:
        raise table.error(f"must be a number of {unit} above 0 and up to {most:,}, without quotes", key)
    return float(value)


def _check_credentials(settings: GatewaySettings, table: Table) -> None:
    if name := next((name for name in settings.headers if not _HEADER_NAME.fullmatch(name)), None):
        raise table.error(f"names {name!r}, which cannot be a header's name", "headers")
    if settings.forward and (settings.connection or settings.forward.lower() in map(str.lower, settings.headers)):
        raise table.error("sends each caller's own credential, and the table also has one for all. Keep one", "forward")
    if settings.verify is not None and not settings.forward:
        raise table.error("checks a caller's own credential, so it needs forward = true", "verify")
    if settings.verify is not None and not re.fullmatch(r"(?:/[\w~@-][\w.~@-]*)+/?", settings.verify):
        raise table.error('must be a plain path on the server, such as "/me"', "verify")
