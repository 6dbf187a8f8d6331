"""Starts the processes in which mocks run."""

import json
import os
import re
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from wxokit.adk.client import APART
from wxokit.build.proof import without_connections
from wxokit.runtime.secrets import is_secret_name

_URL_WITH_PASSWORD = re.compile(r"://[^\s/:@]*:(?!\d+/)\S+@|(?i:\b(?:password|pwd)=)")


def _without_credentials(variables: dict[str, str]) -> dict[str, str]:
    return {
        name: value
        for name, value in without_connections(variables).items()
        if not (is_secret_name(name) or name.upper().endswith("_KEY") or _URL_WITH_PASSWORD.search(value))
    }


class Launcher:
    """With `hermetic`, a mock gets none of the developer's credentials, since it may be the real backend's code.

    With `forks`, each app is a fork of one nursery, which first imports the `libraries` that earlier mocks had loaded.
    """

    def __init__(self, root: Path, *, hermetic: bool = False, forks: bool = False) -> None:
        self.libraries: list[str] = []
        self._root = root
        self._hermetic = hermetic
        self._forks = forks
        self._nursery: socket.socket | None = None
        self._processes: list[subprocess.Popen[bytes]] = []

    def __enter__(self) -> "Launcher":
        return self

    def __exit__(self, *_: object) -> None:
        """Wait for the processes, each of which ends once its stdin has closed."""
        if self._nursery:
            self._nursery.close()
        for process in self._processes:
            process.wait()

    def launch(self, target: Sequence[str], variables: Mapping[str, str], streams: Sequence[int]) -> None:
        """Run `serve` on these descriptors as its stdin, stdout and stderr. The caller then closes its own copies."""
        if sys.platform == "linux" and self._forks and target[0] != "command":
            if self._nursery is None:
                self._nursery, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
                with theirs:
                    self._start(["wxokit.sandbox.nursery"], {}, [theirs.fileno(), *[subprocess.DEVNULL] * 2])
            libraries, self.libraries = list(dict.fromkeys(self.libraries)), []
            request = json.dumps({"target": target, "variables": variables, "libraries": libraries})
            with suppress(ConnectionError):  # it was killed, so the mock is seen not to start
                socket.send_fds(self._nursery, [request.encode()], streams)
        else:
            self._start(["wxokit.sandbox.serve", *target], variables, streams)

    def _start(self, words: Sequence[str], variables: Mapping[str, str], streams: Sequence[int]) -> None:
        inherited = _without_credentials(dict(os.environ)) if self._hermetic else os.environ
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", *words],
            cwd=self._root,
            env={**inherited, **variables, "PYTHONIOENCODING": "utf-8"},
            stdin=streams[0],
            stdout=streams[1],
            stderr=streams[2],
            **APART,
        )
        self._processes = [*(each for each in self._processes if each.poll() is None), process]
