"""Finds tools by their names, building no more of the project than it must."""

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from wxokit.adk.client import Worker
from wxokit.build import AnyBuilt, Report, build
from wxokit.build.proof import Tool
from wxokit.build.toolkits import BuiltToolkit, build_toolkit
from wxokit.project.config import Project
from wxokit.project.documents import shown
from wxokit.project.errors import ProjectError, UsageError, suggest
from wxokit.project.python_files import declarations, read_source
from wxokit.project.targets import Target, find_targets
from wxokit.project.toolkits import ToolkitFile, read_toolkit

from . import Sandbox


def by_name(built: Iterable[AnyBuilt]) -> dict[str, tuple[AnyBuilt, Tool]]:
    return {tool.name: (each, tool) for each in built for tool in each.tools}


def find_tool(project: Project, name: str, worker: Worker) -> tuple[AnyBuilt, Tool]:
    """The tool with this name. Where two files have one, `path/to/file:name` chooses."""
    located = re.fullmatch(r"(.*\.(?:py|json|ya?ml)):(.*)", name)
    name = located[2] if located else name
    targets = find_targets(project, [Path(located[1])] if located else [])
    toolkits, errors = _toolkits(project, targets)
    if ":" in name or "/" in name:
        return _toolkit_tool(project, name, toolkits, errors, worker)
    targets = [each for each in targets if not isinstance(each, ToolkitFile)]
    names = {each: declared_names(each, project) for each in targets}
    # A link and the file that it leads to are one.
    likely = list({each.resolve(): each for each in targets if isinstance(each, Path) and name in names[each]}.values())
    if len(likely) > 1:
        choices = " or ".join(f"{shown(file)}:{name}" for file in likely)
        raise UsageError(f"{len(likely)} files define {name}. Write {choices}.")
    unnamed = [each for each in targets if None in names[each]]
    report = build(project, likely or unnamed, worker)
    tools = by_name(report.built)
    if name in tools:
        return tools[name]
    if report.errors:
        raise ProjectError("\n".join(report.errors))
    known = {*tools, *by_name(toolkits), *(each for declared in names.values() for each in declared if each)}
    raise UsageError(f"There is no tool {name} in {project.root}. {suggest(name, known)}")


def build_named(project: Project, targets: Sequence[Target], names: Collection[str], worker: Worker) -> Report:
    """Build the files that show these tools, then those that may hide them, and only if one is still missing, all.

    `TOOLKIT:` names a whole toolkit. The error of a file that shows none of them counts only if one is not found.
    """
    declared = {each: declared_names(each, project) for each in targets}
    keys = {_key(name) for name in names}
    likely = [each for each in targets if not keys.isdisjoint(declared[each])]
    others = {each: None in declared[each] for each in targets if keys.isdisjoint(declared[each])}
    report, errors = build(project, likely, worker), []
    missing = keys.difference(*(declared[each] for each in likely))
    for may_hide in (True, False):
        if missing:
            more = build(project, [each for each, hides in others.items() if hides == may_hide], worker)
            report.built += more.built
            errors += more.errors
            missing -= by_name(more.built).keys()
    report.errors += errors if missing else []
    return report


def _key(name: str) -> str:
    return "".join(name.partition(":")[:2])


def _toolkits(project: Project, targets: list[Target]) -> tuple[list[BuiltToolkit], list[str]]:
    toolkits, errors = [], []
    for path in [each.path for each in targets if isinstance(each, ToolkitFile)]:
        try:
            toolkits.append(build_toolkit(project, path))
        except ProjectError as error:
            errors.append(str(error))
    return toolkits, errors


def _toolkit_tool(
    project: Project, name: str, toolkits: list[BuiltToolkit], errors: list[str], worker: Worker
) -> tuple[AnyBuilt, Tool]:
    chosen = [each for each in toolkits if name.startswith(f"{each.toolkit.name}:")]
    if len(chosen) > 1:
        choices = " or ".join(f"{each.label}:{name}" for each in chosen)
        raise UsageError(f"{len(chosen)} files define that toolkit. Write {choices}.")
    if not chosen and errors:
        raise ProjectError("\n".join(errors))
    if chosen and chosen[0].saved is None:
        with Sandbox(project, worker) as sandbox:
            chosen = [replace(chosen[0], saved=sandbox.toolkits.listing(chosen[0]))]
    if name in (tools := by_name(chosen or toolkits)):
        return tools[name]
    advice = "Write an MCP tool as toolkit:tool. " * (":" not in name) + suggest(name, tools)
    if chosen:
        advice += f" If the server has gained it, run `wxokit add mcp {chosen[0].toolkit.name} --update`."
    raise UsageError(f"There is no tool {name} in {project.root}. {advice}")


def declared_names(target: Target, project: Project) -> set[str | None]:
    """The tool names that a file shows without being built, or `TOOLKIT:`. None stands for those that it does not."""
    with suppress(ProjectError):
        if isinstance(target, ToolkitFile):
            return {f"{read_toolkit(target.path).name}:"}
        if isinstance(target, Path):
            return {declared.name for declared in declarations(read_source(target), project.root)} or {None}
    return {None}
