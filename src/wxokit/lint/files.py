"""One file under lint: its text, what it defines and uses, and what has been found in it."""

import os
import re
from bisect import bisect_right
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from wxokit.project.adk_documents import Document, Span
from wxokit.project.config import Project
from wxokit.project.errors import ProjectError

from .findings import Finding, Fix, Severity
from .rules import rule_ids
from .secrets import Secrets
from .settings import Settings

if TYPE_CHECKING:
    from collections.abc import Callable

_SUPPRESSION = re.compile(r"#[ \t]*wxokit:[ \t]*ignore(-file)?(?:[ \t]*\[([^\]\r\n]*)\])?")
_LINE_END = re.compile(r"\r\n?|\n")


@dataclass(eq=False)
class Scope:
    """The files among which names are looked up. It is `configured` if its root holds a `wxokit.toml`."""

    project: Project
    settings: Settings
    configured: bool
    #: The names of its Python modules and folders.
    modules: set[str] = field(default_factory=set)
    #: Whether its backend repairs arguments, with `expose` or with validators of its own.
    backend_coerces: bool = False


class Subject(Protocol):
    """Something in a file that a finding can point at."""

    @property
    def file(self) -> "File": ...

    def report(
        self, rule: str, problem: str, remedy: str, *, fix: Fix | None = ..., at_most: Severity = ...
    ) -> None: ...


class Definition(NamedTuple):
    """A tool, agent, knowledge base, connection or toolkit. It is not `sure` if only a script or a guess gives it."""

    kind: str
    name: str
    subject: Subject
    sure: bool = True
    detail: Any = None


#: What a scenario expects of its agent.
RUN_LOCALLY = ("local",)


class Reference(NamedTuple):
    """`expects` narrows what the name must be: the types of a connection, a plug-in's phase, or `RUN_LOCALLY`."""

    kind: str
    name: str
    subject: Subject
    expects: tuple[str, ...] = ()


class _Raw(NamedTuple):
    span: Span
    rule: str
    problem: str
    remedy: str
    refuses: bool
    severity: Severity
    fix: Fix | None


class File:
    """`local` is its path from the root, and `shown` from where the user is. Only a `chosen` file gets findings."""

    def __init__(self, scope: Scope, local: str, shown: str, *, chosen: bool) -> None:
        self.scope, self.local, self.shown, self.chosen = scope, local, shown, chosen
        self.location = os.path.join(scope.project.root, local)
        self.text = ""
        #: The bytes that `text` came from, if writing it back would give them again.
        self.data: bytes | None = None
        self.parse: Callable[[str], Document] | None = None
        self.definitions: list[Definition] = []
        self.references: list[Reference] = []
        self.secrets = Secrets()
        self.raw: list[_Raw] = []

    @cached_property
    def path(self) -> Path:
        return Path(self.location)

    @property
    def folder_name(self) -> str:
        return os.path.basename(os.path.dirname(self.location))

    @property
    def is_json(self) -> bool:
        return self.local.lower().endswith(".json")

    @cached_property
    def document(self) -> Document:
        """Positions take many times a file's size, so they are dropped after its own checks, and read again at need."""
        assert self.parse
        return self.parse(self.text)

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(match.end() for match in _LINE_END.finditer(self.text))]

    @cached_property
    def newline(self) -> str:
        return match[0] if (match := _LINE_END.search(self.text)) else "\n"

    def line_of(self, offset: int) -> int:
        return bisect_right(self.line_starts, offset)

    def line_span(self, line: int) -> Span:
        start = self.line_starts[min(line, len(self.line_starts)) - 1]
        return start, end.start() if (end := _LINE_END.search(self.text, start)) else len(self.text)

    def wants(self, rule: str) -> bool:
        return self.chosen and self.scope.settings.severity(rule, self.local, "error") is not None

    def add(
        self,
        span: Span,
        rule: str,
        problem: str,
        remedy: str,
        *,
        refuses: bool = False,
        fix: Fix | None = None,
        at_most: Severity = "error",
    ) -> None:
        if self.chosen and (severity := self.scope.settings.severity(rule, self.local, at_most)):
            self.raw.append(_Raw(span, rule, problem, remedy, refuses, severity, fix if self.data else None))

    def is_suppressed(self, rule: str, offset: int) -> bool:
        suppressed = self._suppressed
        return bool(suppressed) and any(rule in suppressed.get(line, ()) for line in (0, self.line_of(offset)))

    @cached_property
    def _suppressed(self) -> dict[int, frozenset[str]]:
        """The rules that comments switch off on each line. Line 0 stands for the whole file."""
        found: dict[int, frozenset[str]] = {}
        for comment in _SUPPRESSION.finditer(self.text):
            rules: frozenset[str] = frozenset()
            if not (names := re.findall(r"[^\s,]+", comment[2] or "")):
                remedy = "Write it as `# wxokit: ignore[rule]`."
                self.add(comment.span(), "bad-suppression", "This comment names no rule.", remedy)
            for name in names:
                try:
                    rules |= rule_ids([name])
                except ProjectError as error:
                    self.add(comment.span(), "bad-suppression", "This comment suppresses nothing.", str(error))
            line = self.line_of(comment.start())
            if comment[1]:
                line = 0
            elif not self.text[self.line_starts[line - 1] : comment.start()].strip():
                line += 1
                while line < len(self.line_starts) and self.text[slice(*self.line_span(line))].lstrip()[:1] == "#":
                    line += 1
            found[line] = found.get(line, frozenset()) | rules
        return found

    def findings(self) -> list[Finding]:
        if self.chosen and "wxokit:" in self.text:
            self._suppressed  # noqa: B018 - reading the comments reports the wrong ones
        # A value that aliases or references repeat is met once for each use.
        unique = {(raw.span, raw.rule, raw.problem): raw for raw in self.raw}
        ordered = sorted(unique.values(), key=lambda raw: raw[:3])
        return [self._finding(raw) for raw in ordered if not self.is_suppressed(raw.rule, raw.span[0])]

    def _finding(self, raw: _Raw) -> Finding:
        start, end = raw.span
        line, end_line = self.line_of(start), self.line_of(end)
        first = self.line_starts[line - 1]
        # Minified JSON is one line of megabytes.
        excerpt = self.text[slice(*self.line_span(line))] if self._is_short(line) else ""
        return Finding(
            rule=raw.rule,
            severity=raw.severity,
            path=self.shown,
            line=line,
            column=start - first + 1,
            end_line=end_line,
            end_column=end - self.line_starts[end_line - 1] + 1,
            problem=self.secrets.hidden(raw.problem, is_code=True),
            remedy=self.secrets.hidden(raw.remedy, is_code=True),
            adk_refuses=raw.refuses,
            excerpt=self.secrets.hidden(excerpt, is_code=self.local.endswith(".py")),
            fix=raw.fix,
        )

    def _is_short(self, line: int) -> bool:
        end = self.line_starts[line] if line < len(self.line_starts) else len(self.text)
        return end - self.line_starts[line - 1] < 2000


class Spot(NamedTuple):
    """A stretch of a file's text."""

    file: File
    span: Span

    def report(
        self,
        rule: str,
        problem: str,
        remedy: str,
        *,
        refuses: bool = False,
        fix: Fix | None = None,
        at_most: Severity = "error",
    ) -> None:
        self.file.add(self.span, rule, problem, remedy, refuses=refuses, fix=fix, at_most=at_most)
