"""What IBM's clients lack: timeouts, bounded retries, token renewal, and errors that say what happened."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import sleep
from typing import Any, Protocol
from urllib.parse import urlsplit

import requests
from ibm_watsonx_orchestrate.client.base_api_client import ClientAPIException, format_client_api_error

from .refusals import AdkError

#: Seconds to connect, and to wait for an answer. Making a remote toolkit waits 30 s for its server.
TIMEOUT = (10.0, 120.0)
#: Seconds before each further attempt.
PAUSES = (1.0, 2.0, 4.0)
_LONGEST_PAUSE = 60


class RequestError(AdkError):
    """`status` is None where no answer came. A `passing` failure may not happen again."""

    def __init__(self, message: str, status: int | None = None, *, passing: bool, wait: float = 0) -> None:
        super().__init__(message)
        self.status, self.passing, self.wait = status, passing, wait


def is_passing(status: int) -> bool:
    return status in (408, 429) or status >= 500


def unanswered(what: str, error: requests.RequestException) -> RequestError:
    if isinstance(error, requests.exceptions.SSLError) and "CERTIFICATE_VERIFY_FAILED" in str(error):
        advice = "Name the file of its certificate authority in REQUESTS_CA_BUNDLE."
        return RequestError(f"{what}: the server's certificate is not trusted. {advice}", passing=False)
    how = "timed out" if isinstance(error, requests.Timeout) else f"got no answer ({type(error).__name__})"
    return RequestError(f"{what} {how}.", passing=True)


def _described(method: str | None, url: str | None) -> str:
    parts = urlsplit(url or "")
    return f"{method} {parts.netloc}{parts.path}"


def _refused(error: Any) -> RequestError:
    response, what = error.response, _described(error.request.method, error.request.url)
    # A validation error repeats what was sent.
    detail = "" if "credentials" in what else f": {format_client_api_error(error)}"
    wait = response.headers.get("Retry-After", "")
    return RequestError(
        f"{what} answered {response.status_code}{detail.rstrip('.')}.",
        response.status_code,
        passing=is_passing(response.status_code) and not hasattr(error, "quota_message"),
        wait=min(int(wait), _LONGEST_PAUSE) if wait.isdecimal() else 0,
    )


@contextmanager
def expecting_answers() -> Iterator[None]:
    """The shapes of the tenant's answers are known only second hand."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise AdkError(f"The tenant's answer is not as expected ({type(error).__name__}: {error}).") from None


def retrying[T](call: Callable[[], T], made: Callable[[], T | None] | None = None) -> T:
    """Call until it works, a few times at most.

    A request that creates something may have done so and still failed. `made` looks for it before each repeat.
    """
    pauses = iter(PAUSES)
    while True:
        try:
            return call()
        except ClientAPIException as error:
            failure = _refused(error)
        except RequestError as error:
            failure = error
        except requests.JSONDecodeError:
            raise AdkError("The answer is not what WxO sends. Check the instance's URL, and any proxy.") from None
        if not failure.passing or (pause := next(pauses, None)) is None:
            raise failure
        sleep(max(pause, failure.wait))
        if made and (found := made()) is not None:
            return found


class Tokens(Protocol):
    def token(self, refused: str | None = None) -> str: ...


class Session(requests.Session):
    """Takes the place of the session in each of IBM's clients."""

    def __init__(self, tokens: Tokens) -> None:
        super().__init__()
        self._tokens = tokens

    def request(self, method: str, url: str, **options: Any) -> requests.Response:  # type: ignore[override]
        token = self._tokens.token()
        response = self._send(method, url, token, options)
        if response.status_code == 401:
            response = self._send(method, url, self._tokens.token(refused=token), options)
        return response

    def _send(self, method: str, url: str, token: str, options: dict[str, Any]) -> requests.Response:
        def authorize(request: requests.PreparedRequest) -> requests.PreparedRequest:
            request.headers["Authorization"] = f"Bearer {token}"
            return request

        try:
            # As `auth`, since an entry in ~/.netrc would replace a plain header.
            return super().request(method, url, auth=authorize, timeout=TIMEOUT, **options)
        except requests.RequestException as error:
            raise unanswered(_described(method, url), error) from None
