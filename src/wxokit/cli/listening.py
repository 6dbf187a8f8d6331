"""The socket of a command that serves."""

import socket

from wxokit.project.errors import ProjectError


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        reason = str(error.strerror).partition(" (while")[0]
        raise ProjectError(f"Cannot listen on {host}, port {port}: {reason}. Change --host or --port.") from None
    # Without this, an answer in two writes waits 40 ms for the first to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
