"""Talks to the worker process."""

import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from typing import Any

#: The platform's limit for one call, in seconds.
TIME_LIMIT = 120.0
#: Elsewhere, forking is missing or unsafe.
CAN_FORK = sys.platform == "linux" and hasattr(os, "fork")
#: Options of `Popen` that keep Ctrl-C from a process, since it is the command's to handle. Windows takes the second.
APART: dict[str, Any] = {"start_new_session": True, "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)}
# Without forks each request takes a new process, so a long series of them has this many loading ahead.
_SPARES = min(os.cpu_count() or 1, 4)


@dataclass(frozen=True)
class Failure:
    """What a built file raised. `frames` are those in the author's code, outermost first."""

    type: str
    message: str
    frames: list[dict[str, Any]] = field(default_factory=list)
    missing_module: str | None = None

    def traceback(self) -> str:
        lines = [f"  {each['file']}:{each['line']} in {each['function']}\n    {each['code']}" for each in self.frames]
        return "\n".join(lines)


class Worker:
    """A process with the ADK loaded, started on first need. Each request runs apart from the others."""

    def __init__(self, time_limit: float = TIME_LIMIT) -> None:
        self.time_limit = time_limit
        self.forks = CAN_FORK
        self._process: subprocess.Popen[bytes] | None = None
        self._busy = False
        self._spares: list[subprocess.Popen[bytes]] = []
        self._asked = 0

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> "subprocess.Popen[bytes]":
        """Begin loading the ADK, without waiting for it."""
        if self._process is None:
            self._process = self._spares.pop(0) if self._spares else self._spawn()
        return self._process

    def _spawn(self) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "wxokit.adk.worker", "fork" if self.forks else "once"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "PYDANTIC_DISABLE_PLUGINS": "__all__"},
            **APART,
        )

    def close(self) -> None:
        self._stop()
        while self._spares:
            with self._spares.pop() as spare:
                spare.kill()

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process:
            # Leaving the block closes its stdin, on which a busy worker stops its tool and then itself.
            with suppress(BrokenPipeError), process:
                if not (self._busy and self.forks):
                    process.kill()
        self._busy = False

    def ask(self, **request: Any) -> dict[str, Any] | Failure:
        """Send a request that `python_tools` or `openapi_tools` answers."""
        process, lines = self.start(), SimpleQueue[bytes]()
        self._asked += 1
        if not self.forks and self._asked > 2:  # `wxokit call` makes two
            self._spares += [self._spawn() for _ in range(_SPARES - len(self._spares))]

        def exchange() -> None:
            line = b""
            with suppress(OSError, ValueError):
                if process.stdin and process.stdout:
                    process.stdin.write(json.dumps(request).encode() + b"\n")
                    process.stdin.flush()
                    line = _read_line(process.stdout.fileno())
            lines.put(line)

        self._busy = True
        threading.Thread(target=exchange, daemon=True).start()
        try:
            line = lines.get(timeout=self.time_limit)
        except Empty:
            self._stop()
            return Failure("TimeoutError", f"The tool was stopped after {self.time_limit:g} s, the platform's limit.")
        self._busy = False
        answer: dict[str, Any] = json.loads(line) if line.endswith(b"\n") else {"exit_code": process.wait()}
        if not self.forks or process.poll() is not None:
            self._stop()
        if "exit_code" in answer:
            return Failure("Crash", f"The tool's process ended with exit code {answer['exit_code']} and no answer.")
        return Failure(**answer["error"]) if "error" in answer else answer


def _read_line(descriptor: int) -> bytes:
    """Unbuffered, since closing a buffered pipe would wait for the thread that is reading it."""
    chunks = [os.read(descriptor, 1 << 16)]
    while chunks[-1] and not chunks[-1].endswith(b"\n"):
        chunks.append(os.read(descriptor, 1 << 16))
    return b"".join(chunks)
