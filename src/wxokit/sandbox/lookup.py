"""Finds a tool by its name, building no more of the project than it must."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from wxokit.adk.client import Worker
from wxokit.build import AnyBuilt, build
from wxokit.build.proof import Tool
from wxokit.build.toolkits import BuiltToolkit, build_toolkit
from wxokit.project.config import Project
from wxokit.project.documents import shown
from wxokit.project.errors import ProjectError, UsageError, suggest
from wxokit.project.python_files import declarations, read_source
from wxokit.project.targets import Target, find_targets
from wxokit.project.toolkits import ToolkitFile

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
    names = {each: _declared_names(each, project) if isinstance(each, Path) else {None} for each in targets}
    likely = [each for each in targets if isinstance(each, Path) and name in names[each]]
    if len(likely) > 1:
        choices = " or ".join(f"{shown(file)}:{name}" for file in likely)
        raise UsageError(f"{len(likely)} files define {name}. Write {choices}.")
    report = build(project, likely or [each for each in targets if None in names[each]], worker)
    tools = by_name(report.built)
    if name in tools:
        return tools[name]
    if report.errors:
        raise ProjectError("\n".join(report.errors))
    known = {*tools, *by_name(toolkits), *(each for declared in names.values() for each in declared if each)}
    raise UsageError(f"There is no tool {name} in {project.root}. {suggest(name, known)}")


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


def _declared_names(file: Path, project: Project) -> set[str | None]:
    """The tool names that a file's source shows. None stands for those that it does not."""
    with suppress(ProjectError):
        return {declared.name for declared in declarations(read_source(file), project.root)} or {None}
    return {None}
