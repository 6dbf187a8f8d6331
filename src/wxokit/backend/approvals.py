"""`approval`, where a run waits for a person."""

from datetime import timedelta
from typing import TYPE_CHECKING, cast

from wxokit.runtime.errors import DefinitionError
from wxokit.runtime.steps import current_recorder

from .outcomes import Decision

if TYPE_CHECKING:
    from .execution import Execution

_LONGEST = timedelta(days=366)


def approval(question: str, details: object = None, *, expires: timedelta = timedelta(days=7)) -> Decision:
    """Stop the run until a person approves. It holds no thread meanwhile, and goes on by replaying its steps.

    Args:
        question: What the approver is asked.
        details: Data that helps to decide. It is shown redacted.
        expires: How long the question stays open.

    Raises:
        Rejected: A person said no, or nobody said yes in time.
    """
    recorder = current_recorder.get()
    if recorder is None:
        raise DefinitionError("approval() belongs in a meta-tool's own body, and not in a step or a Python tool.")
    if not isinstance(question, str) or not question.strip():
        raise DefinitionError("approval() needs a question, as text.")
    if not isinstance(expires, timedelta) or not timedelta(0) < expires <= _LONGEST:
        raise DefinitionError("approval() needs `expires` as a timedelta of up to a year, such as timedelta(days=2).")
    return cast("Execution", recorder).approval(question, details, expires.total_seconds())
