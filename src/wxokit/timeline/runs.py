"""What the timeline needs of meta-tools, which live in a layer above it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Protocol

RunState = Literal["waiting", "failed"]


@dataclass(frozen=True, kw_only=True)
class Run:
    """A run that needs a person. All of it is shown, so `message` and `details` are redacted already."""

    id: str
    tool: str
    state: RunState
    #: When it began to wait, or failed. Times carry their zone.
    since: datetime
    #: What the approver is asked, or the error.
    message: str
    #: The approval that waits, or the step that failed.
    step: str | None = None
    #: Tells this approval from the run's others. `decide` gets it back, so a stale page cannot decide a later one.
    approval_id: str | None = None
    case_id: str | None = None
    trace_id: str | None = None
    #: Plain JSON that helps to decide.
    details: object = None
    expires: datetime | None = None


class RunStateError(Exception):
    """The run is unknown, decided already, expired or not failed. The message says which, and is shown as it is."""


class Runs(Protocol):
    """The methods may block, and are called from several threads."""

    def find(self, state: RunState, *, case_id: str | None = None, limit: int = 50, offset: int = 0) -> Sequence[Run]:
        """One page of the runs in this state, in a stable order."""

    def decide(
        self, run_id: str, *, approved: bool, approver: str, comment: str | None = None, approval_id: str | None = None
    ) -> None:
        """Approve or reject, in the name of a person whose token the caller has checked."""

    def resume(self, run_id: str, *, by: str) -> None:
        """Let a failed run go on from the step that failed."""
