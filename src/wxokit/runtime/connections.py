"""The connections that the platform hands to a tool, read from the environment.

The ADK's own readers exit the process when a connection is missing, and match by prefix, so that `a` also sees the
entries of `a_2` (2.19.1). This reads the same variables without either fault.
"""

import os
import re
from collections.abc import Mapping

from .errors import ToolError, closest

SCHEME_PREFIX = "WXO_SECURITY_SCHEMA_"
ENTRY_PREFIX = "WXO_CONNECTION_"
KEY_VALUE = "key_value_creds"
REQUIRED_ENTRIES = {
    "basic_auth": ("username", "password"),
    "bearer_token": ("token",),
    "api_key_auth": ("api_key",),
    "oauth2": ("access_token",),
    KEY_VALUE: (),
}


def sanitize(app_id: str) -> str:
    """An app id as it appears in variable names."""
    return re.sub(r"[^a-zA-Z0-9]+", "_", app_id)


def fold(name: str) -> str:
    """A name as `os.environ` holds it: Windows keeps them in upper case."""
    return name.upper() if os.name == "nt" else name


class Connection:
    """One connection: its security scheme, and its credentials and other entries."""

    def __init__(self, app_id: str, scheme: str) -> None:
        self.app_id = app_id
        self.scheme = scheme
        self.entries: dict[str, str] = {}

    def get(self, key: str) -> str | None:
        return self.entries.get(fold(key))


class Environment:
    """A process's variables at one moment, with the connections among them."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self.variables = dict(variables)
        self.connections = {
            app_id: Connection(app_id, scheme)
            for name, scheme in self.variables.items()
            if name.startswith(SCHEME_PREFIX) and (app_id := name.removeprefix(SCHEME_PREFIX))
        }
        owners = [
            (f"{ENTRY_PREFIX}{custom}{app_id}_", connection)
            for app_id, connection in self.connections.items()
            for custom in ("", "CUSTOM_")
        ]
        owners.sort(key=lambda owner: -len(owner[0]))
        for name, value in self.variables.items():
            for prefix, connection in owners:
                if name.startswith(prefix):
                    connection.entries[name.removeprefix(prefix)] = value
                    break

    def find(self, app_id: str) -> Connection | None:
        return self.connections.get(fold(sanitize(app_id)))

    def require(self, app_id: str) -> Connection:
        connection = self.find(app_id)
        if connection is None:
            hint = f"Did you mean {meant!r}? " if (meant := closest(app_id, self.connections)) else ""
            raise ToolError(f"Connection {app_id!r} has no credentials. {hint}{how_to_connect(app_id)}")
        for key in REQUIRED_ENTRIES.get(connection.scheme, ()):
            if not connection.get(key):
                raise ToolError(f"Connection {app_id!r} has no {key}. {how_to_connect(app_id)}")
        return connection


def how_to_connect(app_id: str) -> str:
    return (
        f"On the platform, import the tool with `--app-id {app_id}` and set that connection's credentials. "
        f"For `wxokit call`, list it in the tool's `connections` and fill [{app_id}.local] in wxokit.secrets.toml."
    )


_seen: tuple[object, Environment] = (None, Environment({}))


def environment() -> Environment:
    """The environment as it is now."""
    global _seen
    # Comparing the raw table takes half a microsecond. Decoding it costs more than all the rest of a call.
    raw = getattr(os.environ, "_data", os.environ)
    seen = _seen
    if raw != seen[0]:
        seen = _seen = (raw.copy(), Environment(os.environ.copy()))
    return seen[1]


def lookup(key: str, connections: list[Connection]) -> str | None:
    """The value that these connections give a key. They must agree."""
    holders = [connection for connection in connections if connection.get(key) is not None]
    if len({connection.get(key) for connection in holders}) > 1:
        names = " and ".join(sorted(repr(connection.app_id) for connection in holders))
        raise ToolError(f"Connections {names} give {key} different values. Rename that entry in one of them.")
    return holders[0].get(key) if holders else None


def export_key_values() -> None:
    """Copy the entries of the bound `key_value` connections into `os.environ`. A built file does this first."""
    bound = [connection for connection in environment().connections.values() if connection.scheme == KEY_VALUE]
    # `url` is each connection's server address, which the platform adds, and not a setting.
    keys = sorted({key for connection in bound for key in connection.entries} - {fold("url"), ""})
    os.environ.update({key: lookup(key, bound) or "" for key in keys})
