"""What is installed here, and what each installed package brings with it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from wxokit.project.requirements import ADK


@dataclass(frozen=True)
class Distribution:
    name: str
    version: str
    requires: tuple[str, ...]
    modules: frozenset[str]

    def needs(self, extras: Iterable[str] = ()) -> list[Requirement]:
        wanted = ["", *extras]
        # Most lines are for extras that nobody asked for, and parsing one is slow.
        parsed = [Requirement(line) for line in self.requires if len(wanted) > 1 or "extra ==" not in line]
        return [each for each in parsed if not each.marker or any(each.marker.evaluate({"extra": x}) for x in wanted)]


@cache
def installed(name: str) -> Distribution | None:
    try:
        found = metadata.distribution(name)
    except metadata.PackageNotFoundError:
        return None
    modules = set(re.findall(r"(?m)^(\w+)(?:/|\.(?:py|[\w.-]*so|[\w.-]*pyd),)", found.read_text("RECORD") or ""))
    modules |= set((found.read_text("top_level.txt") or "").split())
    fields = found.metadata
    requires = tuple(fields.get_all("Requires-Dist") or ())
    return Distribution(canonicalize_name(name), fields["Version"], requires, frozenset(modules))


def closure(requirements: Iterable[Requirement]) -> dict[str, Distribution]:
    """The installed ones among these requirements, and all that they depend on."""
    found: dict[str, Distribution] = {}
    seen, pending = set(), list(requirements)
    while pending:
        requirement = pending.pop()
        name = canonicalize_name(requirement.name)
        key = name, frozenset(requirement.extras)
        if key not in seen and (distribution := installed(name)):
            seen.add(key)
            found[name] = distribution
            pending += distribution.needs(requirement.extras)
    return found


@cache
def adk_closure() -> dict[str, Distribution]:
    return closure([Requirement(ADK)])


def provider_of(module: str) -> Distribution | None:
    """The installed package that a top-level module comes from."""
    names = metadata.packages_distributions().get(module)
    return installed(canonicalize_name(names[0])) if names else None
