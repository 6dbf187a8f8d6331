"""Calls MCP tools: each toolkit's server is reached once, and stays so for as long as the sandbox does.

Where a toolkit's server is the project's gateway, the gateway's own relay runs here, so nothing need be started.
"""

import re
import tempfile
from collections.abc import Awaitable, Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any
from urllib.parse import urlsplit
from zipfile import ZipFile

import anyio
from anyio.abc import TaskGroup, TaskStatus
from anyio.from_thread import start_blocking_portal
from mcp import MCPError

from wxokit.adk.client import TIME_LIMIT, Failure
from wxokit.build.toolkits import BuiltToolkit, address
from wxokit.gateway.assembly import assemble
from wxokit.gateway.relay import Caller, Relay
from wxokit.project.config import CONFIG_FILE, Mock, Project
from wxokit.project.connections import declared_connection, with_key_name
from wxokit.project.documents import shown
from wxokit.project.errors import ProjectError
from wxokit.project.gateway_settings import GatewaySettings
from wxokit.project.scenario_parts import Stub
from wxokit.project.specs import is_url
from wxokit.project.toolkit_snapshots import drift, snapshot_path
from wxokit.project.toolkits import Toolkit
from wxokit.runtime.connections import Connection, Environment
from wxokit.runtime.destinations import Event
from wxokit.runtime.errors import ToolError
from wxokit.runtime.redaction import Redactor
from wxokit.upstream.failures import UpstreamError
from wxokit.upstream.results import text_of, value_of
from wxokit.upstream.transports import MAX_MESSAGE_BYTES

from .environment import ToolEnvironment
from .faulty_upstream import FaultyUpstream
from .mocks import Mocks

Json = dict[str, Any]

_VARIABLE = re.compile(r"\$\{\w+\}")


@dataclass
class _Server:
    """`log` holds a local server's stderr."""

    relay: Relay
    upstream: FaultyUpstream
    log: IO[str]
    mock: Mock | None
    is_compared: bool = False

    def last_words(self) -> str:
        self.log.seek(0)
        lines = self.log.read()[-2_000:].strip().splitlines()[-8:]
        return "".join(f"\n  {Redactor(secrets=self.relay.secrets).scrub(line)}" for line in lines)


async def _hold_sessions(*, task_status: TaskStatus[TaskGroup]) -> None:
    async with anyio.create_task_group() as tasks:
        task_status.started(tasks)
        await anyio.sleep_forever()


