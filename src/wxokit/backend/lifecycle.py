"""This process's meta-tools, and when the engine that runs them starts and stops."""

import asyncio
import atexit
import threading
import time
from typing import TYPE_CHECKING, Any

from starlette.concurrency import run_in_threadpool
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wxokit.runtime.errors import DefinitionError
from wxokit.runtime.steps import current_recorder
from wxokit.store import StoreError, flush

if TYPE_CHECKING:
    from .engine import Engine
    from .ledger import Ledger
    from .meta_tools import MetaTool

_CATCHING_UP = 3.0
_tools: dict[str, "MetaTool[Any, Any]"] = {}
_engine: "Engine | None" = None
_lock = threading.RLock()


def register(tool: "MetaTool[Any, Any]") -> None:
    """A module that is loaded again replaces its own meta-tools."""
    other = _tools.get(tool.name, tool).fn
    if other.__code__.co_filename != tool.fn.__code__.co_filename and other.__module__ != tool.fn.__module__:
        raise DefinitionError(f"{other.__module__} has a meta-tool {tool.name} too. Give one another `name=`.")
    _tools[tool.name] = tool


def ledger() -> "Ledger":
    """The runs, with the engine started."""
    global _engine
    if current_recorder.get():
        raise DefinitionError("A meta-tool cannot use another in its body. Call that one's steps, or use it in a step.")
    if asyncio._get_running_loop():
        raise DefinitionError("A meta-tool blocks while it waits. Use it in a `def` handler, or in asyncio.to_thread.")
    if (engine := _engine) and engine.names == _tools.keys():
        return engine.ledger
    with _lock:
        if _engine is None or _engine.names != _tools.keys():
            from .engine import Engine

            stop()
            _engine = Engine(_tools)
        return _engine.ledger


def time_to_catch_up() -> float:
    """How many more seconds the engine counts as just started."""
    return engine.started + _CATCHING_UP - time.monotonic() if (engine := _engine) else 0


@atexit.register
def stop() -> None:
    global _engine
    with _lock:
        if _engine:
            _engine.stop()
        _engine = None


async def run_lifespan(app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
    """Runs go on only while the app is up: after its own start-up, and before its own shutdown."""

    mistake = ""

    async def stopping() -> Message:
        message = await receive()
        if message["type"] == "lifespan.shutdown" and _tools:
            await run_in_threadpool(stop)
        return message

    async def starting(message: Message) -> None:
        nonlocal mistake
        if message["type"] == "lifespan.startup.complete" and _tools:
            try:
                await run_in_threadpool(ledger)
            except StoreError as error:
                # Raised on, so that the app undoes its start-up. It then reports a traceback, which is replaced.
                mistake = f"Meta-tools cannot start. {error}"
                raise
        elif message["type"] == "lifespan.startup.failed" and mistake:
            message = {**message, "message": mistake}
        elif message["type"].startswith("lifespan.shutdown."):
            # uvicorn ends by raising again the signal that stopped it, which waits for no thread.
            await run_in_threadpool(flush)
        await send(message)

    await app(scope, stopping, starting)
