"""Finds the project that a command is run in."""

import os
from pathlib import Path

from wxokit.project.config import CONFIG_FILE, Project, find_project
from wxokit.project.documents import shown
from wxokit.project.errors import UsageError


def current_project(start: Path = Path()) -> Project:
    """A folder that is no project, and has one directly inside it, is where `new` was run and `cd` forgotten."""
    project = find_project(start)
    if (inside := sorted(project.root.glob(f"*/{CONFIG_FILE}"))) and _is_bare(project):
        places = " or ".join(shown(path.parent) for path in inside[:3])
        raise UsageError(f"{project.root} is not a project. Go to {places} first.")
    return project


def project_with_events() -> Project:
    """Events that WXOKIT_TRACE names can be read from any folder."""
    return find_project(Path()) if os.environ.get("WXOKIT_TRACE", "").strip() else current_project()


def project_to_add_to() -> Project:
    """Any folder can become a project, but a home is only where a new terminal opens."""
    project = find_project(Path())
    if project.root == Path.home().resolve() and not (project.root / CONFIG_FILE).exists():
        raise UsageError(
            f"{project.root} is your home, so nothing was written. Go to a project, or start one with `wxokit new DIR`."
        )
    return current_project()


def _is_bare(project: Project) -> bool:
    if (project.root / CONFIG_FILE).exists():
        return False
    from wxokit.project.agents import Agents
    from wxokit.project.targets import find_targets

    return not find_targets(project) and not any(Agents(project.root))
