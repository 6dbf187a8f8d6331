"""Finds a tool by its name, building no more of the project than it must."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from wxokit.adk.client import Worker
from wxokit.build import AnyBuilt, build
from wxokit.build.proof import Tool
from wxokit.project.config import Project
from wxokit.project.documents import shown
from wxokit.project.errors import ProjectError, UsageError, suggest
from wxokit.project.python_files import declarations, read_source
from wxokit.project.targets import find_targets


def by_name(built: Iterable[AnyBuilt]) -> dict[str, tuple[AnyBuilt, Tool]]:
    return {tool.name: (each, tool) for each in built for tool in each.tools}


def find_tool(project: Project, name: str, worker: Worker) -> tuple[AnyBuilt, Tool]:
    """The tool with this name. Where two files have one, `path/to/file:name` chooses."""
    path, _, name = name.rpartition(":") if re.search(r"\.(?:py|json|ya?ml):", name) else ("", "", name)
    targets = find_targets(project, [Path(path)] if path else [])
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
    known = {*tools, *(each for declared in names.values() for each in declared if each)}
    raise UsageError(f"There is no tool {name} in {project.root}. {suggest(name, known)}")


def _declared_names(file: Path, project: Project) -> set[str | None]:
    """The tool names that a file's source shows. None stands for those that it does not."""
    with suppress(ProjectError):
        return {declared.name for declared in declarations(read_source(file), project.root)} or {None}
    return {None}
