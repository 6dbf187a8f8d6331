"""Findings as JSON, as SARIF 2.1.0 and as GitHub's workflow commands."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from wxokit import __version__

from ..findings import Finding
from ..rules import catalogue

_SARIF_LEVELS = {"error": "error", "warning": "warning", "hint": "note"}
_GITHUB_LEVELS = {"error": "error", "warning": "warning", "hint": "notice"}
_FIELDS = ("rule", "severity", "path", "line", "column", "message", "adk_refuses", "end_line", "end_column")


def as_json(findings: Sequence[Finding]) -> dict[str, Any]:
    return {
        "findings": [
            {name: getattr(each, name) for name in _FIELDS}
            | {"fix": each.fix and ("safe" if each.fix.safe else "unsafe")}
            for each in findings
        ]
    }


def as_sarif(findings: Sequence[Finding]) -> dict[str, Any]:
    used = {name: index for index, name in enumerate(sorted({each.rule for each in findings}))}
    rules = [
        {
            "id": rule.id,
            "shortDescription": {"text": rule.summary},
            "fullDescription": {"text": " ".join(rule.why.split())},
            "help": {"text": " ".join(rule.why.split())},
            "defaultConfiguration": {"level": _SARIF_LEVELS[rule.severity]},
            "properties": {"tags": [rule.group]},
        }
        for rule in (catalogue()[name] for name in used)
    ]
    results = [
        {
            "ruleId": each.rule,
            "ruleIndex": used[each.rule],
            "level": _SARIF_LEVELS[each.severity],
            "message": {"text": each.message},
            "locations": [{"physicalLocation": _location(each)}],
            "properties": {"adk_refuses": each.adk_refuses},
        }
        for each in findings
    ]
    driver = {"name": "wxokit", "version": __version__, "rules": rules}
    return {
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "columnKind": "unicodeCodePoints", "results": results}],
    }


def _location(finding: Finding) -> dict[str, Any]:
    path = Path(finding.path)
    uri = path.as_uri() if path.is_absolute() else quote(finding.path, errors="surrogateescape")
    region = {"startLine": finding.line, "startColumn": finding.column}
    return {
        "artifactLocation": {"uri": uri},
        "region": region | {"endLine": finding.end_line, "endColumn": finding.end_column},
    }


def as_annotation(finding: Finding) -> str:
    """The escapes keep a file's text from ending the command or starting another."""
    message = finding.message.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
    path = finding.path.translate({ord(each): f"%{ord(each):02X}" for each in "%\r\n:,"})
    place = f"line={finding.line},endLine={finding.end_line}"
    # GitHub takes columns only within one line.
    place += f",col={finding.column},endColumn={finding.end_column}" * (finding.line == finding.end_line)
    return f"::{_GITHUB_LEVELS[finding.severity]} file={path},{place},title={finding.rule}::{message}"
