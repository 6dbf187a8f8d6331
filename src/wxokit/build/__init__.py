"""Turns a project's tools into the files that IBM's CLI imports, and proves with the ADK that it can."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from wxokit.adk.client import Worker
from wxokit.project.config import Project
from wxokit.project.errors import ProjectError
from wxokit.project.targets import Target

from .bundle import assemble
from .proof import Built, prove
from .specs import BuiltSpec, build_spec

AnyBuilt = Built | BuiltSpec


@dataclass
class Report:
    built: list[AnyBuilt] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def build(project: Project, targets: Sequence[Target], worker: Worker, *, for_import: bool = False) -> Report:
    """Build these in memory. One that fails does not stop the others. Only `for_import` must each server be known."""
    report = Report()
    owners: dict[str, str] = {}
    for target in targets:
        try:
            built = (
                prove(project, assemble(project, target), worker)
                if isinstance(target, Path)
                else build_spec(project, target, worker, for_import=for_import)
            )
            names: dict[str, str] = {}
            for tool in built.tools:
                if other := owners.get(tool.name) or names.get(tool.name):
                    raise ProjectError(f"{built.label}: the tool name {tool.name} is also used in {other}. Rename one.")
                names[tool.name] = built.label
        except ProjectError as error:
            report.errors.append(str(error))
        else:
            owners |= names
            report.built.append(built)
    report.errors = list(dict.fromkeys(report.errors))
    return report


def summary(built: AnyBuilt) -> str:
    names = [tool.name for tool in built.tools]
    return f"{built.label}: {', '.join(names) if len(names) <= 8 else f'{len(names)} tools'}"
