"""The command line. Each command is a module of its own, imported only when it runs."""

import io
import sys
from importlib import import_module
from typing import Any

import click

from wxokit import __version__

_COMMANDS = {
    "new": "Write a working example project.",
    "add": "Add a tool to a project.",
    "check": "Lint, build every tool and run every scenario, offline.",
    "lint": "Find every fault in a project's files, and fix those that it can.",
    "schemas": "Write JSON Schemas of the ADK's files, for editors.",
    "eval": "Run scenarios against the tools and agents, locally.",
    "chat": "Talk to an agent locally, and see its calls.",
    "build": "Make the files that IBM's CLI imports.",
    "call": "Run a tool as the platform would.",
    "show": "Print what the model is told about a tool.",
    "openapi": "Convert a spec or an app into tools that WxO imports.",
    "gateway": "Serve MCP servers and REST APIs with safe arguments and one trace.",
    "trace": "Print the timeline of a call or a case.",
    "ui": "Serve the timeline, and collect events.",
    "prune": "Delete old events.",
    "deploy": "Plan, and then make a tenant match the project.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"{__name__}.{cmd_name}").command if cmd_name in _COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        from wxokit.project.errors import ProjectError, UsageError
        from wxokit.timeline.text import printable

        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except ProjectError as error:
            failure = click.UsageError if isinstance(error, UsageError) else click.ClickException
            raise failure(printable(str(error))) from None
        except (PermissionError, FileNotFoundError, IsADirectoryError, NotADirectoryError) as error:
            raise click.ClickException(f"{error.filename}: {error.strerror}.") from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="wxokit")
def main() -> None:
    """Write, check and build tools for IBM watsonx Orchestrate agents."""
