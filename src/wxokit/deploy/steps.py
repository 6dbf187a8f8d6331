"""A plan, and the steps that it is made of."""

import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal, Self

from wxokit.adk.refusals import AdkError
from wxokit.adk.tenant import Json, Tenant
from wxokit.build.archives import unzipped

from .fields import Change
from .sources import TRACE, Sources
from .state import Ref, State

#: `resend` is a write whose need cannot be told, since the tenant does not show what it has.
#: `skip` leaves out something that the project gives.
Action = Literal["create", "update", "replace", "resend", "skip", "unchanged"]

#: The order of applying. Each begins when the one before has ended.
ORDER = ("connection", "credentials", "toolkit", "tool", "knowledge_base", "agent", "release", "file")
#: Seconds between two looks at something that the tenant is working on.
POLL = 2.0


@dataclass
class Step:
    """Among steps of one kind, a lower `level` goes first. `needs` maps each flag that it takes to the reason."""

    kind: str
    name: str
    action: Action = "unchanged"
    run: Callable[[], None] | None = None
    changes: list[Change] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    needs: dict[str, str] = field(default_factory=dict)
    level: int = 0
    outcome: Literal["applied", "failed", "not applied"] | None = None
    error: str | None = None

    @property
    def ref(self) -> Ref:
        return Ref(self.kind, self.name)

    @property
    def stage(self) -> tuple[int, int]:
        return ORDER.index(self.kind), self.level

    def skipped(self, reason: str) -> Self:
        self.action = "skip"
        self.notes.append(reason)
        return self

    def guard_blanks(self, but: tuple[str, ...] = ()) -> None:
        if blanked := [change.field for change in self.changes if change.blanks and not change.field.endswith(but)]:
            self.needs["--clear-fields"] = f"this blanks {', '.join(blanked)}"


@dataclass
class Plan:
    """`flags` are those of the command that permit something. `bound` are the connections that will be in use."""

    sources: Sources
    state: State
    flags: frozenset[str]
    steps: list[Step] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    bound: set[Ref] = field(default_factory=set)
    interrupted: threading.Event = field(default_factory=threading.Event)

    @property
    def tenant(self) -> Tenant:
        return self.state.tenant

    @property
    def is_live(self) -> bool:
        return "--live" in self.flags

    @property
    def writes(self) -> list[Step]:
        return [step for step in self.steps if step.run]

    @property
    def has_drift(self) -> bool:
        return any(step.action not in ("unchanged", "resend", "skip") for step in self.steps)

    def add(self, steps: Iterable[Step]) -> None:
        for step in steps:
            self.steps.append(step)
            for flag, reason in step.needs.items():
                if flag not in self.flags:
                    self.problems.append(f"{step.ref}: {reason}. Pass {flag} to go ahead.")

    def connections(self, declared: Json, held: Json, *, observable: bool) -> Json:
        """What a tool or a toolkit is to be bound to. `held` is the part of the tenant's that has its connections."""
        kept = {key: ref for key, ref in (held.get("connections") or {}).items() if ref == TRACE or not declared}
        return declared | kept | ({TRACE.name: TRACE} if observable and TRACE.name in self.sources.connections else {})

    def has_code(self, kind: str, id: str, archive: bytes) -> bool:
        return unzipped(self.tenant.download(kind, id))[0] == unzipped(archive)[0]

    def wait_until(self, is_over: Callable[[], bool], seconds: float, what: str) -> None:
        deadline = time.monotonic() + seconds
        while not is_over():
            if time.monotonic() > deadline or self.interrupted.wait(POLL):
                raise AdkError(f"{what} has not ended in time. Deploy again to go on waiting.")
