"""Makes tools of a FastAPI app's operations."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .exposure import expose as expose
    from .spec import build_public_spec as build_public_spec

_HOMES = {"build_public_spec": "spec", "expose": "exposure"}

if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)
