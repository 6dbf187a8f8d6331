"""The process that runs one mock. It prints its port, and ends when its stdin closes, however its parent ended."""

import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

from wxokit.project.apps import import_app

#: In seconds.
_TIME_TO_STOP = 3


def _at_end_of_input(stop: Callable[[], object]) -> None:
    def watch() -> None:
        os.read(0, 1)
        stop()
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()


def _serve_app(target: str, listener: socket.socket, *, keeps_runs: bool) -> None:
    import uvicorn

    server = uvicorn.Server(uvicorn.Config(target, log_level="warning", ws="none"))
    has_ended = threading.Event()

    def stop() -> None:
        # Where runs are kept, one that is cut off would make the next command wait for its lease to end.
        if server.started and keeps_runs:
            server.should_exit = True
            has_ended.wait(_TIME_TO_STOP)

    _at_end_of_input(stop)
    server.config.app = import_app(target)
    server.run([listener])
    has_ended.set()


def _serve_command(words: list[str], port: int) -> None:
    words = [word.replace("{port}", str(port)) for word in words]
    # `python` may be missing from PATH, or be one that lacks the project's packages.
    words[0] = sys.executable if words[0] in ("python", "python3") else words[0]
    try:
        process = subprocess.Popen(
            words, stdin=subprocess.DEVNULL, env={**os.environ, "PORT": str(port)}, start_new_session=True
        )
    except OSError as error:
        sys.exit(f"{words[0]} cannot be run: {error.strerror}")

    def stop() -> None:
        """End the command and all that it started."""
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/T", "/F", "/PID", str(process.pid)], capture_output=True, check=False)
        else:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)

    _at_end_of_input(stop)
    process.wait()
    stop()


def main() -> None:
    kind, *target = sys.argv[1:]
    # Bound but not yet listening: a connection succeeds only once the mock is ready.
    listener = socket.socket()
    listener.bind(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    os.write(1, b"%d\n" % port)
    os.dup2(2, 1)
    if kind in ("app", "lasting"):
        _serve_app(target[0], listener, keeps_runs=kind == "lasting")
    else:
        listener.close()
        _serve_command(target, port)


if __name__ == "__main__":
    main()
