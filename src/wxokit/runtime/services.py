"""An HTTP client for the service behind a connection.

It stands on requests, which the ADK has loaded already. httpx would add 30 ms of imports to every call's cold start.
"""

import base64
import json as jsonlib
import re
import time
from collections.abc import Mapping
from functools import cache
from typing import Any, TypedDict, Unpack

import requests
import urllib3
from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from .answers import ServiceError, no_answer, read_body, rejection
from .connections import Connection, environment
from .errors import ToolError
from .events import current_call
from .masks import MASK, revealed
from .paths import fill_path

MAX_RESPONSE_BYTES = 10_000_000
_IDEMPOTENT = frozenset({"GET", "HEAD", "OPTIONS", "PUT", "DELETE"})
_TRANSIENT = frozenset({429, 502, 503, 504})
_LONGEST_WAIT = 5.0


class Options(TypedDict, total=False):
    """The parts of a request. `data` is a form's fields, or raw bytes."""

    path: Mapping[str, object]
    params: Mapping[str, object]
    json: object
    data: Mapping[str, object] | bytes
    headers: Mapping[str, str]


def service(app_id: str, *, timeout: float = 30, retries: int = 2, api_key_header: str | None = None) -> "Service":
    """A client with that connection's URL and credentials.

    By default three attempts fit inside the platform's two minutes. An API key goes in `api_key_header`, or else in
    the header that the connection names, or else in `X-API-Key`.
    """
    return Service(app_id, timeout, retries, api_key_header)


class Service:
    """Each method returns the answer's JSON, or its text, or None if it is empty, and raises `ServiceError`."""

    def __init__(self, app_id: str, timeout: float, retries: int, api_key_header: str | None) -> None:
        self.app_id = app_id
        self.timeout = timeout
        self.retries = retries
        self.api_key_header = api_key_header

    def get(self, template: str, **options: Unpack[Options]) -> Any:
        return self.request("GET", template, **options)

    def post(self, template: str, **options: Unpack[Options]) -> Any:
        return self.request("POST", template, **options)

    def put(self, template: str, **options: Unpack[Options]) -> Any:
        return self.request("PUT", template, **options)

    def patch(self, template: str, **options: Unpack[Options]) -> Any:
        return self.request("PATCH", template, **options)

    def delete(self, template: str, **options: Unpack[Options]) -> Any:
        return self.request("DELETE", template, **options)

    def request(self, method: str, template: str, **options: Unpack[Options]) -> Any:
        if unknown := options.keys() - Options.__optional_keys__:
            raise TypeError(f"A request takes {', '.join(Options.__annotations__)}, not {', '.join(sorted(unknown))}.")
        connection = self.connection()
        base, method = self._base_url(connection), method.upper()
        request = self._prepare(method, base + fill_path(template, options.get("path", {})), connection, options)
        retries_left, pause = self.retries if method in _IDEMPOTENT else 0, 0.2
        while True:
            try:
                response, content = self._send(request)
            except (requests.RequestException, urllib3.exceptions.HTTPError, TimeoutError) as error:
                failure = no_answer(self.app_id, error, self.timeout, repeatable=method in _IDEMPOTENT)
                wait = None if isinstance(error, requests.exceptions.SSLError) else pause
            else:
                if response.status_code < 300:
                    return read_body(self.app_id, response, content)
                failure = rejection(self.app_id, response, content, base)
                wait = _retry_after(response, pause)
            if retries_left <= 0 or wait is None:
                raise failure
            time.sleep(wait)
            retries_left, pause = retries_left - 1, min(pause * 2, _LONGEST_WAIT)

    def connection(self) -> Connection:
        # Read for each request: a client made at import outlives the credentials of one call.
        return environment().require(self.app_id)

    def _base_url(self, connection: Connection) -> str:
        entries = {key.lower(): value.strip() for key, value in connection.entries.items()}
        url = entries.get("base_url") or entries.get("url")
        if not url or not re.fullmatch(r"(?i)https?://[^\s/?#]+[^\s?#]*", url):
            raise ToolError(
                f"Connection {self.app_id!r} has no usable URL. Give it a server URL, or a BASE_URL entry, "
                "that starts with https:// or http:// and has no query."
            )
        return url.rstrip("/")

    def _prepare(self, method: str, url: str, connection: Connection, options: Options) -> requests.PreparedRequest:
        headers = {"Accept": "application/json, */*;q=0.5", **credential_headers(connection, self.api_key_header)}
        if call := current_call.get():
            headers["traceparent"] = call.traceparent
        body: Any = options.get("data")
        if options.get("json") is not None:
            body = _as_json(options["json"]).encode()
            headers["Content-Type"] = "application/json"
        headers |= options.get("headers", {})
        for name, value in headers.items():
            if not re.fullmatch(r"(?:[!-~\xa1-\xff][\t -~\xa0-\xff]*)?", value):
                raise ToolError(f"The {name} header for {self.app_id} holds a character that HTTP cannot carry.")
        request = requests.Request(
            method,
            url,
            headers,
            data=_form(body) if isinstance(body, Mapping) else body,
            params=_form(options.get("params", {})),
        )
        try:
            # Not through the session, which would put ~/.netrc in the place of the connection's credentials.
            return request.prepare()
        except requests.RequestException as error:
            problem = type(error).__name__
        raise ToolError(f"The request to {self.app_id} is malformed ({problem}). Check the connection's URL.")

    def _send(self, request: requests.PreparedRequest) -> tuple[requests.Response, bytes]:
        session, deadline = _session(), time.monotonic() + self.timeout
        settings = session.merge_environment_settings(request.url or "", {}, True, None, None)
        if re.match(r"https?://127\.0\.0\.1[:/]", request.url or ""):
            settings["proxies"] = {}  # a proxy's loopback is not this machine's
        # The adapter, unlike the session, never follows a redirect to another endpoint, nor keeps a cookie.
        with session.get_adapter(request.url or "").send(request, timeout=self.timeout, **settings) as response:
            content = bytearray()
            while chunk := response.raw.read1(65_536, decode_content=True):
                content += chunk
                if len(content) > MAX_RESPONSE_BYTES:
                    message = f"{self.app_id} answered with more than {MAX_RESPONSE_BYTES // 10**6} MB. Ask for less."
                    raise ServiceError(message, response.status_code)
                if time.monotonic() > deadline:
                    raise TimeoutError
        return response, bytes(content)


