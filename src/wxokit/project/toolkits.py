"""MCP toolkit files, read by the rules of IBM's parser (ADK 2.19.1)."""

import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from zipfile import is_zipfile

from .adk_files import identify, read_adk_file
from .config import Project
from .documents import Table, real_path, shown
from .errors import ProjectError
from .gateway_settings import GatewaySettings, read_transport

_LAUNCHERS = {"node": ("npx", "-y"), "python": ("python", "-m")}
_URL = re.compile(r"(?i)https?://(?:[\w.-]+|\[[0-9a-f:.]+\])(?::[0-9]{1,5})?(?:[/?][^\s#]*)?")


@dataclass(frozen=True)
class ToolkitFile:
    """A file that is meant as an MCP toolkit, and may be broken."""

    path: Path


@dataclass(frozen=True)
class Toolkit:
    """A remote one has `url` and `transport`, and a local one `command`. With no `tools`, all the server's count."""

    path: Path
    document: dict[str, Any]
    name: str
    url: str | None
    transport: str | None
    command: tuple[str, ...]
    package_root: Path | None
    tools: tuple[str, ...]
    connections: tuple[str, ...]

    def takes(self, tool: str) -> bool:
        return not self.tools or tool in self.tools

    def gateway(self, project: Project) -> GatewaySettings | None:
        """The upstream of the project's own gateway that this toolkit's address ends in."""
        served = re.search(r"[^/]/([\w-]+)/(?:mcp|sse)/?$", self.url or "")
        # A server's own address may end so too. The gateway then has that address for its upstream.
        return next(
            (each for each in project.gateways if served and each.name == served[1] and each.url != self.url), None
        )


def is_toolkit(path: Path) -> bool:
    file = None if path.name.endswith(".tools.json") else identify(path, "mcp")
    # The ADK has toolkits of Python tools too.
    return file is not None and file.kind == "toolkit" and "mcp" in str(file.document.get("kind")).lower()


def read_toolkit(path: Path) -> Toolkit:
    return toolkit_of(read_adk_file(path))


def toolkit_of(table: Table) -> Toolkit:
    if not table.values.get("spec_version"):
        raise table.error("is missing", "spec_version")
    for key in ("name", "description"):
        table.require(key, str)
    if table.values.get("kind") != "mcp":
        raise table.error("must be mcp, in lower case", "kind")
    url, transport = table.get("url", str), read_transport(table)
    if bool(url) != bool(transport):
        raise table.error("needs both url and transport (streamable_http or sse), or neither")
    local = [key for key in ("command", "package", "package_root", "language") if table.values.get(key)]
    if url and local:
        raise table.error("is for a local server, and url for a remote one. Keep one", local[0])
    given = table.values.get("tools")
    tools = [name.strip() for name in given.split(",")] if isinstance(given, str) else _listed(table, "tools")
    return Toolkit(
        table.path,
        table.values,
        table.values["name"],
        url,
        transport,
        () if url else _command(table),
        _package_root(table),
        () if "*" in tools else tuple(filter(None, tools)),
        # An entry may be `alias=app_id`.
        tuple(entry.rpartition("=")[2] for entry in _listed(table, "connections")),
    )


def _listed(table: Table, key: str) -> list[str]:
    return table.texts(key) if table.get(key, list) else []


def _command(table: Table) -> tuple[str, ...]:
    if isinstance(table.values.get("command"), list):
        raise table.error("""must be text for IBM's CLI. Put the list in quotes: '["node", "server.js"]'""", "command")
    line, package = (table.get("command", str) or "").strip(), table.get("package", str)
    if package and table.values.get("package_root"):
        raise table.error("does not go with package_root. Keep one", "package")
    if not line:
        if not package or (launcher := _LAUNCHERS.get(table.get("language", str) or "")) is None:
            raise table.error("needs url and transport, or command, or package with language (node or python)")
        return (*launcher, *package.split())
    try:
        words = json.loads(line) if line.startswith("[") else line.split()
    except (ValueError, RecursionError):
        words = None
    if not words or not all(isinstance(word, str) for word in words) or not words[0]:
        raise table.error("starts with [, so it must be a JSON list of texts", "command")
    return (*words, *(() if words[1:] else _listed(table, "args")))


def _package_root(table: Table) -> Path | None:
    if not (given := table.get("package_root", str)):
        return None
    root = real_path(table.path.parent, given)
    if not os.path.isdir(root) and not (root.suffix == ".zip" and is_zipfile(root)):
        problem = f"names {shown(root)}, which is no folder or zip file. Write its path from this file's folder"
        raise table.error(problem, "package_root")
    return root


def checked_url(url: str, where: str) -> str:
    with suppress(ValueError):
        if _URL.fullmatch(url) and urlsplit(url).port != 0:
            return url
    # The value is not repeated, since it may hold a password.
    raise ProjectError(f"{where} must be an http or https address, with no space, `#` or credentials in it.")
