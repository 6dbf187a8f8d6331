"""A project's connections: the kinds that its YAML declares, and the credentials for local runs."""

import os
import re
from dataclasses import dataclass

from wxokit.runtime.connections import KEY_VALUE, SCHEME_PREFIX, Connection, Environment, fold, sanitize

from .config import Project
from .documents import Table, is_present, read_text, read_toml
from .files import glance, walk
from .syntax import UNSEEN
from .yaml_files import read_yaml

SECRETS_FILE = "wxokit.secrets.toml"

_SCHEMES = {
    "basic": "basic_auth",
    "bearer": "bearer_token",
    "api_key": "api_key_auth",
    "key_value": KEY_VALUE,
    "kv": KEY_VALUE,
}


@dataclass(frozen=True)
class Declared:
    """A connection's draft configuration. `key_name` is the header in which its API key goes."""

    scheme: str
    server_url: str | None
    key_name: str | None = None


def scheme_of(kind: str) -> str:
    """The security scheme for a connection's `kind`, or for a type in `expected_credentials`."""
    return "oauth2" if kind.startswith("oauth") else _SCHEMES.get(kind, kind)


def declared_connection(project: Project, app_id: str) -> Declared | None:
    naming = re.compile(rb"""app_id\W+%s(?![\w-])""" % re.escape(app_id.encode()))
    for path in walk(project.root, ".yaml", ".yml", ".json"):
        data = glance(path, 100_000)
        if b"environments" not in data or not naming.search(data):
            continue
        document = read_yaml(path)
        if isinstance(document, dict) and document.get("app_id") == app_id and "environments" in document:
            environments = Table(document, path).table("environments")
            chosen = environments.table("draft" if "draft" in environments.values else "live")
            kind = chosen.get("security_scheme", str) or chosen.require("kind", str)
            return Declared(scheme_of(kind), chosen.get("server_url", str), chosen.get("name", str))
    return None


def local_credentials(project: Project) -> dict[str, dict[str, str]]:
    return file_credentials(project, "local")


def file_credentials(project: Project, environment: str) -> dict[str, dict[str, str]]:
    """One environment's tables of the secrets file, such as `[APP_ID.local]`. The file need not exist."""
    path = project.root / SECRETS_FILE
    if not is_present(path):
        return {}
    found = {}
    for app_id, table in read_toml(path).tables().items():
        for key, value in table.values.items():
            if not isinstance(value, dict):
                raise table.error(f"must be inside a table such as [{app_id}.local]", key)
        table.allow("local", "draft", "live")
        entries = table.table(environment)
        if entries.values:
            found[app_id] = {key: _entry(entries, key) for key in entries.values}
    return found


def local_connection(project: Project, app_id: str) -> Connection | None:
    """A connection as its YAML declares it, with the secrets file's entries and over them the platform's variables."""
    file = local_credentials(project)
    # Naming every connection that may be there keeps `a` from taking the entries of `a_2`.
    named = {SCHEME_PREFIX + sanitize(each): "" for each in (app_id, *file)}
    given = Environment(named | dict(os.environ)).require(app_id)
    entries = {fold(key): value for key, value in file.get(app_id, {}).items()} | given.entries
    if not entries:
        return None
    declared = declared_connection(project, app_id)
    connection = Connection(app_id, given.scheme or (declared.scheme if declared else KEY_VALUE))
    connection.entries = entries
    return with_key_name(connection, declared)


def with_key_name(connection: Connection, declared: Declared | None) -> Connection:
    if declared and declared.key_name:
        connection.entries.setdefault(fold("name"), declared.key_name)
    return connection


def _entry(table: Table, key: str) -> str:
    value = table.values[key]
    if not key or re.search(r"[=\0]", key) or "\0" in str(value):
        raise table.error("cannot be an environment variable: it holds `=` or a null character", key)
    if isinstance(value, bool):
        return str(value).lower()
    # TOML reads +56912345678, 0x1F and 1_000 as numbers, which would be sent in another spelling.
    if isinstance(value, int) and re.search(rf"""{re.escape(key)}["']?\s*=\s*{value}\b""", read_text(table.path)):
        return str(value)
    if not isinstance(value, str):
        raise table.error("must be text. Put it in quotes", key)
    if value != value.strip(UNSEEN):
        raise table.error("starts or ends with a no-break space or an invisible character. Delete that", key)
    if re.fullmatch(r"\$\{\w+\}", value):
        raise table.error("names a variable, and this file reads none. Write the value, or remove the entry", key)
    return value
