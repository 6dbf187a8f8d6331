"""Calls an OpenAPI tool: chooses where the request goes, and with which credentials."""

from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import urlsplit

from pydantic_core import to_jsonable_python

from wxokit.adk.client import TIME_LIMIT, Failure
from wxokit.build.proof import Tool
from wxokit.build.specs import UNSET_SERVER, BuiltSpec
from wxokit.openapi.servers import without_doubling
from wxokit.project.config import CONFIG_FILE
from wxokit.runtime.answers import ServiceError, no_answer
from wxokit.runtime.coercion import Refusal
from wxokit.runtime.connections import Connection, Environment
from wxokit.runtime.destinations import Destination
from wxokit.runtime.errors import ToolError
from wxokit.runtime.events import Call, Source
from wxokit.runtime.secrets import secrets_in
from wxokit.upstream.openapi import platform_arguments, platform_request, send

from .mocks import Mocks


def request(
    built: BuiltSpec,
    tool: Tool,
    given: Mapping[str, Any],
    variables: Mapping[str, str],
    mocks: Mocks,
    *,
    hermetic: bool,
    write: Destination,
    timed_out: Callable[[], bool],
) -> dict[str, Any] | Failure:
    """`write` gets the call's events as its sender sees them. `timed_out` tells of an injected timeout."""
    environment, app_id = Environment(variables), built.settings.connection
    call = Call(Source(tool.name, kind="openapi"), write)
    call.redactor.secrets |= secrets_in(environment)
    call.start(given)
    try:
        arguments = platform_arguments(tool.spec, given)
        needs_credentials = tool.spec["binding"]["openapi"].get("security")
        connection = (environment.require if needs_credentials else environment.find)(app_id) if app_id else None
        server = _server(built, connection, mocks, hermetic)
        content = send(platform_request(tool.spec, arguments), server, connection, TIME_LIMIT)
    except ToolError as raised:
        is_read = tool.spec["binding"]["openapi"]["http_method"] == "GET"
        error = no_answer(app_id or "", TimeoutError(), TIME_LIMIT, repeatable=is_read) if timed_out() else raised
        is_refused = isinstance(error, Refusal) or (isinstance(error, ServiceError) and error.status == 422)
        call.refusal = error if is_refused else None
        call.fail(error)
        return Failure(type(error).__name__, call.redactor.scrub(str(error), by_name=False))
    call.complete(content)
    return {"response": {"content": to_jsonable_python(content, bytes_mode="base64")}}


def _server(built: BuiltSpec, connection: Connection | None, mocks: Mocks, hermetic: bool) -> str:
    settings, spec = built.settings, built.conversion.spec
    stated: str = spec["servers"][0]["url"]
    if mock := mocks.for_connection(settings.connection or ""):
        # A mock of another's API serves it under the same base path. The app itself has its paths as they are.
        return mocks.url(mock) + ("" if mock.app == settings.source else urlsplit(stated).path)
    if hermetic:
        raise ToolError(
            f"A scenario reaches only mocks. In {CONFIG_FILE}, give {built.label} a connection that has one."
        )
    if connection and (url := connection.get("url")):
        return without_doubling(url.rstrip("/"), list(spec["paths"]), trusted=False)
    if stated.startswith(UNSET_SERVER):
        raise ToolError(f"{built.label}.server is {settings.server}, and that variable is not set.")
    return stated
