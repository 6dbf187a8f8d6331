"""The process that has the ADK loaded. It answers each line of JSON on stdin with one on stdout.

On the platform each call has a process to itself. On Linux each request gets a fork of this one. Elsewhere, forking
is missing or unsafe, so the process serves one request and ends.
"""

import gc
import json
import os
import select
import signal
import sys
import tempfile
import threading
from contextlib import suppress
from typing import IO, Any

# Importing the ADK leaves little garbage, so none is looked for until it is done.
gc.disable()

import docstring_parser  # noqa: E402, F401 - the ADK imports it on first use, which would be in every fork

from . import openapi_tools, python_tools  # noqa: E402
from .preparation import prepare_forks  # noqa: E402


def _answer(line: bytes) -> bytes:
    request: dict[str, Any] = json.loads(line)
    try:
        answer = openapi_tools.answer(request) if "specs" in request else python_tools.answer(request)
    except UnicodeEncodeError as error:  # from before the tool ran, since its own errors are answers
        message = f"A credential or a path has a character that the locale's {error.encoding} lacks. Set PYTHONUTF8=1."
        answer = {"error": {"type": type(error).__name__, "message": message}}
    sys.stdout.flush()
    return json.dumps(answer).encode() + b"\n"


def _serve_once(requests: IO[bytes], answers: IO[bytes]) -> None:
    def stop_when_abandoned() -> None:
        requests.read()
        os._exit(0)

    if line := requests.readline():
        threading.Thread(target=stop_when_abandoned, daemon=True).start()
        answers.write(_answer(line))
        answers.flush()
    os._exit(0)


if sys.platform == "linux":

    def _in_a_fork(line: bytes, requests: IO[bytes], answers: IO[bytes]) -> bytes:
        with tempfile.TemporaryFile() as result:
            if (child := os.fork()) == 0:
                try:
                    os.setpgid(0, 0)
                    requests.close()
                    answers.close()
                    result.write(_answer(line))
                    result.flush()
                finally:
                    os._exit(0)
            # Stdin closes when the command ends, is killed or gives up. Neither the tool nor its children outlive that.
            while not (ended := os.waitpid(child, os.WNOHANG))[0] and not select.select([requests], [], [], 0.002)[0]:
                pass
            with suppress(ProcessLookupError):
                os.killpg(child, signal.SIGKILL)
            if not ended[0]:
                os.kill(child, signal.SIGKILL)
                os._exit(0)
            result.seek(0)
            return result.read() or b'{"exit_code": %d}\n' % os.waitstatus_to_exitcode(ended[1])


def main() -> None:
    # The protocol moves to descriptors of its own: a tool may print, or read stdin.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    # What a tool prints must not fail it, and only stderr escapes what the terminal cannot show.
    sys.stdout = sys.stderr
    # A collection in a fork would touch, and so copy, every page of the ADK.
    gc.freeze()
    gc.enable()
    if sys.platform == "linux" and sys.argv[1:] == ["fork"]:
        for served, line in enumerate(requests):
            if served == 1:  # a command with one request would gain nothing
                prepare_forks()
                gc.freeze()
            answers.write(_in_a_fork(line, requests, answers))
            answers.flush()
    _serve_once(requests, answers)


if __name__ == "__main__":
    main()
