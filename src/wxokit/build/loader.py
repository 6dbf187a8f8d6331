"""Runs a tool's source, with the modules that it imports, out of one built file.

This file's text is the head of every built file, so it needs the standard library alone.

The embedded modules live under a top-level name that no other built file has, and only their own `import` statements
and `import_module` are redirected there. So two built files in one process never see each other's helpers, nor an
installed wxokit.
"""

import builtins
import gc
import importlib
import linecache
import os
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import resolve_name
from types import ModuleType, SimpleNamespace
from typing import Any


class CollectorPaused:
    """Imports make little garbage, and looking for it costs half as much as compiling the runtime does."""

    def __enter__(self) -> None:
        self.was_enabled = gc.isenabled()
        gc.disable()

    def __exit__(self, *_: object) -> None:
        if self.was_enabled:
            gc.enable()


def calling_bundle() -> Any:
    """The bundle whose code is nearest on the stack."""
    frame: Any = sys._getframe()
    while frame and "__wxokit_bundle__" not in frame.f_builtins:
        frame = frame.f_back
    return frame and frame.f_builtins["__wxokit_bundle__"]


class StandIn(ModuleType):
    """What a library gets when it imports a project's module by name, as pickle does to find a class.

    That name is the whole process's, so each built file that reads from it gets its own module's attribute.
    """

    def __getattr__(self, name: str) -> Any:
        bundle = calling_bundle()
        if not bundle or self.__name__.partition(".")[0] not in bundle.homes:
            raise AttributeError(name)
        return getattr(bundle.import_module(self.__name__), name)


class Bundle:
    """`modules` maps a dotted name to its file's path in the project and its source. A package's file is `__init__.py`.

    `homes` says where among them each top-level import leads. `base` is the project folder that the built file's own
    folder stands for, which is how data files are found from `__file__`.
    """

    def __init__(
        self,
        namespace: dict[str, Any],
        entry: str,
        base: str,
        homes: dict[str, str],
        modules: dict[str, tuple[str, str]],
    ) -> None:
        self.namespace = namespace
        self.entry = entry
        self.base = base
        self.homes = homes
        self.modules = modules
        self.folder = os.path.dirname(os.path.abspath(namespace.get("__file__", "x")))
        self.builtins = {**vars(builtins), "__import__": self.redirect, "__wxokit_bundle__": self}
        self.importlib = ModuleType("importlib")
        vars(self.importlib).update(import_module=self.import_module, __getattr__=importlib.__getattribute__)
        self.prefix = f"_wxokit_{entry.rpartition('.')[2]}"
        while self.prefix in sys.modules:
            self.prefix += "_"
        self.package = f"{self.prefix}.{entry}".rpartition(".")[0]

    def run(self, other_tool_files: list[str]) -> None:
        sys.meta_path.insert(0, self)
        import_module(f"{self.prefix}.wxokit.runtime.connections").export_key_values()
        # Through the import system, so that it runs once even if the package that holds it imports it.
        import_module(f"{self.prefix}.{self.entry}")
        if other_tool_files:
            # IBM's import publishes each tool that `dir()` lists. Those from other tool files are published there.
            homes = [f"{self.prefix}.{name}" for name in other_tool_files]
            foreign = {
                name
                for name, value in self.namespace.items()
                if hasattr(type(value), "__tool_spec__") and value.fn.__module__ in homes
            }
            self.namespace["__dir__"] = lambda: [name for name in self.namespace if name not in foreign]

    def place(self, path: str) -> str:
        """Where a file of the project would be, among the data files."""
        relative = os.path.relpath(os.path.join(os.sep, path), os.path.join(os.sep, self.base))
        return os.path.normpath(os.path.join(self.folder, relative))

    def get_resource_reader(self, fullname: str) -> object:
        from importlib.readers import FileReader

        name = fullname.partition(".")[2]
        path = self.modules[name][0] if name in self.modules else "/".join([*name.split(".")[1:], "__init__.py"])
        return FileReader(SimpleNamespace(path=self.place(path)))  # type: ignore[arg-type]

    def execute(self, name: str, namespace: dict[str, Any]) -> None:
        path, source = self.modules[name]
        namespace["__file__"] = self.place(path)
        namespace["__builtins__"] = self.builtins
        lines = [line + "\n" for line in source.split("\n")]
        known: Any = linecache.cache.get(path, ())
        if len(known) == 4 and known[1] is None and known[2] != lines:
            path = f"{self.entry.rpartition('.')[2]}/{path}"  # another built file has another file at this path
        linecache.cache[path] = (len(source), None, lines, path)
        exec(compile(source, path, "exec", dont_inherit=True), namespace)

    def redirect(self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        if level and globals is self.namespace:
            globals = {"__package__": self.package}
        top, dot, rest = name.partition(".")
        # C code, such as pickle's, passes an empty list, and then looks the name up in `sys.modules`.
        if level or top not in self.homes or fromlist == []:
            module = builtins.__import__(name, globals, locals, fromlist, level)
            return self.importlib if module is importlib else module
        home = f"{self.prefix}.{self.homes[top]}"
        module = builtins.__import__(home + dot + rest, None, None, fromlist, 0)
        return module if fromlist else sys.modules[home]

    def import_module(self, name: str, package: str | None = None) -> ModuleType:
        # The tool's own file has no `__package__`.
        name = resolve_name(name, package or self.package)
        top, dot, rest = name.partition(".")
        return import_module(f"{self.prefix}.{self.homes[top]}{dot}{rest}" if top in self.homes else name)

    def find_spec(self, fullname: str, path: object = None, target: object = None) -> ModuleSpec | None:
        prefix, dot, name = fullname.partition(".")
        if prefix in self.homes and prefix != "wxokit" and calling_bundle() is self:
            is_carried = self.find_spec(f"{self.prefix}.{self.homes[prefix]}{dot}{name}")
            return ModuleSpec(fullname, self, is_package=True) if is_carried else None
        if prefix != self.prefix:
            return None
        if name in self.modules:
            is_package = self.modules[name][0].endswith("__init__.py")
        elif not name or any(other.startswith(name + ".") for other in self.modules):
            is_package = True
        else:
            return None
        return ModuleSpec(fullname, self, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        return None if spec.name.partition(".")[0] == self.prefix else StandIn(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__.partition(".")[2] if type(module) is not StandIn else None
        if name == self.entry:
            own = sys.modules.get(self.namespace.get("__name__", ""))
            if own and vars(own) is self.namespace:
                sys.modules[module.__name__] = own
            else:  # the host did not register the built file as a module
                vars(module)["__getattr__"] = self.entry_attribute
            # In the built file's own globals, since the platform looks the tool up there by name.
            self.execute(name, self.namespace)
        elif name in self.modules:
            self.execute(name, vars(module))

    def entry_attribute(self, name: str) -> Any:
        if name not in self.namespace:
            raise AttributeError(name)
        return self.namespace[name]
