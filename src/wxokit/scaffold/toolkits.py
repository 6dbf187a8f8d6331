"""A new MCP toolkit, from what its server lists, and the upkeep of its snapshot."""

import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from wxokit.adk.client import Worker
from wxokit.build.toolkits import BuiltToolkit
from wxokit.project.config import CONFIG_FILE, Project
from wxokit.project.connections import SECRETS_FILE, local_connection
from wxokit.project.documents import Table, shown
from wxokit.project.errors import ProjectError, UsageError, suggest
from wxokit.project.gateway_settings import split_command
from wxokit.project.saving import save_file
from wxokit.project.targets import find_toolkits
from wxokit.project.toolkit_snapshots import drift, read_snapshot, snapshot_path, snapshot_text
from wxokit.project.toolkits import Toolkit, checked_url, read_toolkit, toolkit_of
from wxokit.runtime.secrets import is_secret_name
from wxokit.sandbox import Sandbox

from .additions import Addition, as_yaml, checked_name
from .starters import next_steps

Progress = Callable[[str], None]

_FOLDER = "wxo/tools/mcp"
_KINDS_BY_ENTRY = {"token": "bearer", "api_key": "api_key", "username": "basic"}


@dataclass(frozen=True)
class Server:
    """As the command's options give it. `gateway` is the address at which WxO reaches the project's gateway."""

    url: str | None = None
    transport: str | None = None
    command: str | None = None
    package_root: Path | None = None
    gateway: str | None = None
    auth: str | None = None
    description: str | None = None
    only: Sequence[str] = ()


def existing_toolkit(project: Project, name: str) -> Toolkit | None:
    for file in find_toolkits(project):
        try:
            if (toolkit := read_toolkit(file.path)).name == name:
                return toolkit
        except ProjectError:
            if file.path.stem == name:
                raise
    return None


def new_toolkit(project: Project, name: str, server: Server, progress: Progress) -> Addition:
    path = f"{_FOLDER}/{checked_name(name, hyphens=True)}.yaml"
    snapshot = snapshot_path(Path(path)).as_posix()
    addition = Addition(project, {path: "", snapshot: ""})
    document: dict[str, Any] = {"spec_version": "v1", "kind": "mcp", "name": name}
    document["description"] = server.description or f"The tools of the {name} MCP server."
    document |= _location(project, name, server)
    document["tools"] = list(server.only) or ["*"]
    if server.auth != "none":
        document["connections"] = [name]
        _connect(addition, name, server)
    addition.check()
    toolkit = toolkit_of(Table(document, project.root / path))
    try:
        listed = _ask(project, toolkit, progress)
    except ProjectError as error:
        message = str(error).removeprefix(f"{shown(toolkit.path)}: ")
        upstream = toolkit.gateway(project)
        if "credential is missing" in message and (not upstream or upstream.forward):
            message += f"\nIts credentials go in [{name}.local] of {SECRETS_FILE}."
        elif "could not be reached" in message and server.url:
            message += f"\nCheck that a server is running at {urlsplit(server.url).netloc or server.url}."
        raise ProjectError(message) from None
    names = sorted(tool["name"] for tool in listed)
    if unknown := [each for each in server.only if each not in names]:
        raise UsageError(f"{name} has no tool {unknown[0]}. {suggest(unknown[0], names)}")
    if not names:
        raise ProjectError(f"{name} lists no tools, so nothing was written. Check its credentials.")
    # By name, so that a tool which the server gains reaches no agent unseen.
    document["tools"] = list(server.only) or names
    addition.files |= {path: as_yaml(document), snapshot: snapshot_text(name, listed)}
    built = BuiltToolkit(toolkit, None, listed, [])
    addition.advice += [
        *(f"warning: {each}" for each in built.warnings),
        next_steps([f"{name}:{each}" for each in document["tools"]]),
    ]
    return addition


