"""Whoever can reach a server's port must not be able to fill its memory, whatever else is installed beside it."""

import os
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import pytest


@pytest.mark.parametrize("command", ["ui", "gateway"])
def test_a_header_without_end_is_refused(root, write, command):
    # uvicorn prefers httptools if it can import it, and that has no limit.
    write({"wxokit.toml": '[gateway.a]\ncommand = ["python", "-c", "pass"]', "installed/httptools.py": ""})
    variables = os.environ | {"PYTHONPATH": str(root / "installed"), "WXOKIT_GATEWAY_TOKEN": "t" * 32}
    words = [sys.executable, "-m", "wxokit", command, "--port", "0"]
    with subprocess.Popen(words, env=variables, stdout=subprocess.PIPE, text=True) as process:
        try:
            port = urlsplit(process.stdout.readline()).port
            assert port, "it did not start"
            with socket.create_connection(("127.0.0.1", port), 20) as connection:
                connection.sendall(b"GET / HTTP/1.1\r\nHost: 127.0.0.1\r\nX-Long: " + b"x" * 17_000)
                assert connection.recv(100).startswith((b"HTTP/1.1 400", b"HTTP/1.1 431"))
        finally:
            process.terminate()
