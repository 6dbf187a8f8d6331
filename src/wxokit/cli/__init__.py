"""The command line. Each command is a module of its own, imported only when it runs."""

import gc
import io
import sys
from importlib import import_module
from typing import Any

import click

from wxokit import __version__

from .signals import ending_as_on_ctrl_c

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
    def __call__(self, *args: Any, **options: Any) -> Any:
        """Run as the process's own program."""
        # Most of a command is imports, which leave little garbage. Looking for it was a fifth of their time.
        gc.set_threshold(100_000)
        try:
            with ending_as_on_ctrl_c():
                return super().__call__(*args, **options)
        finally:
            gc.freeze()
            for name in ("stdout", "stderr"):
                try:
                    print(end="", file=getattr(sys, name), flush=True)
                except OSError:  # nobody reads it any more, and Python would try again as it exits
                    setattr(sys, name, None)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"{__name__}.{cmd_name}").command if cmd_name in _COMMANDS else None

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args[0] not in _COMMANDS and not args[0].startswith("-") and not ctx.resilient_parsing:
            from wxokit.project.errors import suggest

            ctx.fail(f"There is no command {args[0]!r}. {suggest(args[0], _COMMANDS)}")
        return super().resolve_command(ctx, args)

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
        except UnicodeEncodeError:
            if sys.getfilesystemencoding() != "ascii":
                raise
            raise click.ClickException("A path has a character that this locale lacks. Set PYTHONUTF8=1.") from None
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(printable(f"{place}{error.strerror or error}.")) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="wxokit")
def main() -> None:
    """Write, check and build tools for IBM watsonx Orchestrate agents.

    Start with `wxokit new DIR`, or run `wxokit check` in an ADK repository. Exit code 0 is success, 1 a finding or a
    failure, and 2 a wrong call. Results go to stdout and progress to stderr.
    """
