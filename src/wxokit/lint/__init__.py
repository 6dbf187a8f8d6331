"""Finds a project's faults by reading it. It runs none of the project's code, and never imports the ADK."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from wxokit.project.errors import ProjectError, UsageError

from .discovery import Listing, list_projects
from .files import File
from .findings import Finding
from .rules import rule_ids
from .run import Run
from .secrets import Secrets
from .settings import Settings

__all__ = ["Change", "Finding", "Report", "lint"]

# A fix can uncover another, as quoting a response's code does its schema.
_MAX_ROUNDS = 10


class Change(NamedTuple):
    """A file as it is, and as the fixes leave it. `secrets` must not be shown."""

    path: Path
    shown: str
    before: bytes
    after: bytes
    secrets: Secrets


@dataclass
class Report:
    """With fixes, `findings` are those that would remain once `changes` are saved."""

    findings: list[Finding] = field(default_factory=list)
    files: int = 0
    changes: list[Change] = field(default_factory=list)


def lint(
    paths: Sequence[Path],
    *,
    select: Sequence[str] = (),
    ignore: Sequence[str] = (),
    checklist: bool = False,
    fixes: Literal["none", "safe", "all"] = "none",
) -> Report:
    """Lint these files and folders. Nothing is written."""
    try:
        rule_ids([*select, *ignore])
    except ProjectError as error:
        raise UsageError(str(error)) from None
    options = partial(Settings.with_options, select=select, ignore=ignore, checklist=checklist)
    report = Report()
    for listing in list_projects(paths):
        changes: dict[Path, Change] = {}
        for rounds_left in reversed(range(_MAX_ROUNDS)):
            run = Run(listing, options, {path: change.after for path, change in changes.items()})
            found = {file: file.findings() for file in run.files()}
            if fixes == "none" or not rounds_left or not _fix(found, listing, changes, unsafe=fixes == "all"):
                break
        report.findings += [finding for findings in found.values() for finding in findings]
        report.files += len(run.checked)
        report.changes += changes.values()
    report.findings.sort(key=lambda finding: finding.path)
    return report


def _fix(found: dict[File, list[Finding]], listing: Listing, changes: dict[Path, Change], *, unsafe: bool) -> bool:
    """Add one round of fixes to the changes, and say whether there were any."""
    from .fixing import fixed

    any_fixed = False
    for file, findings in found.items():
        fixes = [each.fix for each in findings if each.fix and (unsafe or each.fix.safe)]
        if fixes and file.data and (after := fixed(file, fixes, partial(_faults, listing, file))):
            before = changes[file.path].before if file.path in changes else file.data
            changes[file.path] = Change(file.path, file.shown, before, after, file.secrets)
            any_fixed = True
    return any_fixed


def _faults(listing: Listing, file: File, data: bytes) -> int:
    """How many reasons IBM's CLI has to refuse these bytes or to drop a repeated key, whatever is ignored."""
    run = Run(Listing(listing.root, {file.local: True}, {file.local}), lambda _: Settings(), {file.path: data})
    checked = run.check(file.local)
    # A text that does not parse hides all its other faults.
    faults = [raw.rule for raw in checked.raw if raw.refuses or raw.rule == "duplicate-key"] if checked else []
    return len(faults) + 10**9 * faults.count("syntax-error")