def refresh(project: Project, toolkit: Toolkit, progress: Progress, *, update: bool) -> tuple[list[str], Path | None]:
    """How the server has drifted, and the snapshot if it was written: where there was none, or with `update`."""
    path = snapshot_path(toolkit.path)
    try:
        saved = read_snapshot(toolkit.path)
    except ProjectError:
        if not update:
            raise
        saved = None
    listed = _ask(project, toolkit, progress)
    changes = [] if saved is None else drift(saved, listed)
    if saved is not None and not (update and changes):
        return changes, None
    save_file(path, snapshot_text(toolkit.name, listed).encode())
    return changes, path


def _ask(project: Project, toolkit: Toolkit, progress: Progress) -> list[dict[str, Any]]:
    with Worker() as worker, Sandbox(project, worker, use_mocks=False, progress=progress) as sandbox:
        return sandbox.toolkits.listing(
            BuiltToolkit(toolkit, toolkit.gateway(project), None, list(toolkit.connections))
        )


def _location(project: Project, name: str, server: Server) -> dict[str, Any]:
    if server.gateway:
        if name not in (served := [each.name for each in project.gateways]):
            raise UsageError(f"{CONFIG_FILE} has no [gateway.{name}]. Add that table first. {suggest(name, served)}")
        door = "sse" if server.transport == "sse" else "mcp"
        origin = server.gateway.rstrip("/").removesuffix(f"/{name}/{door}")
        server = replace(server, url=f"{origin}/{name}/{door}")
    if server.url:
        address, _, query = (
            server.url if "${" in server.url else checked_url(server.url, "The server's URL")
        ).partition("?")
        for key, value in parse_qsl(query):
            if is_secret_name(key) and "${" not in value:
                raise UsageError(f"The URL's {key} would be saved in the project. Write ${{NAME}} there, and set that.")
        usual = "sse" if address.rstrip("/").endswith("/sse") else "streamable_http"
        return {"url": server.url, "transport": server.transport or usual}
    words = _words(server.command or "")
    # IBM's CLI splits a plain command at every space, whatever the quotes.
    location = {"command": json.dumps(words) if any(word.split() != [word] for word in words) else " ".join(words)}
    if root := server.package_root:
        if not root.resolve().is_relative_to(project.root):
            raise UsageError(f"{root} is outside the project. Move the server into it.")
        location["package_root"] = Path(os.path.relpath(root.resolve(), project.root / _FOLDER)).as_posix()
    elif file := next((word for word in words[1:] if not os.path.isabs(word) and os.path.isfile(word)), None):
        raise UsageError(
            f"WxO must be sent {file}. Give its folder as --package-root, and write the command as run from there."
        )
    return location


def _words(command: str) -> list[str]:
    try:
        words = json.loads(command) if command.lstrip().startswith("[") else split_command(command)
    except (ValueError, RecursionError):
        words = None
    if not words or not all(isinstance(word, str) for word in words):
        raise UsageError(
            "The command must be a program and its arguments, with each quote closed, or a JSON list of them."
        )
    return list(words)


def _connect(addition: Addition, name: str, server: Server) -> None:
    if server.command:
        addition.connect(name, "key_value", "Each entry becomes one of the server's environment variables.")
        addition.advice.append(f"`deploy` will ask for its variables. If it needs none, remove connection {name}.")
        return
    upstream = next((each for each in addition.project.gateways if server.gateway and each.name == name), None)
    if upstream and not upstream.forward:
        addition.connect(name, server.auth or "bearer", "Its credential is the gateway's WXOKIT_GATEWAY_TOKEN.")
        return
    local = local_connection(addition.project, name)
    entries = {key.lower() for key in local.entries} if local else set()
    kind = server.auth or next((kind for key, kind in _KINDS_BY_ENTRY.items() if key in entries), "bearer")
    addition.connect(name, kind, "The server's credential. With `type: member`, each user has their own.")
    if not local and not server.auth:
        addition.advice.append(f"The server answered with no credential. If it needs none, remove connection {name}.")
