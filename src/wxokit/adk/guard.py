"""Makes a developer's environment look like the platform's, where only a tool's requirements are installed."""

import sys
from collections.abc import Collection
from importlib.machinery import ModuleSpec
from typing import Any


class _Filtered:
    """A finder that cannot see some packages. To `importlib.util.find_spec` too, they are not there."""

    def __init__(self, finder: Any, allowed: Collection[str]) -> None:
        self.finder = finder
        self.allowed = allowed

    def find_spec(self, name: str, *args: Any, **kwargs: Any) -> ModuleSpec | None:
        return self.finder.find_spec(name, *args, **kwargs) if _is_allowed(name, self.allowed) else None

    def __getattr__(self, name: str) -> Any:
        return getattr(self.finder, name)


def _is_allowed(name: str, allowed: Collection[str]) -> bool:
    top = name.partition(".")[0]
    return top in allowed or top in sys.stdlib_module_names or top.startswith(("__", "_sysconfigdata"))


def allow_only(allowed: Collection[str]) -> None:
    """From now on allow the standard library and these top-level packages, even if others are loaded already."""
    for name, module in list(sys.modules.items()):
        if not _is_allowed(name, allowed) and getattr(module, "__spec__", None):
            del sys.modules[name]
    sys.meta_path[:] = [_Filtered(finder, allowed) for finder in sys.meta_path]
