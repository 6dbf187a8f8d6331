import json
from collections.abc import Iterator
from textwrap import indent
from typing import Any

import click

from wxokit.adk.client import Worker
from wxokit.gateway.schemas import mended_input
from wxokit.sandbox.lookup import find_tool

from .console import json_result, result
from .place import current_project

_NOTED = (
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "pattern",
    "default",
)


@click.command("show")
@click.argument("name", metavar="TOOL")
@click.option(
    "--format",
    "style",
    type=click.Choice(["text", "json"]),
    default="text",
    help="text is a summary, and json the whole spec.",
)
def command(name: str, style: str) -> None:
    """Print what the model is told about TOOL: the spec that IBM's import makes of it.

    An MCP tool is TOOLKIT:TOOL. Where two files define a name, write FILE:TOOL.
    """
    with Worker() as worker:
        built, tool = find_tool(current_project(), name, worker)
    spec = tool.spec
    if style == "json":
        json_result(spec)
        return
    request = []
    if binding := spec["binding"].get("openapi"):
        request = [f"{binding['http_method']} {binding['http_path']}"]
    elif binding := spec["binding"].get("mcp"):
        request = [f"MCP over {binding['transport']}{' through the gateway' * tool.observable}"]
        # With their references followed.
        spec = spec | {key: spec[key] and mended_input(spec[key]) for key in ("input_schema", "output_schema")}
    facts = [built.label, *request, spec["permission"], *(f"connection {each}" for each in built.connections)]
    lines = [f"{tool.name} ({', '.join(facts)})", indent(spec["description"].strip(), "  "), "", "Arguments"]
    run = tool.run_parameter
    lines += list(_fields(spec["input_schema"], "  ", skip=run)) or ["  none"]
    if run:
        lines.append(f"  The platform fills {run}.")
    returns = spec.get("output_schema", {})
    lines += ["", f"Returns {_type(returns)}", *_described(returns, "  ")]
    result("\n".join(lines))


def _fields(schema: dict[str, Any], margin: str, skip: str | None = None) -> Iterator[str]:
    for name, field in schema.get("properties", {}).items():
        if name != skip:
            notes = ["required"] if name in schema.get("required", ()) else []
            notes += [f"{key} {json.dumps(field[key], ensure_ascii=False)}" for key in _NOTED if key in field]
            yield f"{margin}{name}: {', '.join([_type(field), *notes])}"
            yield from _described(field, margin + "    ")
    for part in (
        *schema.get("allOf", ()),
        *schema.get("anyOf", ()),
        *schema.get("oneOf", ()),
        *filter(None, [schema.get("items")]),
    ):
        yield from _fields(part, margin)


def _described(schema: dict[str, Any], margin: str) -> Iterator[str]:
    if description := schema.get("description"):
        yield indent(description.strip(), margin)
    yield from _fields(schema, margin)


def _type(schema: dict[str, Any]) -> str:
    if choices := schema.get("enum") or ([schema["const"]] if "const" in schema else None):
        return " | ".join(json.dumps(choice, ensure_ascii=False) for choice in choices)
    if branches := schema.get("anyOf") or schema.get("oneOf"):
        return " | ".join(map(_type, branches))
    if schema.get("items"):
        return f"list of {_type(schema['items'])}"
    return f"{schema.get('type', 'any')}{' (' + schema['format'] + ')' if 'format' in schema else ''}"
