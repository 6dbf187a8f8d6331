"""Turns a project's tools into the files that IBM's CLI imports, and proves with the ADK that it can."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, overload

from wxokit.adk.client import Worker
from wxokit.project.config import Project
from wxokit.project.errors import ProjectError
from wxokit.project.resources import Resource
from wxokit.project.targets import Target
from wxokit.project.toolkits import ToolkitFile

from .bundle import assemble
from .proof import Built, prove
from .python_toolkits import PythonToolkit, build_python_toolkit
from .sources import Sources
from .specs import BuiltSpec, build_spec
from .toolkits import BuiltToolkit, build_toolkit

#: What can run locally, and what IBM's CLI imports.
AnyBuilt = Built | BuiltSpec | BuiltToolkit
Importable = AnyBuilt | PythonToolkit


@dataclass
class ReportOf[T]:
    built: list[T] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


Report = ReportOf[AnyBuilt]


@overload
def build(project: Project, targets: Sequence[Target], worker: Worker) -> Report: ...
@overload
def build(
    project: Project, targets: Sequence[Target], worker: Worker, *, for_import: Literal[True]
) -> ReportOf[Importable]: ...
def build(project: Project, targets: Sequence[Target], worker: Worker, *, for_import: bool = False) -> ReportOf[Any]:
    """Build these in memory. One that fails does not stop the others.

    Only `for_import` must each server be known, and is a Python toolkit built whole, in place of its tool files.
    """
    report = ReportOf[Importable]()
    owners: dict[str, str] = {}
    sources = Sources(project)
    for target in _chosen(targets, for_import):
        try:
            built = _build_one(sources, target, worker, for_import)
            names: dict[str, str] = {}
            for name in _names(built):
                if other := owners.get(name) or names.get(name):
                    raise ProjectError(f"{built.label}: the {name} is also used in {other}. {_remedy(built, other)}")
                names[name] = built.label
        except ProjectError as error:
            report.errors.append(str(error))
        else:
            owners |= names
            report.built.append(built)
    report.errors = list(dict.fromkeys(report.errors))
    return report


def _chosen(targets: Sequence[Target], for_import: bool) -> list[Target]:
    if not for_import:
        return [each for each in targets if not isinstance(each, Resource)]
    packages = [each.package for each in targets if isinstance(each, Resource) and each.package]
    return [each for each in targets if not (isinstance(each, Path) and any(map(each.is_relative_to, packages)))]


def _names(built: Importable) -> list[str]:
    """Those that nothing else in the project may have."""
    if isinstance(built, PythonToolkit):
        return [f"toolkit name {built.resource.document['name']}"]
    kits = [f"toolkit name {built.toolkit.name}"] if isinstance(built, BuiltToolkit) else []
    return [*kits, *(f"tool name {tool.name}" for tool in built.tools)]


def _remedy(built: Importable, other: str) -> str:
    if Path(built.label).parent == Path(other).parent:
        return "Rename one."
    return "Rename one. If they are separate projects, give each one's folder a wxokit.toml, even an empty one."


def _build_one(sources: Sources, target: Target, worker: Worker, for_import: bool) -> Importable:
    project = sources.project
    if isinstance(target, Path):
        return prove(project, assemble(sources, target), worker)
    if isinstance(target, ToolkitFile):
        return build_toolkit(project, target.path)
    if isinstance(target, Resource):
        return build_python_toolkit(project, target)
    return build_spec(sources, target, worker, for_import=for_import)


def summary(built: Importable) -> str:
    names = [tool.name for tool in built.tools]
    return f"{built.label}: {', '.join(names) if 0 < len(names) <= 8 else f'{len(names)} tools'}"
