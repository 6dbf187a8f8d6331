import logging
import os
from contextlib import suppress

import anyio
import click

from wxokit.project.history import trace_setting

from .console import progress, result
from .listening import listen
from .place import current_project


class _Progress(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        progress(f"{'warning: ' * (record.levelno >= logging.WARNING)}{self.format(record)}")


@click.command("gateway")
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on. 0.0.0.0 takes callers from other machines.",
)
@click.option(
    "--port", metavar="N", type=click.IntRange(0, 65535), default=8765, show_default=True, help="0 takes any free port."
)
def command(host: str, port: int) -> None:
    """Serve each [gateway.NAME] of wxokit.toml as an MCP server at /NAME/mcp, and print those addresses.

    Callers send WXOKIT_GATEWAY_TOKEN as a bearer token, or their own credential where it is forwarded.
    """
    from wxokit.gateway.server import serve

    project = current_project()
    logger = logging.getLogger("wxokit.gateway")
    logger.setLevel(logging.INFO)
    logger.addHandler(_Progress())
    with listen(host, port) as listener:

        def announce() -> None:
            with suppress(OSError):  # the destination then falls back to the log
                if not os.environ.get("WXOKIT_TRACE"):
                    project.make_state()
            os.environ["WXOKIT_TRACE"] = trace_setting(project)
            origin = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
            result("\n".join(f"{origin}/{each.name}/mcp" for each in project.gateways))

        anyio.run(serve, project, listener, announce)