@cache
def _session() -> requests.Session:
    return requests.Session()


def credential_headers(connection: Connection, api_key_header: str | None) -> dict[str, str]:
    """The header for whichever credentials the connection holds. A `key_value` one may use the same entry names."""
    entries = {key.lower(): value for key, value in connection.entries.items() if value}
    if token := entries.get("access_token") or entries.get("token"):
        return {"Authorization": f"Bearer {token.strip()}"}
    if key := entries.get("api_key"):
        named = entries.get("name") if connection.scheme == "api_key_auth" else None
        return {api_key_header or named or "X-API-Key": key.strip()}
    if "username" in entries and "password" in entries:
        pair = f"{entries['username']}:{entries['password']}"
        return {"Authorization": f"Basic {base64.b64encode(pair.encode()).decode()}"}
    return {}


def _as_json(value: Any) -> str:
    """A value as pydantic writes it in JSON, but with each `SecretStr` as itself and not as asterisks."""
    written = to_jsonable_python(value, by_alias=True)
    if MASK not in (text := jsonlib.dumps(written, allow_nan=False)):
        return text
    return jsonlib.dumps(revealed(written, TypeAdapter[Any](Any).dump_python(value, by_alias=True)))


def _form(fields: Mapping[str, object]) -> list[tuple[str, str]]:
    """Query or form fields: a list repeats its name, None is left out, and true is `true`."""
    pairs = []
    for name, value in jsonlib.loads(_as_json(dict(fields))).items():
        items = value if isinstance(value, list) else [value]
        pairs += [(name, item if isinstance(item, str) else jsonlib.dumps(item)) for item in items if item is not None]
    return pairs


def _retry_after(response: requests.Response, pause: float) -> float | None:
    """How long to wait before asking again, or None if asking again would not help in time."""
    if response.status_code not in _TRANSIENT:
        return None
    try:
        wait = urllib3.Retry().parse_retry_after(response.headers["Retry-After"])
    except (KeyError, urllib3.exceptions.InvalidHeader):
        return pause
    return wait if wait <= _LONGEST_WAIT else None
