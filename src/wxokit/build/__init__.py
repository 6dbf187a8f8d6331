"""Turns each Python tool file into one self-contained file that IBM's CLI imports, and proves that it loads."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from wxokit.adk.client import Worker
from wxokit.project.config import Project
from wxokit.project.documents import shown
from wxokit.project.errors import ProjectError

from .bundle import assemble
from .proof import Built, prove


@dataclass
class Report:
    built: list[Built] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def build(project: Project, files: Sequence[Path], worker: Worker) -> Report:
    """Build these tool files in memory. One that fails does not stop the others."""
    report = Report()
    owners: dict[str, Path] = {}
    for file in files:
        try:
            built = prove(project, assemble(project, file), worker)
            claims = [f"the tool name {tool.name}" for tool in built.tools]
            for claim in claims:
                if claim in owners or claims.count(claim) > 1:
                    other = shown(owners.get(claim, file))
                    raise ProjectError(f"{shown(file)}: {claim} is also used in {other}. Rename one of the two.")
        except ProjectError as error:
            report.errors.append(str(error))
        else:
            owners |= dict.fromkeys(claims, file)
            report.built.append(built)
    report.errors = list(dict.fromkeys(report.errors))
    return report
