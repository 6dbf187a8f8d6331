"""Finds a tool by its name, building no more of the project than it must."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from wxokit.adk.client import Worker
from wxokit.build import build
from wxokit.build.proof import Built, Tool
from wxokit.project.config import Project
from wxokit.project.documents import shown
from wxokit.project.errors import ProjectError, UsageError, suggest
from wxokit.project.python_files import declarations, find_tool_files, read_source


def by_name(built: Iterable[Built]) -> dict[str, tuple[Built, Tool]]:
    return {tool.name: (each, tool) for each in built for tool in each.tools}


def find_tool(project: Project, name: str, worker: Worker) -> tuple[Built, Tool]:
    """The tool with this name. Where two files have one, `path/to/file.py:name` chooses."""
    path, _, name = name.rpartition(":") if ".py:" in name else ("", "", name)
    files = find_tool_files(project, [Path(path)] if path else [])
    names = {file: _declared_names(file, project) for file in files}
    likely = [file for file in files if name in names[file]]
    if len(likely) > 1:
        choices = " or ".join(f"{shown(file)}:{name}" for file in likely)
        raise UsageError(f"{len(likely)} files define {name}. Write {choices}.")
    report = build(project, likely or [file for file in files if None in names[file]], worker)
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
