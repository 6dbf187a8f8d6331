"""The process that forks a project's mocks on Linux, so that the libraries they share are imported only once.

Its stdin is a socket. Each message is a request in JSON, with the descriptors that become the mock's 0, 1 and 2.
It never imports the project's code, so each mock begins with nothing in it.
"""

import gc
import json
import os
import socket
import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module

from . import serve

_USUAL = ("fastapi", "uvicorn", "uvicorn.lifespan.on", "uvicorn.loops.auto", "uvicorn.protocols.http.auto")


def _preload(names: Iterable[str]) -> None:
    gc.disable()
    for name in names:
        with suppress(Exception):  # a mock that needs it will meet the same error, and show it
            import_module(name)
    # A collection in a fork would touch, and so copy, every page of them.
    gc.freeze()
    gc.enable()


if sys.platform == "linux":

    def main() -> None:
        _preload(_USUAL)
        requests = socket.socket(fileno=0)
        while (received := socket.recv_fds(requests, 1 << 18, 3))[0]:
            request, descriptors = json.loads(received[0]), received[1]
            _preload(request["libraries"])
            if os.fork() == 0:
                os.setsid()
                requests.detach()
                for number, descriptor in enumerate(descriptors):
                    os.dup2(descriptor, number)
                    os.close(descriptor)
                os.environ.update(request["variables"])
                serve.main(*request["target"])
            for descriptor in descriptors:
                os.close(descriptor)
            with suppress(ChildProcessError):
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass
        with suppress(ChildProcessError):
            while os.wait():
                pass
        os._exit(0)

    if __name__ == "__main__":
        main()
