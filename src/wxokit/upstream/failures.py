"""What went wrong with an MCP server, in words that a model can act on and that leave its address out."""

import httpx2
from mcp import ConnectionClosedError, MCPError, RequestTimeoutError

from wxokit.runtime.errors import ToolError

from .transports import MAX_MESSAGE_BYTES, HTTPStatus, NoAnswer, Oversized, Unreached

MAY_HAVE_RUN = "The call may have been carried out: check before you repeat it."
TRY_LATER = "Try again later."


class UpstreamError(ToolError):
    """A server gave no usable answer. `status` is the HTTP status that it gave instead, if any."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Denied(UpstreamError):
    """A server turned down the credential."""


def failed_start(name: str, error: BaseException, status: int | None) -> UpstreamError:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if status in (401, 403):
        return _denied(name, status)
    if isinstance(error, TimeoutError):
        what = f"did not answer within {error.args[0]:g} s" if error.args else "did not answer"
    elif isinstance(error, OSError):
        what = f"could not be started ({error.strerror}). Check its command"
    elif isinstance(error, Unreached | httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
        what = _unreached(error)
    elif status and (status >= 500 or status == 429):
        what = f"answered {status}"
    elif status:
        return UpstreamError(
            f"{name} answered {status}. Check its URL, transport and credential. Nothing was run.", status
        )
    elif isinstance(error, ConnectionClosedError | NoAnswer):
        what = "hung up before it had answered"
    else:
        what = "does not answer as an MCP server. Check its URL and transport, or its command"
    return UpstreamError(f"{name} {what}. Nothing was run.")


def failed_call(name: str, error: Exception, timeout: float, *, may_have_run: bool) -> UpstreamError:
    if isinstance(error, HTTPStatus) and error.status == 403 and may_have_run:
        return UpstreamError(f"{name} answered 403: the credential does not permit this call.")
    if isinstance(error, HTTPStatus) and error.status in (401, 403):
        return _denied(name, error.status)
    if isinstance(error, Unreached):
        return UpstreamError(f"{name} {_unreached(error)}. Nothing was run.")
    if isinstance(error, HTTPStatus):
        what = f"answered {error.status}"
    elif isinstance(error, Oversized):
        what = f"answered with more than {MAX_MESSAGE_BYTES // 10**6} MB"
    elif isinstance(error, RequestTimeoutError):
        what = f"did not answer within {timeout:g} s"
    elif isinstance(error, TimeoutError):
        what = "did not list its tools in time"
    elif isinstance(error, MCPError | NoAnswer):
        what = "broke off its answer"
    else:
        what = f"gave an answer that cannot be used ({type(error).__name__})"
    status = error.status if isinstance(error, HTTPStatus) else None
    return UpstreamError(f"{name} {what}. {MAY_HAVE_RUN if may_have_run else TRY_LATER}", status)


def _unreached(error: BaseException) -> str:
    is_untrusted = "certificate" in str(error.__cause__ or error).lower()
    return "has a TLS certificate that is not trusted" if is_untrusted else "could not be reached"


def _denied(name: str, status: int) -> UpstreamError:
    return Denied(f"{name} answered {status}: the credential is missing, wrong or expired. Nothing was run.")
