"""Talks to the worker process, and replaces it when a tool hangs or kills it."""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

#: The platform's limit for one call, in seconds.
TIME_LIMIT = 120.0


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
    """One process with the ADK loaded, started on first need."""

    def __init__(self, time_limit: float = TIME_LIMIT) -> None:
        self.time_limit = time_limit
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> "subprocess.Popen[bytes]":
        """Begin loading the ADK, without waiting for it."""
        if self._process is None:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "wxokit.adk.worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env={**os.environ, "PYDANTIC_DISABLE_PLUGINS": "__all__"},
                # Ctrl-C is the command's to handle.
                start_new_session=True,
            )
        return self._process

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(BrokenPipeError), process:
                process.kill()

    def ask(
        self, file: Path, allowed: Collection[str], environment: Mapping[str, str], **request: Any
    ) -> dict[str, Any] | Failure:
        """Load a built file afresh, then describe its tools or, given `call`, call one."""
        process, late = self.start(), threading.Event()
        request |= {"file": str(file), "allowed": sorted(allowed), "environment": dict(environment)}

        def give_up() -> None:
            late.set()
            process.kill()

        timer = threading.Timer(self.time_limit, give_up)
        timer.start()
        line = b""
        try:
            with suppress(OSError):
                if process.stdin and process.stdout:
                    process.stdin.write(json.dumps(request).encode() + b"\n")
                    process.stdin.flush()
                    line = process.stdout.readline()
        finally:
            timer.cancel()
        if not line.endswith(b"\n"):
            code = process.wait()
            self.close()
            if late.is_set():
                return Failure(
                    "TimeoutError", f"The tool was stopped after {self.time_limit:g} s, the platform's limit."
                )
            return Failure("Crash", f"The tool's process ended with exit code {code} and no answer.")
        answer: dict[str, Any] = json.loads(line)
        return Failure(**answer["error"]) if "error" in answer else answer
