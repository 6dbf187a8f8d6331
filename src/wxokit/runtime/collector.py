"""Sends events to a wxokit collector, and waits for its answer: a built tool's process ends with its call."""

import threading
from collections.abc import Sequence
from queue import Empty, SimpleQueue
from time import monotonic

import requests
from pydantic_core import to_json

from .destinations import Event, to_log, warn

TIMEOUT = 1.0
#: After a failure the collector is left alone for this long, so that a call waits for it once at most.
PAUSE = 10.0
#: What a collector takes in one request.
MAX_EVENTS = 1_000
MAX_BYTES = 4_000_000


class ToCollector:
    def __init__(self, url: str, token: str) -> None:
        self._url = url.rstrip("/") + "/events"
        self._token = token.strip()
        self._session = requests.Session()
        self._next_try = 0.0

    def __call__(self, event: Event) -> None:
        self.send([event])

    def send(self, events: Sequence[Event]) -> None:
        body = b"\n".join(map(to_json, events))
        if len(events) > 1 and (len(events) > MAX_EVENTS or len(body) > MAX_BYTES):
            self.send(events[: len(events) // 2])
            self.send(events[len(events) // 2 :])
            return
        if monotonic() >= self._next_try:
            if not (problem := self._post_in_time(body)):
                return
            self._next_try = monotonic() + PAUSE
            warn(f"The collector in WXOKIT_TRACE {problem}")
        for event in events:
            to_log(event)

    def _post_in_time(self, body: bytes) -> str | None:
        """On a thread, since the timeout of requests covers neither a name lookup nor the exchange as a whole."""
        if not self._token:
            return "needs WXOKIT_TRACE_TOKEN, which is not set"
        answer = SimpleQueue[str | None]()
        try:
            threading.Thread(target=lambda: answer.put(self._post(body)), daemon=True).start()
            return answer.get(timeout=TIMEOUT)
        except Empty:
            return f"did not answer in {TIMEOUT:g} s"
        except RuntimeError:  # Python 3.12 starts no thread once the main one has ended
            return self._post(body)

    def _post(self, body: bytes) -> str | None:
        try:
            answer = self._session.post(self._url, body, auth=self._sign, timeout=TIMEOUT, allow_redirects=False)
        except (OSError, ValueError) as error:
            # Its text could hold the URL or the token.
            return f"cannot be reached ({type(error).__name__})"
        advice = ": check WXOKIT_TRACE_TOKEN" if answer.status_code == 401 else ""
        return None if answer.status_code == 204 else f"answered {answer.status_code}{advice}"

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers.update({"Authorization": f"Bearer {self._token}", "Content-Type": "application/x-ndjson"})
        return request
