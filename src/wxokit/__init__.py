"""Safe arguments and one JSON trace for IBM watsonx Orchestrate tools."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .runtime.answers import ServiceError as ServiceError
    from .runtime.coercion import Refusal as Refusal
    from .runtime.coercion import repair as repair
    from .runtime.destinations import AuditError as AuditError
    from .runtime.errors import DefinitionError as DefinitionError
    from .runtime.errors import ToolError as ToolError
    from .runtime.events import write_audit as write_audit
    from .runtime.field_validators import coerce_int as coerce_int
    from .runtime.field_validators import coerce_list as coerce_list
    from .runtime.services import service as service
    from .runtime.settings import setting as setting
    from .runtime.steps import idempotency_key as idempotency_key
    from .runtime.steps import step as step
    from .runtime.tool.decorator import observable_tool as observable_tool

__version__ = "0.1.0"

# Loaded on first use: the ADK alone takes half a second, and a built tool compiles each module that it imports.
_HOMES = {
    "AuditError": "destinations",
    "DefinitionError": "errors",
    "Refusal": "coercion",
    "ServiceError": "answers",
    "ToolError": "errors",
    "coerce_int": "field_validators",
    "coerce_list": "field_validators",
    "idempotency_key": "steps",
    "observable_tool": "tool.decorator",
    "repair": "coercion",
    "service": "services",
    "setting": "settings",
    "step": "steps",
    "write_audit": "events",
}

if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'wxokit' has no attribute {name!r}")
        found = globals()[name] = getattr(import_module(f".runtime.{_HOMES[name]}", __name__), name)
        return found
