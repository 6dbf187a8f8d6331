"""The `[lint]` table of `wxokit.toml`, and the command's options."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from wxokit.project.documents import Table
from wxokit.project.errors import ProjectError
from wxokit.project.ignores import matcher

from .findings import SEVERITIES, Severity
from .rules import catalogue, rule_ids

#: The keys of `[lint.external]`, and the kind of name that each lists.
EXTERNAL = {
    "tools": "tool",
    "agents": "agent",
    "knowledge_bases": "knowledge_base",
    "connections": "connection",
    "toolkits": "toolkit",
}
Matcher = Callable[[str], bool]


@dataclass(frozen=True)
class Settings:
    """`select` is None for the default rules. Paths are from the project's root."""

    checklist: bool = False
    select: frozenset[str] | None = None
    ignore: frozenset[str] = frozenset()
    exclude: Matcher | None = None
    ignore_in: tuple[tuple[Matcher, frozenset[str]], ...] = ()
    external: Mapping[str, list[str]] = field(default_factory=dict)

    def with_options(self, select: Iterable[str], ignore: Iterable[str], *, checklist: bool) -> "Settings":
        """What is selected on the command line runs, even if the file ignores it."""
        chosen = rule_ids(select)
        ignored = (self.ignore - (chosen & set(select))) | rule_ids(ignore)
        return replace(self, checklist=self.checklist or checklist, select=chosen or self.select, ignore=ignored)

    def severity(self, rule_id: str, path: str, at_most: Severity) -> Severity | None:
        """None if the rule is off for that file."""
        rule = catalogue()[rule_id]
        is_on = (self.checklist or not rule.optional) if self.select is None else rule_id in self.select
        if not is_on or rule_id in self.ignore or any(rule_id in ids and at(path) for at, ids in self.ignore_in):
            return None
        own = "error" if rule.checklist and self.checklist else rule.severity
        return max(own, at_most, key=SEVERITIES.index)

    def is_external(self, kind: str, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.external.get(kind, ()))


def read_settings(table: Table) -> Settings:
    table.allow("checklist", "select", "ignore", "exclude", "ignore_in", "external")
    external, ignore_in = table.table("external"), table.table("ignore_in")
    external.allow(*EXTERNAL)
    if table.values.get("select") == []:
        raise table.error("is empty. Name a rule, or remove the key to run the default ones", "select")
    excluded = table.texts("exclude")
    return Settings(
        checklist=bool(table.get("checklist", bool)),
        select=_rules(table, "select") or None,
        ignore=_rules(table, "ignore"),
        exclude=_paths(excluded) if excluded else None,
        ignore_in=tuple((_paths([pattern]), _rules(ignore_in, pattern)) for pattern in ignore_in.values),
        external={kind: external.texts(key) for key, kind in EXTERNAL.items()},
    )


def _paths(patterns: list[str]) -> Matcher:
    matches = matcher(pattern.replace("\\", "/").removeprefix("./") for pattern in patterns)
    return lambda path: bool(matches(path))


def _rules(table: Table, key: str) -> frozenset[str]:
    names = table.texts(key)
    try:
        return rule_ids(names)
    except ProjectError as error:
        raise table.error(f"is wrong. {error}", key) from None
