"""The process that runs one mock.

Once the mock takes connections it prints a line of JSON. It ends when its stdin closes, however its parent ended, and
its stdout closes only then.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from wxokit.project.apps import import_app

#: In seconds.
_TIME_TO_START, _TIME_TO_STOP = 30, 3
#: Slow to import, and importing them starts no thread and opens no file, so a fork can share them.
_LIBRARIES = ("anyio", "dbos", "fastapi", "mcp", "pydantic", "sqlalchemy", "starlette", "uvicorn")


def _end(group: int) -> None:
    """End a process and all that it started."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/T", "/F", "/PID", str(group)], capture_output=True, check=False)
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, signal.SIGKILL)


def _leave() -> NoReturn:
    try:
        sys.stderr.flush()
        _end(os.getpid())
    finally:
        os._exit(1)


def _loaded_libraries() -> list[str]:
    # A project may have a package of its own under one of these names.
    return [
        name
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] in _LIBRARIES and "site-packages" in str(getattr(module, "__file__", ""))
    ]


def _watch(port: int, parent: int, stop: Callable[[], object]) -> None:
    """Tell the parent when the port is open. Stop if it never is, or when the parent says so."""

    def announce() -> None:
        deadline = time.monotonic() + _TIME_TO_START
        while time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
                break
            time.sleep(0.02)
        else:
            stop()
            _leave()
        with suppress(OSError), open(parent, "w", encoding="ascii", closefd=False) as pipe:
            print(json.dumps({"port": port, "libraries": _loaded_libraries()}), file=pipe)

    def await_end_of_input() -> None:
        os.read(0, 1)
        stop()
        _leave()

    for job in (announce, await_end_of_input):
        threading.Thread(target=job, daemon=True).start()


def _serve_app(target: str, listener: socket.socket, parent: int, *, keeps_runs: bool) -> None:
    import uvicorn

    server = uvicorn.Server(uvicorn.Config(target, log_level="warning", ws="none"))
    has_ended = threading.Event()

    def stop() -> None:
        # Where runs are kept, one that is cut off would make the next command wait for its lease to end.
        if server.started and keeps_runs:
            server.should_exit = True
            has_ended.wait(_TIME_TO_STOP)

    _watch(listener.getsockname()[1], parent, stop)
    server.config.app = import_app(target)
    server.run([listener])
    has_ended.set()


def _serve_command(words: list[str], port: int, parent: int) -> None:
    words = [word.replace("{port}", str(port)) for word in words]
    # `python` may be missing from PATH, or be one that lacks the project's packages.
    words[0] = sys.executable if words[0] in ("python", "python3") else words[0]
    try:
        process = subprocess.Popen(
            words, stdin=subprocess.DEVNULL, env={**os.environ, "PORT": str(port)}, start_new_session=True
        )
    except OSError as error:
        sys.exit(f"{words[0]} cannot be run: {error.strerror}")
    _watch(port, parent, lambda: _end(process.pid))
    process.wait()
    _end(process.pid)


def main(kind: str, *target: str) -> NoReturn:
    try:
        # The mock may print.
        parent = os.dup(1)
        os.dup2(2, 1)
        # Bound but not yet listening: a connection succeeds only once the mock is ready.
        listener = socket.socket()
        listener.bind(("127.0.0.1", 0))
        if kind in ("app", "lasting"):
            _serve_app(target[0], listener, parent, keeps_runs=kind == "lasting")
        else:
            with listener:
                port = listener.getsockname()[1]
            _serve_command(list(target), port, parent)
    except SystemExit as error:
        if isinstance(error.code, str):
            print(error.code, file=sys.stderr)
    except Exception:  # noqa: BLE001 - the parent shows the end of this log
        traceback.print_exc()
    finally:
        _leave()


if __name__ == "__main__":
    main(*sys.argv[1:])
