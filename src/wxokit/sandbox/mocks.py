"""Starts a project's mock services on free loopback ports, and leaves none running."""

import json
import os
import secrets
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from wxokit.backend.settings import DATABASE_VARIABLE
from wxokit.project.config import CONFIG_FILE, Mock
from wxokit.project.errors import ProjectError
from wxokit.timeline.people import AGENT_VARIABLE

from .launcher import Launcher


class _Running:
    """Closing `stdin` is its signal to stop."""

    def __init__(self, mock: Mock, launcher: Launcher, variables: dict[str, str], stack: ExitStack) -> None:
        self.url: str | None = None
        self.log = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        (its_input, stdin), (stdout, its_output) = os.pipe(), os.pipe()
        self.stdout = stack.enter_context(os.fdopen(stdout, "rb"))
        stack.callback(self.stdout.read)  # until it has ended
        self.stdin = stack.enter_context(os.fdopen(stdin, "wb"))
        kind = "lasting" if variables[DATABASE_VARIABLE] else "app"
        target = [kind, mock.app] if mock.app else ["command", *mock.command]
        try:
            launcher.launch(target, variables, [its_input, its_output, self.log.fileno()])
        finally:
            os.close(its_input)
            os.close(its_output)


class Mocks:
    """A mocked connection holds `credential`, which a backend that is its own mock gets as the agent's token.

    Such a backend keeps its runs in `runs`, or else beside the journal, and never where the environment says.
    """

    def __init__(
        self,
        root: Path,
        mocks: Sequence[Mock],
        progress: Callable[[str], None],
        journal: Path,
        runs: str = "",
        launcher: Launcher | None = None,
    ) -> None:
        self.declared = mocks
        self.credential = f"mock-{secrets.token_hex(12)}"
        self._variables = {AGENT_VARIABLE: self.credential, "WXOKIT_TRACE": str(journal), DATABASE_VARIABLE: runs}
        self._mocks = {mock.connection: mock for mock in mocks}
        self._progress = progress
        self._running: dict[Mock, _Running] = {}
        self._stack = ExitStack()
        self._launcher = launcher or self._stack.enter_context(Launcher(root))
        self._fronts: Mapping[str, str] = {}

    def __enter__(self) -> "Mocks":
        return self

    def __exit__(self, *_: object) -> None:
        for running in self._running.values():
            # So that they stop side by side.
            running.stdin.close()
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
                self._running[mock] = _Running(mock, self._launcher, self._variables, self._stack)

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
        if line := running.stdout.readline():
            ready = json.loads(line)
            self._launcher.libraries += ready["libraries"]
            return int(ready["port"])
        running.log.seek(0)
        said = running.log.read().decode(errors="replace").strip().splitlines()[-8:]
        advice = "" if mock.app else " It must listen on 127.0.0.1, at the port in {port} or $PORT."
        raise ProjectError("\n  ".join([f"{CONFIG_FILE}: mocks.{mock.name} did not start.{advice}", *said]))
