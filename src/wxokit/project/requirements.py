"""Finds and reads a tool's requirements. The ADK passes any text on to the server unread."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from .config import Project
from .errors import ProjectError

if TYPE_CHECKING:
    from packaging.requirements import Requirement

ADK = "ibm-watsonx-orchestrate"
#: The runtime is embedded, and IBM's CLI adds its own version of the ADK.
SUPPLIED = frozenset({"wxokit", ADK, f"{ADK}-clients", f"{ADK}-core"})
_PLATFORM = {
    "os_name": "posix",
    "sys_platform": "linux",
    "platform_system": "Linux",
    "python_version": "3.12",
    "python_full_version": "3.12.0",
}


def requirements_files(project: Project, tool_file: Path) -> list[Path | None]:
    """Where a tool's requirements may be, in the order in which to try them.

    The file that `wxokit.toml` names, or else the nearest from the tool's folder up. One at the root of a larger
    project is usually its backend's, so it is taken only if the tool cannot do without.
    """
    nearby = (folder / "requirements.txt" for folder in tool_file.parents if folder.is_relative_to(project.root))
    if named := project.settings(tool_file).requirements:
        return [named]
    nearest = next((path for path in nearby if path.is_file()), None)
    return [None, nearest] if nearest and nearest.parent == project.root != tool_file.parent else [nearest]


def logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line that says something, with its number. Comments and hashes are dropped, and continued lines joined."""
    held, first = "", 0
    for number, physical in enumerate([*re.split(r"\r\n?|\n", text), ""], 1):
        first = first if held else number
        held += re.sub(r"(?:^|\s)#.*", "", physical).strip()
        if held.endswith("\\"):
            held = held[:-1] + " "
            continue
        line, held = re.sub(r"\s--hash[= ]\S+", "", held).strip(), ""
        if line:
            yield first, line


def included_file(line: str, path: Path) -> Path | None:
    included = re.fullmatch(r"(?:-r\s*|--requirement[= ]\s*)([^\0]+)", line)
    return Path(os.path.realpath(path.parent / included[1].replace("\\", "/"))) if included else None


def is_index_option(line: str) -> bool:
    return re.fullmatch(r"(?:-i|--index-url|--extra-index-url)[= ]\s*https?://[^\s@?]+", line) is not None


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def parse_requirement(line: str) -> "Requirement | None":
    """The requirement, or None if its marker leaves it out on the platform."""
    from packaging.requirements import Requirement

    if line.startswith("-"):
        raise ProjectError(
            f"{line.split()[0].split('=')[0]} cannot go to the platform. List packages as name==version. "
            "The only options are -r, and an index URL with no credentials in it."
        )
    try:
        requirement = Requirement(line)
        applies = not requirement.marker or requirement.marker.evaluate(_PLATFORM)
    except (ValueError, KeyError, RecursionError):
        raise ProjectError("this is not a requirement. Write it as name==version.") from None
    if requirement.url and canonical(requirement.name) not in SUPPLIED:
        raise ProjectError(f"{requirement.name} comes from a URL. The platform needs name==version.")
    return requirement if applies else None


def exact_version(requirement: "Requirement") -> str | None:
    exact = (each.version for each in requirement.specifier if each.operator in ("==", "==="))
    return next((version for version in exact if "*" not in version), None)
