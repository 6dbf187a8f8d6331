"""A tool's requirements, checked and pinned. The ADK passes any text on to the server unread."""

from collections.abc import Iterator
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from wxokit.project.documents import read_text, shown
from wxokit.project.errors import ProjectError
from wxokit.project.requirements import (
    SUPPLIED,
    exact_version,
    included_file,
    is_index_option,
    logical_lines,
    parse_requirement,
)

from .distributions import adk_closure, closure, installed, provider_of


class Requirements:
    """`lines` are what the platform installs. `modules` are the top-level packages that it will then have."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.warnings: list[str] = []
        self._absent: list[str] = []
        options, wanted = [], dict[str, tuple[Requirement, str]]()
        for line, where in _lines(path, ()) if path else ():
            if is_index_option(line):
                options.append(line)
            elif (requirement := _parse(line, where)) and (name := canonicalize_name(requirement.name)) not in SUPPLIED:
                if name in wanted:
                    requirement.specifier &= wanted[name][0].specifier
                    requirement.extras |= wanted[name][0].extras
                wanted[name] = requirement, where
        self.lines = options + [self._pin(name, *wanted[name]) for name in sorted(wanted)]
        self.distributions = adk_closure() | closure(requirement for requirement, _ in wanted.values())
        self.modules = frozenset[str]().union(*(each.modules for each in self.distributions.values()))

    def _pin(self, name: str, requirement: Requirement, where: str) -> str:
        here = installed(name)
        version = exact_version(requirement)
        if version is None:
            if here is None or not requirement.specifier.contains(here.version, prereleases=True):
                state = f"{here.version} is what is installed" if here else "it is not installed"
                raise ProjectError(
                    f"{where}: {requirement} has no exact version, and {state}. "
                    f"Write {name}==VERSION, or run `pip install -r {shown(self.path or Path())}`."
                )
            version = Version(here.version).public
        elif not requirement.specifier.contains(version, prereleases=True):
            raise ProjectError(f"{where}: no version satisfies {requirement}. Keep one line for {name}.")
        elif here is None:
            self._absent.append(name)
        elif not requirement.specifier.contains(here.version, prereleases=True):
            self.warnings.append(f"{where}: {name} is pinned to {version}, but was tried here with {here.version}.")
        for owner in filter(None, map(installed, sorted(SUPPLIED - {"wxokit"}))):
            for need in owner.needs() if name in adk_closure() else ():
                if canonicalize_name(need.name) == name and not need.specifier.contains(version, prereleases=True):
                    raise ProjectError(
                        f"{where}: {name}=={version} cannot be installed beside the ADK, which needs {need}. "
                        "Change the version, or remove the line: the ADK brings this package."
                    )
        extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
        return f"{name}{extras}=={version}"

    def provides(self, module: str) -> bool:
        """Whether the platform has this top-level module. A package that is absent here goes by its name."""
        return module in self.modules or (bool(self._absent) and canonicalize_name(module) in self._absent)

    def explain_missing(self, module: str) -> str:
        """Why the platform could not import this module, and what to do."""
        top = module.partition(".")[0]
        listing = shown(self.path) if self.path else "a requirements.txt beside the tool"
        # Many packages share a first name such as `google`, so an absent requirement is the likelier source.
        if (provider := provider_of(top)) and (not self._absent or provider.name == canonicalize_name(top)):
            return (
                f"{top} is installed here, but not on the platform. "
                f"Add {provider.name}=={provider.version} to {listing}."
            )
        if self._absent:
            return (
                f"{module} cannot be found, and these requirements are not installed here: {', '.join(self._absent)}. "
                f"Run `pip install -r {listing}`, since a build is proved by loading it."
            )
        return (
            f"{module} is not in the project, the requirements or Python 3.12. "
            f"Correct the name, or install its package and add it to {listing}."
        )


def _lines(path: Path, including: tuple[Path, ...]) -> Iterator[tuple[str, str]]:
    """Each line that says something, and where it is, with `-r` followed."""
    for number, line in logical_lines(read_text(path)):
        where = f"{shown(path)}:{number}"
        if other := included_file(line, path):
            if other in (*including, path):
                raise ProjectError(f"{where}: {shown(other)} includes itself. Remove this line.")
            yield from _lines(other, (*including, path))
        else:
            yield line, where


def _parse(line: str, where: str) -> Requirement | None:
    try:
        return parse_requirement(line)
    except ProjectError as error:
        raise ProjectError(f"{where}: {error}") from None
