"""Makes a developer's environment look like the platform's, where only a tool's requirements are installed."""

import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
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


@contextmanager
def only_importable(allowed: Collection[str]) -> Iterator[None]:
    """Allow the standard library and these top-level packages, even if others are loaded already.

    On the way out, everything that a built file put into the import system is removed.
    """
    hidden = {
        name: sys.modules.pop(name)
        for name, module in list(sys.modules.items())
        if not _is_allowed(name, allowed) and getattr(module, "__spec__", None)
    }
    search_path = sys.path.copy()
    sys.meta_path[:] = [_Filtered(finder, allowed) for finder in sys.meta_path]
    try:
        yield
    finally:
        finders = [finder.finder if isinstance(finder, _Filtered) else finder for finder in sys.meta_path]
        sys.meta_path[:] = [finder for finder in finders if not type(finder).__module__.startswith("wxokit.")]
        sys.path[:] = search_path
        for name in [name for name in sys.modules if name.startswith("_wxokit_")]:
            del sys.modules[name]
        sys.modules.update(hidden)
