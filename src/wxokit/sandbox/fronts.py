"""A loopback server that answers a request from a stub, or passes it on to the mock behind it."""

import json
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from wxokit.adk.client import TIME_LIMIT
from wxokit.adk.guard import SILENCE
from wxokit.project.scenario_parts import Stub

_JSON = {"content-type": "application/json"}
_OWN_HEADERS = ("connection", "content-length", "transfer-encoding")

Answer = tuple[int, Mapping[str, str], bytes]


class _Server(ThreadingHTTPServer):
    def __init__(self, choose: Callable[[str], Stub | None], mock: str | None) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.choose, self.mock = choose, mock

    def server_bind(self) -> None:
        # The inherited one looks up this machine's name, which can take seconds.
        self.socket.bind(self.server_address)

    def handle_error(self, request: object, client_address: object) -> None:
        """A tool that hangs up is no fault of ours."""


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def _serve(self) -> None:
        body, request = self._body(), f"{self.command} {unquote(urlsplit(self.path).path)}"
        stub = self.server.choose(request)
        if stub is None:
            self._send(*(self._forward(body) or _error(501, f"No stub or mock answers {request}")))
        elif stub.fault is None:
            self._send(stub.status, stub.headers, stub.body)
        elif stub.fault == "status":
            self._send(*_error(stub.status, "The scenario injected this fault"))
        else:
            # The dangerous case: the work is done, and only its answer is lost.
            self._forward(body)
            if stub.fault == "timeout":
                self.wfile.write(SILENCE)
            else:
                self._send(200, _JSON, b'{"cut short": ')

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = _serve

    def _body(self) -> bytes:
        if "chunked" not in self.headers.get("Transfer-Encoding", ""):
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline().partition(b";")[0], 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def _forward(self, body: bytes) -> Answer | None:
        if self.server.mock is None:
            return None
        headers = {name: value for name, value in self.headers.items() if name.lower() not in _OWN_HEADERS}
        with closing(HTTPConnection(urlsplit(self.server.mock).netloc, timeout=TIME_LIMIT)) as connection:
            with suppress(OSError, HTTPException):
                connection.request(self.command, self.path, body or None, headers)
                response = connection.getresponse()
                return response.status, dict(response.getheaders()), response.read()
            return _error(502, "The mock did not answer")

    def _send(self, status: int, headers: Mapping[str, str], body: bytes) -> None:
        self.send_response_only(status)
        for name, value in headers.items():
            if name.lower() not in _OWN_HEADERS:
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def _error(status: int, message: str) -> Answer:
    return status, _JSON, json.dumps({"detail": message}).encode()


@contextmanager
def front(choose: Callable[[str], Stub | None], mock: str | None) -> Iterator[str]:
    """Gives its address. `choose` is asked about each `METHOD /path`."""
    is_over = threading.Event()

    def serve() -> None:
        while not is_over.is_set():
            server.handle_request()

    with _Server(choose, mock) as server:
        address, thread = server.socket.getsockname(), threading.Thread(target=serve, daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{address[1]}"
        finally:
            # `shutdown` would wait out a poll. A connection wakes it at once.
            is_over.set()
            socket.create_connection(address).close()
            thread.join()