class Toolkits:
    def __init__(
        self,
        project: Project,
        environment: ToolEnvironment,
        mocks: Mocks,
        stack: ExitStack,
        *,
        hermetic: bool,
        progress: Callable[[str], None],
    ) -> None:
        self._project = project
        self._environment = environment
        self._mocks = mocks
        self._stack = stack
        self._hermetic = hermetic
        self._progress = progress
        self._servers: dict[Path, _Server] = {}
        self._portal = stack.enter_context(start_blocking_portal())
        holding, self._tasks = self._portal.start_task(_hold_sessions)
        stack.callback(holding.cancel)

    def listing(self, built: BuiltToolkit) -> list[Json]:
        """The tools that the toolkit's server lists now."""
        server = self._server(built)
        try:
            tools = self._run(server.relay.tools)
            for warning in self._run(server.relay.warnings):
                self._progress(f"warning: {CONFIG_FILE}: {warning}")
        except (ToolError, MCPError) as error:
            raise ProjectError(f"{built.label}: {error}{server.last_words()}") from None
        return tools

    def warm(self, built: BuiltToolkit) -> None:
        """Begin to start a local server. Whatever goes wrong will do so again, for the call that needs it."""
        if (built.gateway or built.toolkit).command and built.toolkit.path not in self._servers:
            with suppress(ProjectError):
                self._portal.start_task_soon(self._server(built).relay.tools)

    def call(
        self, built: BuiltToolkit, name: str, arguments: Json, events: list[Event], fault: Callable[[], Stub | None]
    ) -> Json | Failure:
        server = self._server(built)
        if not server.is_compared:
            self._compare(built, server)
        tool = name.removeprefix(f"{built.toolkit.name}:")
        server.upstream.fault = fault
        try:
            result = self._run(lambda: server.relay.call(tool, arguments, Caller(write=events.append)))
        except MCPError as error:
            return Failure("MCPError", str(error))
        if result.is_error:
            if events[-1]["error"]["type"] == UpstreamError.__name__ and (said := server.last_words()):
                self._progress(f"{built.toolkit.name} wrote:{said}")
            return Failure(events[-1]["error"]["type"], text_of(result))
        return {"response": {"content": value_of(result)}}

    def _run[T](self, work: Callable[[], Awaitable[T]]) -> T:
        running = self._portal.start_task_soon(work)
        try:
            return running.result()
        finally:
            running.cancel()  # after Ctrl-C

    def _compare(self, built: BuiltToolkit, server: _Server) -> None:
        """Drift fails a scenario. A mock's is only told, and a mock need not have every tool."""
        listed = [tool for tool in self.listing(built) if built.toolkit.takes(tool["name"])]
        names = {tool["name"] for tool in listed}
        saved = [tool for tool in built.saved or () if built.toolkit.takes(tool["name"])]
        if built.saved is not None and (
            changes := drift([tool for tool in saved if not server.mock or tool["name"] in names], listed)
        ):
            subject = f"mock {server.mock.name} differs" if server.mock else "the server has drifted"
            advice = "" if server.mock else f" To accept that, run `wxokit add mcp {built.toolkit.name} --update`."
            message = "\n  ".join([f"{shown(snapshot_path(built.toolkit.path))}: {subject} from it.{advice}", *changes])
            if self._hermetic and not server.mock:
                raise ProjectError(message)
            self._progress(f"warning: {message}")
        server.is_compared = True

    def _server(self, built: BuiltToolkit) -> _Server:
        if built.toolkit.path not in self._servers:
            self._servers[built.toolkit.path] = self._start(built)
        return self._servers[built.toolkit.path]

    def _start(self, built: BuiltToolkit) -> _Server:
        app_ids, toolkit = self._app_ids(built), built.toolkit
        settings = built.gateway or _direct(toolkit)
        # A local server's mock is of the service that it calls, which it finds in its variables.
        mock = None if settings.command else next(filter(None, map(self._mocks.for_connection, app_ids)), None)
        origin = self._mocks.url(mock) if mock else None
        if mock and origin:
            settings = _at_mock(settings, mock, origin, self._mocks.credential)
        elif toolkit.url and not built.gateway and not self._hermetic:
            settings = replace(settings, url=address(toolkit))
        if self._hermetic:
            if not (mock or settings.command) or is_url(settings.openapi or ""):
                raise ProjectError(
                    f"{built.label}: a scenario reaches only local servers and mocks. In {CONFIG_FILE}, give its "
                    "connection a mock, and keep any spec in a file."
                )
            settings = replace(settings, env={name: value for name, value in settings.env.items() if "${" not in value})
        project = replace(self._project, root=self._folder(toolkit.package_root or self._project.root))
        connection = self._connection(built, app_ids, is_local=bool(settings.command))
        log = self._stack.enter_context(tempfile.TemporaryFile("a+", encoding="utf-8", errors="replace"))  # noqa: SIM115
        relay = assemble(project, settings, connection, self._tasks, origin=origin, log=log, mends=bool(built.gateway))
        relay.upstream = upstream = FaultyUpstream(relay.upstream, settings)
        return _Server(relay, upstream, log, mock)

    def _app_ids(self, built: BuiltToolkit) -> list[str]:
        """The connections that reach the server. Behind the gateway, the toolkit's own holds the gateway's token."""
        if built.gateway and built.gateway.connection:
            return [built.gateway.connection]
        if built.gateway and not built.gateway.forward:
            return [app_id for app_id in built.connections if self._mocks.for_connection(app_id)]
        return built.connections

    def _folder(self, package: Path) -> Path:
        if package.is_dir():
            return package
        folder = self._stack.enter_context(tempfile.TemporaryDirectory(prefix="wxokit-", ignore_cleanup_errors=True))
        with ZipFile(package) as archive:
            archive.extractall(folder)
        return Path(folder)

    def _connection(self, built: BuiltToolkit, app_ids: list[str], *, is_local: bool) -> Connection | None:
        """A local server gets the entries of all its connections as variables. A remote one gets one credential."""
        variables: Mapping[str, str] = self._environment.variables(replace(built, connections=app_ids))
        found = [(app_id, each) for app_id in app_ids if (each := Environment(variables).find(app_id))]
        if not found:
            return None
        app_id, first = found[0]
        if is_local:
            first.entries = {
                key: value for _, each in found for key, value in each.entries.items() if key.lower() != "url"
            }
            return first
        return with_key_name(first, declared_connection(self._project, app_id))


def _direct(toolkit: Toolkit) -> GatewaySettings:
    """A server that the platform calls itself, with the platform's time limit."""
    return GatewaySettings(
        toolkit.name,
        url=toolkit.url,
        transport=toolkit.transport or "",
        command=toolkit.command,
        timeout=TIME_LIMIT,
        max_result_bytes=MAX_MESSAGE_BYTES,
    )


def _at_mock(settings: GatewaySettings, mock: Mock, origin: str, credential: str) -> GatewaySettings:
    """A mock serves under the real address's path. No variable is read for it, so it gets no real credential."""

    def moved(url: str | None, usual_path: str) -> str | None:
        if url and _VARIABLE.fullmatch(url):
            return origin + usual_path
        return url and origin + urlsplit(_VARIABLE.sub("x", re.sub(f"^{_VARIABLE.pattern}", origin, url))).path

    return replace(
        settings,
        url=moved(settings.url, "/sse" if settings.transport == "sse" else "/mcp"),
        server=origin if mock.app and mock.app == settings.openapi else moved(settings.server, ""),
        headers={name: _VARIABLE.sub(credential, value) for name, value in settings.headers.items()},
    )
