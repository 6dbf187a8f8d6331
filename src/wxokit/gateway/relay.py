"""One upstream as callers see it: its tools, and each call's way there and back with its events."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import anyio
from mcp import MCPError, types
from mcp.shared.dispatcher import ProgressFnT
from pydantic import BaseModel

from wxokit.openapi.document import Json
from wxokit.project.errors import suggest
from wxokit.project.gateway_settings import GatewaySettings
from wxokit.runtime.destinations import Destination
from wxokit.runtime.errors import ToolError
from wxokit.runtime.events import Call, Source
from wxokit.runtime.incoming import trace_parent
from wxokit.runtime.secrets import REDACTED
from wxokit.upstream.failures import MAY_HAVE_RUN
from wxokit.upstream.mcp import Listing
from wxokit.upstream.results import error_result, text_of, value_of

from .catalog import Catalog, Offer, catalog, idle_settings
from .upstreams import Upstream

logger = logging.getLogger(__name__)


class Cancelled(Exception):
    """How the trace names a call that its caller gave up."""


class ResultTooLarge(ToolError):
    pass


@dataclass(frozen=True)
class Caller:
    """`credential` is the caller's own, where it is forwarded. `write` takes the place of the usual destination."""

    credential: str | None = None
    traceparent: object = None
    progress: ProgressFnT | None = None
    write: Destination | None = None


class Relay:
    """`secrets` are the gateway's own credentials, as a redactor looks for them.

    Without `mends` it only observes, and tools and arguments pass as they do from the platform to a server.
    """

    def __init__(
        self, settings: GatewaySettings, upstream: Upstream, secrets: frozenset[str], *, mends: bool = True
    ) -> None:
        self.settings = settings
        self.upstream = upstream
        self.secrets = secrets
        self.calls_in_progress = 0
        self._mends = mends
        self._catalogs = WeakKeyDictionary[Listing, Catalog]()

    async def accepts(self, credential: str) -> bool:
        with self._screening_errors():
            return await self.upstream.accepts(credential)

    async def tools(self, credential: str | None = None, *, fresh: bool = True) -> list[Json]:
        return [offer.told for offer in (await self._catalog(credential, fresh=fresh)).values()]

    async def warnings(self) -> list[str]:
        return list(idle_settings((await self.upstream.tools(None)).tools, self.settings))

    async def call(self, name: str, sent: Json, caller: Caller) -> types.CallToolResult:
        """A failure is a result too. Only a protocol error is raised: the upstream's own, or an unknown tool."""
        call = self._new_call(name, caller)
        self.calls_in_progress += 1
        try:
            offer = await self._offer(name, sent, caller.credential, call)
            arguments = offer.admit(sent, call)
            with self._screening_errors():
                result = await self.upstream.call(
                    caller.credential, offer.upstream_name, arguments, call, caller.progress
                )
            self._check_size(result, "failed" if result.is_error else "was carried out")
        except ToolError as error:
            call.fail(error)
            return error_result(call.redactor.scrub(str(error), by_name=False))
        except MCPError as error:
            call.fail(error)
            raise
        except anyio.get_cancelled_exc_class():
            call.fail(Cancelled("The caller gave up before the answer came."))
            raise
        except Exception as error:
            call.fail(error)
            logger.exception("%s: a call of %r broke the gateway.", self.settings.label, call.source.name)
            return error_result(f"The gateway failed ({type(error).__name__}). Tell its administrator. {MAY_HAVE_RUN}")
        finally:
            self.calls_in_progress -= 1
        if result.is_error:
            result.structured_content = self._without_secrets(result.structured_content)
            for block in result.content:
                if isinstance(block, types.TextContent):
                    block.text = self._without_secrets(block.text)
            call.fail(ToolError(text_of(result) or "The tool reported an error, and did not say which."))
        else:
            call.complete(value_of(result, with_files=False))
        return result

    def _new_call(self, name: str, caller: Caller) -> Call:
        settings = self.settings
        source = Source(name[:128], kind=self.upstream.kind, domain=settings.name, redact=settings.redact)
        call = Call(source, caller.write)
        call.redactor.secrets |= self.secrets
        if caller.credential:
            call.redactor.learn(caller.credential.rpartition(" ")[2])
        if parent := trace_parent(caller.traceparent):
            call.trace_id, call.parent_id = parent
        return call

    async def _catalog(self, credential: str | None, *, fresh: bool) -> Catalog:
        with self._screening_errors():
            listing = await self.upstream.tools(credential, fresh=fresh)
        if listing not in self._catalogs:
            tools = listing.tools
            self._catalogs[listing] = (
                catalog(tools, self.settings) if self._mends else {tool["name"]: Offer(tool) for tool in tools}
            )
        return self._catalogs[listing]

    async def _offer(self, name: str, sent: Json, credential: str | None, call: Call) -> Offer:
        """Where there is none, the call starts here, with its arguments as they were sent."""
        try:
            for fresh in (False, True):
                if offer := (offers := await self._catalog(credential, fresh=fresh)).get(name):
                    call.redactor.names |= offer.secret_names
                    return offer
            call.refusal = MCPError(types.INVALID_PARAMS, f"There is no tool {name[:128]}. {suggest(name, offers)}")
            raise call.refusal
        except BaseException:
            # An earlier list still says which of them are secret.
            for earlier in [offers[name] for offers in self._catalogs.values() if name in offers]:
                call.redactor.names |= earlier.secret_names
            call.start(sent)
            raise

    @contextmanager
    def _screening_errors(self) -> Iterator[None]:
        """An upstream's protocol error goes to the caller, so it is held to the rules of an error result."""
        try:
            yield
        except MCPError as error:
            self._check_size(error.error, "failed")
            raise MCPError(error.code, *self._without_secrets([error.message, error.data])) from None

    def _without_secrets(self, value: Any) -> Any:
        """Servers quote a credential that they find fault with, and the gateway's own is not a caller's to see."""
        if isinstance(value, dict):
            return {key: self._without_secrets(held) for key, held in value.items()}
        if isinstance(value, list):
            return list(map(self._without_secrets, value))
        for secret in sorted(self.secrets, key=len, reverse=True) if isinstance(value, str) else ():
            value = value.replace(secret, REDACTED)
        return value

    def _check_size(self, result: BaseModel, outcome: str) -> None:
        size = len(result.model_dump_json(by_alias=True, exclude_none=True).encode())
        if size > (most := self.settings.max_result_bytes):
            raise ResultTooLarge(
                f"The call {outcome}, but its result has {size:,} bytes, and the limit is {most:,}. Ask for less."
            )
