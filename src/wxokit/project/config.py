"""A project: its root, and what `wxokit.toml` says."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from .documents import Table, is_present, read_toml, shown
from .errors import ProjectError, UsageError
from .gateway_settings import GatewaySettings, read_command, read_gateway

CONFIG_FILE = "wxokit.toml"
_VARIABLE = re.compile(r"\$\{(\w+)\}")


@dataclass(frozen=True)
class ToolSettings:
    """What the ADK keeps in command flags, for one tool file."""

    connections: tuple[str, ...] = ()
    requirements: Path | None = None
    data: tuple[str, ...] = ()


@dataclass(frozen=True)
class SpecSettings:
    """One OpenAPI source. `label` is how messages name it. `served_at` is where a running backend has it."""

    name: str
    source: str
    label: str
    only: tuple[str, ...] = ()
    server: str | None = None
    connection: str | None = None
    allow_refs: tuple[str, ...] = ()
    served_at: str | None = None


@dataclass(frozen=True)
class DeploySettings:
    """`exclude` holds patterns as .gitignore does."""

    owner: str | None = None
    exclude: tuple[str, ...] = ()


def variables_in(text: str) -> list[str]:
    return _VARIABLE.findall(text)


def expand(text: str, where: str, file: str = CONFIG_FILE) -> str:
    """Text with each `${NAME}` read from the environment."""
    for name in variables_in(text):
        if not os.environ.get(name):
            raise ProjectError(f"{file}: {where} reads ${{{name}}}, which is not set. Set that variable.")
    return _VARIABLE.sub(lambda match: os.environ[match[1]], text)


@dataclass(frozen=True)
class Mock:
    """A local stand-in for a service: an ASGI `app`, or a `command`. `url_key` is the entry that gets its URL."""

    name: str
    app: str | None
    command: tuple[str, ...]
    connection: str
    url_key: str


@dataclass(frozen=True)
class Project:
    root: Path
    tools: Mapping[Path, ToolSettings] = field(default_factory=dict)
    mocks: tuple[Mock, ...] = ()
    specs: tuple[SpecSettings, ...] = ()
    gateways: tuple[GatewaySettings, ...] = ()
    deploy: DeploySettings = DeploySettings()

    def settings(self, tool_file: Path) -> ToolSettings:
        return self.tools.get(tool_file, ToolSettings())

    @property
    def state(self) -> Path:
        """The folder for caches and local traces."""
        return self.root / ".wxokit"

    def make_state(self) -> Path:
        """Make that folder, ignored by git whatever the project's own rules say."""
        self.state.mkdir(exist_ok=True)
        if not (self.state / ".gitignore").exists():
            (self.state / ".gitignore").write_text("*\n", encoding="utf-8")
        return self.state


def find_project(start: Path) -> Project:
    """The project that a file or folder is in.

    Its root is the nearest folder with a `wxokit.toml` or a `.git`. Failing both, it is the working directory if that
    holds `start`, or else `start`'s own folder.
    """
    if not start.exists():
        raise UsageError(f"{start} does not exist.")
    start = start.resolve()
    folder = start if start.is_dir() else start.parent
    for root in (folder, *folder.parents):
        if is_present(root / CONFIG_FILE):
            return _read(root)
        if (root / ".git").exists():
            return Project(root)
    here = Path.cwd().resolve()
    return Project(here if folder.is_relative_to(here) else folder)


def _read(root: Path) -> Project:
    config = read_toml(root / CONFIG_FILE)
    config.allow("tools", "openapi", "mocks", "gateway", "lint", "deploy")
    tools = {
        _file(root, name, table): _tool_settings(root, table) for name, table in config.table("tools").tables().items()
    }
    mocks = tuple(_mock(name, table) for name, table in config.table("mocks").tables().items())
    mocked = [mock.connection for mock in mocks]
    if twice := next((app_id for app_id in mocked if mocked.count(app_id) > 1), None):
        raise ProjectError(f"{shown(config.path)}: two mocks stand in for connection {twice}. Keep one.")
    specs = tuple(_spec(name, table) for name, table in config.table("openapi").tables().items())
    gateways = tuple(read_gateway(name, table) for name, table in config.table("gateway").tables().items())
    return Project(root, tools, mocks, specs, gateways, _deploy(config.table("deploy")))


def _deploy(table: Table) -> DeploySettings:
    table.allow("owner", "exclude")
    owner = table.get("owner", str)
    if owner is not None and not re.fullmatch(r"[\w./-]{1,60}", owner):
        raise table.error("becomes a tag, so use up to 60 letters, digits, `_`, `.`, `/` and `-`", "owner")
    return DeploySettings(owner, tuple(each.replace("\\", "/").removeprefix("./") for each in table.texts("exclude")))


def _file(root: Path, name: str, table: Table) -> Path:
    path = root / name.replace("\\", "/")
    if not os.path.isfile(path) or not path.resolve().is_relative_to(root):
        remedy = (
            "Put the file itself in place of the link"
            if os.path.islink(path)
            else "Write its path from the root, in quotes"
        )
        raise table.error(f"names {name}, which is not a file in the project. {remedy}")
    return path.resolve()


def _tool_settings(root: Path, table: Table) -> ToolSettings:
    table.allow("connections", "requirements", "data")
    requirements = table.get("requirements", str)
    return ToolSettings(
        connections=tuple(table.texts("connections")),
        requirements=_file(root, requirements, table) if requirements else None,
        data=tuple(pattern.replace("\\", "/") for pattern in table.texts("data")),
    )


def _spec(name: str, table: Table) -> SpecSettings:
    table.allow("source", "only", "server", "connection", "allow_refs", "served_at")
    if not (table.get("served_at", str) or "/").startswith("/"):
        raise table.error('must be a path on the backend, such as "/api/v1/orchestrate-tools-spec.json"', "served_at")
    if not re.fullmatch(r"[\w-]+", name):
        raise table.error("names a file, so use only letters, digits, `_` and `-`")
    if table.values.get("only") == []:
        raise table.error("is empty. Name an operation, or remove the key to take them all", "only")
    return SpecSettings(
        name,
        table.require("source", str).replace("\\", "/"),
        table.name,
        only=tuple(table.texts("only")),
        server=table.get("server", str),
        connection=table.get("connection", str),
        allow_refs=tuple(table.texts("allow_refs")),
        served_at=table.get("served_at", str),
    )


def _mock(name: str, table: Table) -> Mock:
    table.allow("app", "command", "connection", "url_key")
    app, command = table.get("app", str), read_command(table)
    if bool(app) == bool(command):
        raise table.error('needs one of app = "module:attribute" and command = ["program", "--port", "{port}"]')
    if app and not re.fullmatch(r"[\w.]+:[\w.]+", app):
        raise table.error('must be "module:attribute", such as "mocks.ad:app"', "app")
    return Mock(name, app, command, table.require("connection", str), table.get("url_key", str) or "BASE_URL")
