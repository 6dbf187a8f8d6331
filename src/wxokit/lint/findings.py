"""What lint reports, and the edits that mend it."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

Severity = Literal["error", "warning", "hint"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "hint")


class Edit(NamedTuple):
    """Replaces the characters from `start` up to `end`."""

    start: int
    end: int
    text: str


class Fix(NamedTuple):
    """It is `safe` if it keeps what the author meant, and changes nothing that works today."""

    title: str
    edits: tuple[Edit, ...]
    safe: bool


@dataclass(frozen=True)
class Finding:
    """Lines and columns start at 1, and count characters. `excerpt` is the line, with any secret hidden."""

    rule: str
    severity: Severity
    path: str
    line: int
    column: int
    end_line: int
    end_column: int
    problem: str
    remedy: str
    adk_refuses: bool
    excerpt: str
    fix: Fix | None

    @property
    def message(self) -> str:
        return f"{self.problem} {self.remedy}"
