"""A scenario's stubs and faults, as they are used up."""

import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from fnmatch import fnmatchcase
from functools import partial

from wxokit.project.scenario_parts import Stub

from .mocks import Mocks


class Conditions:
    """With `network`, a Python tool may reach more than the mocks. `timed_out` is about the latest call."""

    def __init__(self, stubs: Sequence[Stub] = (), *, network: bool = False) -> None:
        self.network = network
        self.timed_out = False
        self.has_faults = any(stub.fault for stub in stubs)
        self._stubs = stubs
        self._uses = [0] * len(stubs)
        self._lock = threading.Lock()

    def uses(self) -> list[tuple[Stub, int]]:
        return list(zip(self._stubs, self._uses, strict=True))

    def take(self, tool: str, connection: str | None = None, request: str = "* /") -> Stub | None:
        """The first that is left for this request. An MCP call has no connection or request."""
        with self._lock:
            for index, stub in enumerate(self._stubs):
                pattern = re.sub(r"\{\w*\}", "*", stub.request).replace("[", "[[]")
                if _applies(stub, tool, connection) and fnmatchcase(request, pattern):
                    if self._uses[index] == stub.times:
                        continue
                    self._uses[index] += 1
                    self.timed_out = stub.fault == "timeout"
                    return stub
        return None

    @contextmanager
    def applied(self, tool: str, connections: Sequence[str], mocks: Mocks) -> Iterator[None]:
        """For one call, put a server in front of each of its connections that has a stub or a fault."""
        self.timed_out, fronts = False, {}
        with ExitStack() as stack:
            for app_id in connections:
                if any(_applies(stub, tool, app_id) for stub in self._stubs):
                    from .fronts import front

                    mock = mocks.for_connection(app_id)
                    choose = partial(self.take, tool, app_id)
                    fronts[app_id] = stack.enter_context(front(choose, mocks.url(mock) if mock else None))
            with mocks.behind(fronts):
                yield


def _applies(stub: Stub, tool: str, connection: str | None) -> bool:
    return stub.tool == tool if stub.fault else stub.connection == connection
