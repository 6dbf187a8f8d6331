"""Findings for a terminal."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from unicodedata import east_asian_width

from wxokit.timeline.text import printable

from .. import Change, Report
from ..findings import SEVERITIES, Finding, Fix
from ..rules import Rule

#: Gives text a colour, or leaves it as it is.
Paint = Callable[[str, str], str]

_COLOURS = {"error": "red", "warning": "yellow", "hint": "cyan"}
_WIDEST = 110


def unpainted(text: str, colour: str) -> str:
    return text


def _line(text: str) -> str:
    return printable(text).replace("\n", "\\n")


def _width(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (east_asian_width(each) in "WF") for each in text)


def render(finding: Finding, paint: Paint = unpainted) -> str:
    colour, margin = _COLOURS[finding.severity], " " * len(str(finding.line))
    heading = paint(f"{finding.severity}[{finding.rule}]", colour)
    lines = [f"{_line(finding.path)}:{finding.line}:{finding.column}: {heading} {_line(finding.problem)}"]
    if finding.excerpt.strip():
        text, start = finding.excerpt.replace("\t", " "), finding.column - 1
        end = finding.end_column - 1 if finding.end_line == finding.line else len(text)
        left = start - 30 if min(end, start + 30) > _WIDEST else 0
        before, marked = _line(text[left:start]), _line(text[start : min(end, left + _WIDEST)])
        shown = "…" * bool(left) + _line(text[left : left + _WIDEST]) + "…" * (len(text) > left + _WIDEST)
        marks = " " * (_width(before) + bool(left)) + paint("^" * max(_width(marked), 1), colour)
        lines += [f" {finding.line} | {shown}", f" {margin} | {marks}"]
    notes = [_line(finding.remedy), *["IBM's CLI refuses this file."] * finding.adk_refuses]
    if finding.fix:
        notes.append(f"{_option(finding.fix)} can {_line(finding.fix.title)}.")
    return "\n".join([*lines, f" {margin} = {' '.join(notes)}"])


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def summary(report: Report) -> str:
    if not report.files and not report.findings:
        return "No agent, connection, toolkit, knowledge base, spec or tool was found."
    severities = Counter(each.severity for each in report.findings)
    found = ", ".join(counted(severities[each], each) for each in SEVERITIES if severities[each])
    fixes = Counter(_option(each.fix) for each in report.findings if each.fix)
    fixable = ", ".join(f"{number} with {option}" for option, number in sorted(fixes.items()))
    return f"{found or 'Nothing found'} in {counted(report.files, 'file')}." + (
        f" Fixable: {fixable}." if fixes else ""
    )


def _option(fix: Fix) -> str:
    return "--fix" if fix.safe else "--fix --unsafe-fixes"


def diff(change: Change) -> Iterator[str]:
    """A patch, in which any secret is starred out."""
    from .hunks import hunks

    before, after = (re.findall(r"[^\n]*\n|[^\n]+", each.decode()) for each in (change.before, change.after))
    yield from (f"--- a/{change.shown}\n", f"+++ b/{change.shown}\n")
    for mark, text in hunks(before, after):
        line = mark + change.secrets.hidden(text, is_code=change.shown.endswith(".py"))
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def explain(rule: Rule) -> str:
    """A rule's entry in the manual, in Markdown."""
    level = "off" if rule.optional else rule.severity
    facts = (
        f"Default: {level}."
        + " With `checklist = true`: error." * rule.checklist
        + f" Fix: {rule.fix}." * bool(rule.fix)
    )
    examples = [f"{title}:\n\n```\n{text.strip()}\n```" for title, text in (("Bad", rule.bad), ("Good", rule.good))]
    return "\n\n".join([f"### {rule.id}", rule.why.strip(), facts, *examples])
