"""The catalogue of rules, which `rules.toml` holds."""

import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from wxokit.project.errors import ProjectError, suggest

from .findings import Severity

GROUPS = {
    "files": "Files",
    "refused": "What IBM's CLI refuses",
    "mangled": "What IBM's CLI accepts, and then drops or changes",
    "project": "Across files",
    "production": "Faults in production",
    "checklist": "The pre-merge checklist",
}


@dataclass(frozen=True)
class Rule:
    """With `checklist = true` in the settings, a `checklist` rule is an error. An `optional` one is off without it."""

    id: str
    group: str
    severity: Severity
    why: str
    bad: str
    good: str
    checklist: bool = False
    optional: bool = False
    fix: str = ""

    @property
    def summary(self) -> str:
        return re.split(r"(?<=\.)\s", self.why, maxsplit=1)[0].replace("\n", " ")


@cache
def catalogue() -> dict[str, Rule]:
    groups = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {name: Rule(name, group, **fields) for group, rules in groups.items() for name, fields in rules.items()}


def rule_ids(names: Iterable[str]) -> frozenset[str]:
    """The rules that these ids and groups stand for."""
    found: set[str] = set()
    for name in names:
        rules = catalogue().values()
        meant = {rule.id for rule in rules if name in (rule.id, rule.group, "all", rule.checklist and "checklist")}
        if not meant:
            raise ProjectError(f"There is no rule {name}. {suggest(name, [*catalogue(), *GROUPS])}")
        found |= meant
    return frozenset(found)
