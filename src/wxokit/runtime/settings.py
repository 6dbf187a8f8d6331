"""Configuration for tools."""

from typing import Any, overload

from .connections import environment, fold, how_to_connect, lookup
from .errors import ToolError
from .events import current_call

_REQUIRED: Any = object()


@overload
def setting(name: str) -> str: ...
@overload
def setting[T](name: str, default: T) -> str | T: ...
def setting(name: str, default: object = _REQUIRED) -> object:
    """Read `name` from the running tool's connections, or else from the environment, which is never written.

    Where no tool is running, or it declares no connection, every connection of the process is read.
    """
    now, call = environment(), current_call.get()
    declared = call.source.connections if call else ()
    found = [now.find(app_id) for app_id in declared] if declared else now.connections.values()
    value = lookup(name, [connection for connection in found if connection])
    if value is None:
        value = now.variables.get(fold(name))
    if value is not None or default is not _REQUIRED:
        return default if value is None else value
    for app_id in declared:
        if not now.find(app_id):
            raise ToolError(f"{name} is not set: connection {app_id!r} has no credentials. {how_to_connect(app_id)}")
    names = " or ".join(map(repr, declared or now.connections))
    place = f"connection {names}" if names else "a key_value connection that is bound to the tool"
    raise ToolError(f"{name} is not set. Add it to {place}, or to the environment.")
