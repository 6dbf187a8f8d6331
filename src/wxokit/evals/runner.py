"""Runs scenarios in the sandbox."""

from collections.abc import Mapping
from pathlib import Path

from wxokit.build import AnyBuilt
from wxokit.build.proof import Tool
from wxokit.project.errors import ProjectError, suggest
from wxokit.project.scenarios import read_scenario
from wxokit.sandbox import Sandbox

from .expectations import unmet


def run_scenario(path: Path, tools: Mapping[str, tuple[AnyBuilt, Tool]], sandbox: Sandbox) -> list[str]:
    """What went wrong, if anything. A scenario stops at the first call that falls short."""
    try:
        steps = read_scenario(path)
        for step in steps:
            if step.tool not in tools:
                return [f"{step.where}: there is no tool {step.tool}. {suggest(step.tool, tools)}"]
        for step in steps:
            outcome = sandbox.call(*tools[step.tool], step.arguments, step.context)
            if problems := list(unmet(step.expect, outcome)):
                return [f"{step.where}: {step.tool}: {problem}" for problem in problems]
    except ProjectError as error:
        return [str(error)]
    return []
