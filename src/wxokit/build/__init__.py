"""Turns a project's tools into the files that IBM's CLI imports, and proves with the ADK that it can."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from wxokit.adk.client import Worker
from wxokit.project.config import Project
from wxokit.project.errors import ProjectError
from wxokit.project.targets import Target
from wxokit.project.toolkits import ToolkitFile

from .bundle import assemble
from .proof import Built, prove
from .sources import Sources
from .specs import BuiltSpec, build_spec
from .toolkits import BuiltToolkit, build_toolkit

AnyBuilt = Built | BuiltSpec | BuiltToolkit


@dataclass
class Report:
    built: list[AnyBuilt] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def build(project: Project, targets: Sequence[Target], worker: Worker, *, for_import: bool = False) -> Report:
    """Build these in memory. One that fails does not stop the others. Only `for_import` must each server be known."""
    report = Report()
    owners: dict[str, str] = {}
    sources = Sources(project)
    for target in targets:
        try:
            built = _build_one(sources, target, worker, for_import)
            names: dict[str, str] = {}
            kits = [f"toolkit name {built.toolkit.name}"] if isinstance(built, BuiltToolkit) else []
            for name in [*kits, *(f"tool name {tool.name}" for tool in built.tools)]:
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


def _remedy(built: AnyBuilt, other: str) -> str:
    if Path(built.label).parent == Path(other).parent:
        return "Rename one."
    return "Rename one. If they are separate projects, give each one's folder a wxokit.toml, even an empty one."


def _build_one(sources: Sources, target: Target, worker: Worker, for_import: bool) -> AnyBuilt:
    project = sources.project
    if isinstance(target, Path):
        return prove(project, assemble(sources, target), worker)
    if isinstance(target, ToolkitFile):
        return build_toolkit(project, target.path)
    return build_spec(sources, target, worker, for_import=for_import)


def summary(built: AnyBuilt) -> str:
    names = [tool.name for tool in built.tools]
    return f"{built.label}: {', '.join(names) if 0 < len(names) <= 8 else f'{len(names)} tools'}"
