"""What comes of a meta-tool's run, as its caller and its own code see it."""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field
from starlette.exceptions import HTTPException

from wxokit.runtime.errors import ToolError

Status = Literal["running", "waiting", "completed", "failed", "rejected", "expired"]


class Run[T](BaseModel):
    """Where a run stands."""

    model_config = ConfigDict(ser_json_bytes="base64")

    key: str = Field(description="What the run is known by.")
    status: Status = Field(description="Only `completed` means that the work is done.")
    message: str = Field(description="What happened, and what to do next.")
    approval_id: str | None = Field(None, description="The approval that a waiting run needs.")
    result: T | None = Field(None, description="The result of a completed run.")


@dataclass(frozen=True)
class Decision:
    """Who approved, and what they said."""

    by: str
    note: str


class RunError(ToolError, HTTPException):
    """A run failed, or cannot be started, found or decided. FastAPI answers with its `status_code` and message."""

    def __init__(self, status_code: int, message: str) -> None:
        HTTPException.__init__(self, status_code, message)

    def __str__(self) -> str:
        return self.detail


class StepError(ToolError):
    """A step failed. A meta-tool gets this in place of the step's own exception, which a replay could not raise."""

    def __init__(self, step: str, type: str, message: str) -> None:
        super().__init__(f"The step {step} failed. {type}: {message}")
        self.step = step
        self.type = type
        self.message = message


class Rejected(Exception):
    """An approval was not given. `by` is None if its time ran out. Left uncaught, it ends the run."""

    def __init__(self, by: str | None, note: str) -> None:
        said = f": {note.rstrip('.')}" if note else ""
        super().__init__(f"{by} rejected it{said}." if by else "Nobody approved it in time.")
        self.by = by
        self.note = note
