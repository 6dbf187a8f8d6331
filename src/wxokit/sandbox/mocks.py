"""Starts a project's mock services on free loopback ports, and leaves none running."""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from wxokit.backend.access import TOKEN_VARIABLE
from wxokit.backend.settings import DATABASE_VARIABLE
from wxokit.build.proof import without_connections
from wxokit.project.config import CONFIG_FILE, Mock
from wxokit.project.errors import ProjectError
from wxokit.runtime.secrets import is_secret_name

START_LIMIT = 30.0


class _Running:
    def __init__(self, mock: Mock, root: Path, variables: dict[str, str], stack: ExitStack) -> None:
        self.log = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self.url: str | None = None
        kind = "lasting" if variables[DATABASE_VARIABLE] else "app"
        target = [kind, mock.app] if mock.app else ["command", *mock.command]
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "wxokit.sandbox.serve", *target],
            cwd=root,
            env=variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            start_new_session=True,
        )
        # Leaving the block closes its stdin, which is its signal to stop, and waits for it.
        stack.enter_context(self.process)


def _without_credentials(variables: dict[str, str]) -> dict[str, str]:
    kept = without_connections(variables).items()
    return {name: value for name, value in kept if not (is_secret_name(name) or name.upper().endswith("_KEY"))}


class Mocks:
    """A mocked connection holds `credential`, which a backend that is its own mock gets as the agent's token.

    Such a backend keeps its runs in `runs`, or else beside the journal, and never where the environment says.
    With `hermetic`, a mock gets none of the developer's credentials, since it may be the real backend's code.
    """

    def __init__(
        self,
        root: Path,
        mocks: Sequence[Mock],
        progress: Callable[[str], None],
        journal: Path,
        runs: str = "",
        *,
        hermetic: bool = False,
    ) -> None:
        self.credential = f"mock-{secrets.token_hex(12)}"
        own = {TOKEN_VARIABLE: self.credential, "WXOKIT_TRACE": str(journal), DATABASE_VARIABLE: runs}
        self._variables = (_without_credentials(dict(os.environ)) if hermetic else dict(os.environ)) | own
        self._root = root
        self._mocks = {mock.connection: mock for mock in mocks}
        self._progress = progress
        self._running: dict[Mock, _Running] = {}
        self._stack = ExitStack()
        self._fronts: Mapping[str, str] = {}

    def __enter__(self) -> "Mocks":
        return self

    def __exit__(self, *_: object) -> None:
        for running in self._running.values():
            # So that they stop side by side.
            if running.process.stdin:
                running.process.stdin.close()
        self._stack.close()

    def for_connection(self, app_id: str) -> Mock | None:
        stubbed = Mock("stubs", None, (), app_id, "BASE_URL") if app_id in self._fronts else None
        return self._mocks.get(app_id, stubbed)

    @contextmanager
    def behind(self, fronts: Mapping[str, str]) -> Iterator[None]:
        """Meanwhile these connections lead to these addresses, whether or not they have a mock."""
        self._fronts = fronts
        try:
            yield
        finally:
            self._fronts = {}

    def ports(self) -> list[int]:
        """Where mocks and stubs listen now."""
        urls = [*(each.url for each in self._running.values()), *self._fronts.values()]
        return [int(url.rpartition(":")[2]) for url in urls if url]

    def launch(self, connections: Collection[str]) -> None:
        """Start the mocks of these connections side by side, without waiting for them."""
        for mock in filter(None, map(self._mocks.get, connections)):
            if mock not in self._running:
                self._running[mock] = _Running(mock, self._root, self._variables, self._stack)

    def url(self, mock: Mock) -> str:
        """The mock's address, once it takes connections."""
        if front := self._fronts.get(mock.connection):
            return front
        self.launch([mock.connection])
        running = self._running[mock]
        if running.url is None:
            running.url = f"http://127.0.0.1:{self._wait(mock, running)}"
            self._progress(f"mock {mock.name} stands in for {mock.connection} at {running.url}")
        return running.url

    def _wait(self, mock: Mock, running: _Running) -> int:
        port = int(running.process.stdout.readline() or 0) if running.process.stdout else 0
        deadline = time.monotonic() + START_LIMIT
        while port and running.process.poll() is None and time.monotonic() < deadline:
            try:
                socket.create_connection(("127.0.0.1", port), timeout=1).close()
            except OSError:
                time.sleep(0.02)
            else:
                return port
        running.log.seek(0)
        said = running.log.read().decode(errors="replace").strip().splitlines()[-8:]
        advice = "" if mock.app else " It must listen on 127.0.0.1, at the port in {port} or $PORT."
        raise ProjectError("\n  ".join([f"{CONFIG_FILE}: mocks.{mock.name} did not start.{advice}", *said]))
