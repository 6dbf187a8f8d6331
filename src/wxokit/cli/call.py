import json
from collections.abc import Sequence
from typing import Any

import click

from wxokit.adk.client import Worker
from wxokit.build.proof import Tool
from wxokit.gateway.schemas import mended_input
from wxokit.runtime.coercion import Refusal, repair
from wxokit.sandbox import Sandbox
from wxokit.sandbox.lookup import find_tool
from wxokit.timeline.text import render

from .console import json_result, progress
from .place import current_project

context_option = click.option(
    "--context", metavar="NAME=VALUE", multiple=True, help="An entry of the AgentRun's request context. Repeatable."
)


class _Call(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            advice = f"A tool's argument is written {error.option_name.lstrip('-')}=VALUE."
            ctx.fail(f"{error.format_message()} {advice}")


@click.command("call", cls=_Call)
@click.argument("name", metavar="TOOL")
@click.argument("pairs", metavar="[NAME=VALUE]...", nargs=-1)
@context_option
@click.option("--no-mocks", is_flag=True, help="Reach the real services, even those that have a mock.")
def command(name: str, pairs: tuple[str, ...], context: tuple[str, ...], no_mocks: bool) -> None:
    """Build TOOL and run it with its connections. The result goes to stdout, the timeline to stderr.

    NAME=VALUE sends text, as a careless model would, and NAME:=JSON sends a JSON value. An MCP tool is TOOLKIT:TOOL.
    Where two files define a name, write FILE:TOOL.

    A connection leads to its mock, if it has one, and otherwise takes the `local` credentials in wxokit.secrets.toml.
    Exits 1 if the call fails or is refused.
    """
    arguments, entries = read_pairs(pairs), read_pairs(context)
    project = current_project()
    with Worker() as worker, Sandbox(project, worker, use_mocks=not no_mocks, progress=progress) as sandbox:
        if ":" not in name:  # an MCP tool needs no ADK
            worker.start()
        built, tool = find_tool(project, name, worker)
        outcome = sandbox.call(built, tool, typed(arguments, pairs, tool), entries)
    if outcome.events:
        progress(render(outcome.events))
    if failure := outcome.failure:
        # The event's message is redacted with all that the call knew.
        error = outcome.events[-1]["error"] if outcome.events else None
        message = error["message"] if error else failure.message
        progress(f"Error: {tool.name} {'was refused' if outcome.status == 'refused' else 'failed'}: {message}")
        if failure.frames:
            progress(failure.traceback())
        raise SystemExit(1)
    if updates := outcome.response.get("context_updates"):
        progress(f"context updates: {json.dumps(updates, ensure_ascii=False)}")
    json_result(outcome.response["content"])


def read_pairs(pairs: Sequence[str]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        name = key.removesuffix(":")
        if not equals or not name or name in values:
            problem = "is given twice" if name in values else "is not NAME=VALUE or NAME:=JSON"
            raise click.UsageError(f"{name or pair!r} {problem}.")
        try:
            values[name] = text if name == key else json.loads(text)
        except (ValueError, RecursionError) as error:
            raise click.UsageError(
                f"The value of {name} is not JSON ({error}). For text, write {name}=VALUE."
            ) from None
    return values


def typed(arguments: dict[str, Any], pairs: Sequence[str], tool: Tool) -> dict[str, Any]:
    """For a tool that repairs nothing, text is read as its schema says, since a command line has no types."""
    if tool.observable:
        return arguments
    from wxokit.upstream.openapi import argument_schemas

    texts = {name: arguments[name] for pair in pairs if (name := pair.partition("=")[0]) in arguments}
    spec = tool.spec
    fields = mended_input(spec["input_schema"])["properties"] if "mcp" in spec["binding"] else argument_schemas(spec)
    try:
        return {**arguments, **repair({"properties": fields}, texts)[0]}
    except Refusal as refusal:
        raise click.UsageError(str(refusal)) from None
