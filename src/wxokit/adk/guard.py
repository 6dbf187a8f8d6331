"""Makes a process look like the platform's: only a tool's requirements are installed, and the disk is read-only.

It also keeps a scenario's tool to the mocks. These guard against mistakes, and not against code that means to escape.
"""

import errno
import os
import re
import socket
import sys
from collections.abc import Collection
from contextlib import suppress
from importlib import import_module
from importlib.machinery import ModuleSpec
from typing import Any, NoReturn
from weakref import WeakSet

#: What a stub sends in place of an answer that never comes.
SILENCE = b"wxokit: no answer\r\n"

_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_TRUNC
_CHANGES = frozenset(
    f"os.{name}" for name in "chmod chown link mkdir remove rename rmdir symlink truncate utime".split()
)
_LOOKUPS = frozenset({"socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"})
_SENDS = frozenset({"socket.connect", "socket.sendto", "socket.sendmsg"})
_PROGRAMS = frozenset({"subprocess.Popen", "os.system", "os.exec", "os.spawn", "os.posix_spawn", "os.startfile"})
#: The audit events by which code reaches the network or starts a program.
REACHING = _LOOKUPS | _SENDS | _PROGRAMS
_LOOPBACK = "127.0.0.1"


class _Filtered:
    """A finder that cannot see some packages. To `importlib.util.find_spec` too, they are not there."""

    def __init__(self, finder: Any, allowed: Collection[str]) -> None:
        self.finder = finder
        self.allowed = allowed

    def find_spec(self, name: str, *args: Any, **kwargs: Any) -> ModuleSpec | None:
        return self.finder.find_spec(name, *args, **kwargs) if _is_allowed(name, self.allowed) else None

    def __getattr__(self, name: str) -> Any:
        return getattr(self.finder, name)


def _is_allowed(name: str, allowed: Collection[str]) -> bool:
    top = name.partition(".")[0]
    return top in allowed or top in sys.stdlib_module_names or top.startswith(("__", "_sysconfigdata"))


def allow_only(allowed: Collection[str]) -> None:
    """From now on allow the standard library and these top-level packages, even if others are loaded already."""
    for name, module in list(sys.modules.items()):
        if not _is_allowed(name, allowed) and getattr(module, "__spec__", None):
            del sys.modules[name]
    sys.meta_path[:] = [_Filtered(finder, allowed) for finder in sys.meta_path]


def forbid_tenant() -> None:
    """From now on the ADK's code that is yet to load cannot ask the developer's active environment (2.19.1)."""

    def refuse(*_: object, **__: object) -> NoReturn:
        raise RuntimeError(
            "it calls the tenant as it loads, as an Agent with no `llm` does, and a tool on the platform has no login. "
            "Move that to a file of its own"
        )

    for name in ("ibm_watsonx_orchestrate.client.utils", "ibm_watsonx_orchestrate_clients.common.utils"):
        vars(import_module(name))["instantiate_client"] = refuse


def forbid_writes(*writable: str) -> None:
    """From now on, a change to any other file fails as it does on a read-only file system."""
    allowed = {os.devnull, "/dev/stdout", "/dev/stderr", *writable}

    def check(event: str, args: tuple[Any, ...]) -> None:
        if event == "open":
            is_write = not isinstance(args[0], int) and args[2] & _WRITE_FLAGS and os.fsdecode(args[0]) not in allowed
        elif event == "os.mkdir":
            is_write = not os.path.isdir(args[0])
        elif event == "sqlite3.connect":
            # One that exists can be read there, and this cannot tell a later write.
            name = os.fsdecode(args[0])
            is_write = not re.match(r"$|:memory:|file:", name) and not os.path.exists(name)
        else:
            is_write = event in _CHANGES
        if is_write:
            raise OSError(errno.EROFS, "Read-only file system, as on the platform", str(args[0]))

    sys.addaudithook(check)


def reach_only(ports: Collection[int]) -> None:
    """From now on, only these loopback ports can be reached, no name is looked up and no program is started."""
    own = WeakSet[socket.socket]()

    def is_own(address: tuple[Any, ...]) -> bool:
        # On Windows, asyncio makes its socket pair by connecting to itself.
        for each in own:
            with suppress(OSError):
                if each.getsockname()[:2] == address[:2]:
                    return True
        return False

    def check(event: str, args: tuple[Any, ...]) -> None:
        target = None
        if event == "socket.bind" and isinstance(args[0], socket.socket):
            own.add(args[0])
        elif event in _LOOKUPS and args[0] not in (None, _LOOPBACK, _LOOPBACK.encode()):
            target = os.fsdecode(args[0])
        elif event in _SENDS and isinstance(address := args[1], tuple):
            is_allowed = (address[0] == _LOOPBACK and address[1] in ports) or is_own(address)
            target = None if is_allowed else f"{address[0]}:{address[1]}"
        elif event in _SENDS and args[1] is not None:
            target = os.fsdecode(args[1])
        elif event in _PROGRAMS:
            target = "another program"
        if target is not None:
            advice = "Take the address from a connection that has one, or give the scenario `network: true`"
            raise PermissionError(errno.EACCES, f"A scenario reaches only mocks, and not {target}. {advice}")

    sys.addaudithook(check)


class TimeLimit(BaseException):
    """The platform ends a call from outside, so the tool's own `except Exception` must not see this."""


def hasten_timeouts() -> None:
    """From now on, a read that meets `SILENCE` ends at once as it would have in the end."""
    receive, receive_into = socket.socket.recv, socket.socket.recv_into

    def check(connection: socket.socket, data: bytes) -> None:
        if data == SILENCE and connection.gettimeout() is None:
            raise TimeLimit("The request has no timeout, so the tool would wait until the platform stopped it.")
        if data == SILENCE:
            raise TimeoutError("timed out")

    def recv(self: socket.socket, *args: Any) -> bytes:
        check(self, data := receive(self, *args))
        return data

    def recv_into(self: socket.socket, buffer: Any, *args: Any) -> int:
        count = receive_into(self, buffer, *args)
        check(self, bytes(memoryview(buffer)[:count]))
        return count

    for method in (recv, recv_into):
        setattr(socket.socket, method.__name__, method)
