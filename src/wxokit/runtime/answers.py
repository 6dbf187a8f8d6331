"""What a service answered, as a value or as an error that keeps its message and hides its address."""

import json
import re
from typing import Any
from urllib.parse import urlsplit

import requests
import urllib3

from .connections import environment
from .errors import ToolError
from .events import current_call
from .redaction import TEXT_LIMIT, Redactor
from .secrets import secrets_in

_MESSAGE_LIMIT = 600


class ServiceError(ToolError):
    """A request failed. `status` and `body` are None if there was no answer."""

    def __init__(self, message: str, status: int | None = None, body: Any = None) -> None:
        super().__init__(message)
        self.status = status
        self.body = body


def read_body(app_id: str, response: requests.Response, content: bytes) -> Any:
    if not content.strip():
        return None
    kind = response.headers.get("Content-Type", "").lower()
    charset = re.search(r"charset=\"?([\w-]+)", kind)
    try:
        text = content.decode(charset[1] if charset and charset[1] != "utf-8" else "utf-8-sig")
    except (ValueError, LookupError):
        return content
    if not re.match(r"[\w.-]+/(?:[\w.-]+\+)?json\s*(?:;|$)", kind):
        return text if not kind or re.search(r"^text/|/xml|\+xml|json|yaml", kind) else content
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        if response.status_code >= 300:
            return text
    message = f"{app_id} accepted the request, but its answer is not the {kind} that it claims to be."
    raise ServiceError(message, response.status_code)


def rejection(app_id: str, response: requests.Response, content: bytes, base_url: str) -> ServiceError:
    body, status = read_body(app_id, response, content), response.status_code
    if status < 400:
        message = f"{app_id} answered {status}, a redirect, which is not followed. Check the path and the connection."
        return ServiceError(message, status, body)
    call = current_call.get()
    redactor = call.redactor if call else Redactor(secrets=secrets_in(environment()))
    # Names prove nothing here: `password: too short` is just what the model must read.
    said = redactor.scrub(_useful_part(body)[:TEXT_LIMIT], by_name=False)
    said = _without_addresses(said, base_url)[:_MESSAGE_LIMIT]
    advice = f" Check the credentials of connection {app_id!r}." if status == 401 else ""
    return ServiceError(f"{app_id} answered {status}{': ' + said.rstrip('.') if said else ''}.{advice}", status, body)


def no_answer(app_id: str, error: Exception, timeout: float, *, repeatable: bool) -> ServiceError:
    """What happened, without the library's own message, which holds the address."""
    cause = getattr(error.args[0], "reason", None) if error.args else None
    if isinstance(error, requests.exceptions.SSLError):
        return ServiceError(f"{app_id} has a TLS certificate or set-up that is not trusted. Tell its administrator.")
    # urllib3 counts a refused connection and an unknown host as kinds of connect timeout.
    if isinstance(cause, urllib3.exceptions.ConnectTimeoutError | urllib3.exceptions.ProxyError):
        return ServiceError(f"{app_id} could not be reached. Try again later.")
    slow = isinstance(error, requests.Timeout | urllib3.exceptions.TimeoutError | TimeoutError)
    what = f"did not answer within {timeout:g} s" if slow else "broke off its answer"
    advice = "Try again later" if repeatable else "The request may have been carried out: check before you repeat it"
    return ServiceError(f"{app_id} {what}. {advice}.")


def _useful_part(body: Any) -> str:
    if isinstance(body, dict) and len(body) == 1 and not body.keys().isdisjoint({"detail", "error", "message"}):
        return _useful_part(*body.values())
    if isinstance(body, bytes):
        body = body[:100_000].decode(errors="replace")
    if not isinstance(body, str):
        return "" if body is None else json.dumps(body, ensure_ascii=False)
    if body.lstrip().startswith("<"):
        body = re.sub(r"(?is)<(script|style)\b.*?(?:</\1>|$)|<[^<>]*>", " ", body[:100_000])
    return " ".join(body.split())


def _without_addresses(text: str, base_url: str) -> str:
    host = urlsplit(base_url).hostname or base_url
    # A one-word host, such as `users`, is only an address where a port follows it.
    port = r"(?::\d+)?" if "." in host else r":\d+"
    own = rf"(?<![\w.@-]){re.escape(host)}{port}(?![\w-])(?:/[^\s\"'<>]*)?"
    return re.sub(rf"(?i)\b[a-z][a-z0-9+.-]{{1,20}}://[^\s\"'<>]+|{own}", "[address hidden]", text)
