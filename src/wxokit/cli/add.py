import re
from pathlib import Path
from typing import Any

import click

from wxokit.project.config import Project
from wxokit.project.documents import shown
from wxokit.project.errors import UsageError, suggest
from wxokit.project.gateway_settings import TRANSPORTS
from wxokit.project.specs import is_url
from wxokit.scaffold import starters, toolkits
from wxokit.scaffold.additions import Addition

from .console import progress, result
from .place import project_to_add_to

_OPTIONS = {
    "python": (),
    "openapi": ("source", "server", "only"),
    "mcp": ("url", "transport", "command", "package_root", "gateway", "auth", "description", "only", "update"),
    "scenario": ("tool", "from_trace"),
}
# Each is an answer, the kind of tool that it calls for, and whether there is a spec or a server to ask for.
_SITUATIONS = (
    ("Nothing yet: this is a prototype or a demo, on mocks", "python", False),
    ("Your own backend, which has a REST API", "openapi", True),
    ("A third party's service that has an MCP server", "mcp", True),
    ("A third party's service with no MCP server, whose API you will describe in a spec", "openapi", False),
    ("A third party's service with no MCP server, which you will wrap in Python", "python", False),
)


@click.command("add")
@click.argument("words", metavar="[KIND] NAME", nargs=-1, required=True)
@click.option("--source", metavar="SPEC", help="openapi: a file, a URL or module:app. Without it, a spec to fill in.")
@click.option("--server", metavar="URL", help="openapi: where the platform sends the requests.")
@click.option(
    "--only", metavar="ENTRY", multiple=True, help="openapi, mcp: an operation or a tool to take. Repeatable."
)
@click.option("--url", metavar="URL", help="mcp: a remote server.")
@click.option("--transport", type=click.Choice(TRANSPORTS), help="mcp: by default, sse only if the URL ends in /sse.")
@click.option("--command", metavar="LINE", help="mcp: the command that starts a local server.")
@click.option(
    "--package-root",
    metavar="DIR",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="mcp: the local server's folder, which is uploaded.",
)
@click.option("--gateway", metavar="URL", help="mcp: where WxO reaches the gateway that serves [gateway.NAME].")
@click.option("--auth", type=click.Choice(["bearer", "api_key", "basic", "none"]), help="mcp: the connection's kind.")
@click.option("--description", metavar="TEXT", help="mcp: the toolkit's description.")
@click.option("--update", is_flag=True, help="mcp: save the server's tools over the toolkit's snapshot.")
@click.option("--tool", metavar="TOOL", help="scenario: the tool to call. By default, NAME.")
@click.option("--from-trace", metavar="ID", help="scenario: replay this call, case or chat, as `trace` names it.")
def command(words: tuple[str, ...], **options: Any) -> None:
    """Add a tool or a scenario, and print the files that were written. No file of yours is replaced.

    Left out, KIND is asked for. Each option's help starts with the kinds that take it.

    \b
    python    a tool, its connection, a mock and a scenario
    openapi   the same with a spec to fill in, or the tools of a --source
    mcp       a toolkit, a snapshot of its server's tools and a connection
    scenario  a call of a tool, or the replay of a trace

    For a toolkit that exists, `add mcp NAME` reports how its server has drifted from its snapshot, and exits 1 if
    it has.
    """
    if words == ("scenario",) and options["from_trace"]:
        words = ("scenario", "trace_" + re.sub(r"[^A-Za-z0-9]", "_", options["from_trace"])[:32])
    if len(words) > 2 or (len(words) == 1 and words[0] in _OPTIONS):
        raise UsageError("Write `wxokit add KIND NAME`, such as `wxokit add python find_order`.")
    project = project_to_add_to()
    given = {key: value for key, value in options.items() if value}
    kind, name = words if len(words) == 2 else (_ask_kind(given), words[0])
    if kind not in _OPTIONS:
        raise UsageError(f"{kind} is not a kind. {suggest(kind, _OPTIONS)}")
    if stray := next((key for key in given if key not in _OPTIONS[kind]), None):
        raise UsageError(f"{_flag(stray)} does not go with {kind}.")
    if kind == "python":
        _write(starters.python_tool(project, name))
    elif "from_trace" in given:
        _add_recorded(project, name, given)
    elif kind == "scenario":
        _write(starters.scenario(project, name, given.get("tool")))
    elif kind == "mcp":
        _add_mcp(project, name, given)
    elif "source" in given:
        _write(starters.openapi_source(project, name, given["source"], given.get("server"), given.get("only", ())))
    elif "only" in given:
        raise UsageError("--only chooses among the operations of a --source.")
    else:
        _write(starters.openapi_starter(project, name, given.get("server")))


def _ask_kind(given: dict[str, Any]) -> str:
    if len(kinds := [kind for kind, keys in _OPTIONS.items() if given and given.keys() <= set(keys)]) == 1:
        return kinds[0]
    progress("What is behind the tool?")
    for number, (situation, kind, _) in enumerate(_SITUATIONS, 1):
        progress(f"  {number}. {situation} ({kind})")
    number = _ask("Number", "Name the KIND: python, openapi, mcp or scenario.", click.IntRange(1, len(_SITUATIONS)))
    _, kind, exists = _SITUATIONS[number - 1]
    if kind == "openapi" and exists:
        given["source"] = _ask("Its spec: a file, a URL or module:app", "Give the spec with --source.")
        given["server"] = _ask("The address at which WxO reaches it", "Give the address with --server.")
    return kind


def _ask(question: str, otherwise: str, kind: Any = str) -> Any:
    try:
        return click.prompt(question, type=kind, err=True)
    except click.Abort:
        progress("")
        raise UsageError(f"There was no answer. {otherwise}") from None


def _add_recorded(project: Project, name: str, given: dict[str, Any]) -> None:
    from wxokit.evals.from_trace import scenario_from_trace

    if "tool" in given:
        raise UsageError("--tool does not go with --from-trace.")
    _write(starters.recorded_scenario(project, name, *scenario_from_trace(project, given["from_trace"], progress)))


def _add_mcp(project: Project, name: str, given: dict[str, Any]) -> None:
    update = given.pop("update", False)
    if toolkit := toolkits.existing_toolkit(project, name):
        if given:
            raise UsageError(
                f"{shown(toolkit.path)} is toolkit {name} already, so nothing was written. Edit that file, or run "
                f"`wxokit add mcp {name}` alone to compare its server with its snapshot."
            )
        changes, written = toolkits.refresh(project, toolkit, progress, update=update)
        result("\n".join([*changes, *([shown(written)] if written else [])]) or f"{name} matches its snapshot.")
        if changes and not written:
            progress(f"{name} has drifted from its snapshot. To accept that, add --update.")
            raise SystemExit(1)
        return
    if update:
        raise UsageError(f"There is no toolkit {name} to update.")
    places = [key for key in ("url", "command", "gateway") if key in given]
    if not places:
        answer = _ask("The server's URL, or the command that starts it", "Give --url, --command or --gateway.")
        given["url" if is_url(answer) else "command"] = answer
    clashes = ["transport", *["auth"] * (given.get("auth") != "none")] if "command" in given else ["package_root"]
    if stray := next((key for key in (*places[1:], *clashes) if key in given), None):
        raise UsageError(f"{_flag(stray)} does not go with {_flag(places[0]) if places else 'that server'}.")
    _write(toolkits.new_toolkit(project, name, toolkits.Server(**given), progress))


def _flag(key: str) -> str:
    return f"--{key.replace('_', '-')}"


def _write(addition: Addition) -> None:
    result("\n".join(map(shown, addition.write())))
    for line in addition.advice:
        progress(line)
