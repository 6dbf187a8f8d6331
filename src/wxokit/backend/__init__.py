"""Makes tools of a FastAPI app's operations, and one durable tool of a flow of steps."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wxokit.runtime.steps import idempotency_key as idempotency_key
    from wxokit.runtime.steps import step as step

    from .approvals import approval as approval
    from .approvers import Approver as Approver
    from .approvers import Person as Person
    from .exposure import expose as expose
    from .meta_tools import meta_tool as meta_tool
    from .mounting import mount_timeline as mount_timeline
    from .outcomes import Rejected as Rejected
    from .outcomes import Run as Run
    from .outcomes import RunError as RunError
    from .outcomes import StepError as StepError
    from .spec import build_public_spec as build_public_spec

_HOMES = {
    "Approver": ".approvers",
    "Person": ".approvers",
    "Rejected": ".outcomes",
    "Run": ".outcomes",
    "RunError": ".outcomes",
    "StepError": ".outcomes",
    "approval": ".approvals",
    "build_public_spec": ".spec",
    "expose": ".exposure",
    "idempotency_key": "..runtime.steps",
    "meta_tool": ".meta_tools",
    "mount_timeline": ".mounting",
    "step": "..runtime.steps",
}

if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOMES[name], __name__), name)
