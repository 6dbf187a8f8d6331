"""Follows a tool file's imports to the project modules that must travel with it."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from wxokit.project.documents import shown
from wxokit.project.errors import ProjectError
from wxokit.project.imports import STANDARD_LIBRARY, Import, named_import
from wxokit.project.python_files import import_roots, is_tool_file

from .requirements import Requirements
from .sources import Module, Sources

_LISTS_MODULES = re.compile(r"(?m)^[^#\n]*?\b(iter_modules|walk_packages)\((?:\w+\.)*__path__")


class Modules:
    """The files that one tool file needs. `pickled` are the names of the modules that its data refers to.

    `homes` maps each top-level name that is imported from the project to the file or folder that it means.
    `unmet` holds the imports that nothing provides, each with the file that it is in.
    """

    def __init__(self, entry: Path, sources: Sources, requirements: Requirements, pickled: Iterable[str]) -> None:
        self.carried: dict[Path, Module] = {}
        self.homes: dict[str, Path] = {}
        self.unmet: list[tuple[Path, Import]] = []
        self.uses_wxokit = False
        self._entry, self._sources, self._requirements = entry, sources, requirements
        self._root = sources.project.root
        self._roots = import_roots(entry, self._root)
        self._found_in: dict[str, Path] = {}
        self._pending = [entry]
        self._drain()
        for name in pickled:
            self._take(named_import(name, 1, optional=True, is_whole=True), entry)
        self._drain()

    def _drain(self) -> None:
        while self._pending:
            if (path := self._pending.pop()) not in self.carried:
                module = self.carried[path] = self._sources.module(path)
                _refuse_listing(module)
                for found in module.imports:
                    self._follow(found, module)

    def _follow(self, found: Import, importer: Module) -> None:
        top, *rest = found.module.split(".")
        if top == "wxokit" and not found.level:
            if rest[:1] not in ([], ["runtime"]):
                raise _error(importer, found, "a built tool carries only what `from wxokit import ...` gives.")
            self.uses_wxokit = True
        elif found.level and not _package(importer.path, found.level).is_relative_to(self._root):
            raise _error(importer, found, f"this relative import leaves the project, whose root is {self._root}.")
        elif not found.level and not top:
            self._follow_computed(found, importer)
        elif not self._take(found, importer.path):
            if found.level and not found.optional:
                raise _error(importer, found, f"there is no module {'.' * found.level}{found.module} beside this file.")
            if not (found.level or top in STANDARD_LIBRARY or top in self._requirements.modules):
                self.unmet.append((importer.path, found))

    def _follow_computed(self, found: Import, importer: Module) -> None:
        """An import whose name starts with no package: of those that start as it does, or that its file names."""
        beside = chain(self._entry.parent.iterdir(), importer.path.parent.iterdir())
        names = {path.stem for path in beside if path.name.startswith(found.start)} if found.start else importer.quoted
        guesses = [named_import(name, found.line, optional=True, is_whole=name[-1] != ".") for name in sorted(names)]
        taken = [self._take(each, importer.path) for each in guesses if each.module and not each.level]
        if found.start or any(taken):
            return
        others = set(self._sources.loaded_by(self._entry.parent, "", (), "") or ()) - {*self.carried, *self._pending}
        if any(path.name != "__init__.py" and not is_tool_file(path, self._root) for path in others):
            raise _error(
                importer,
                found,
                "this import's name is computed, so the build cannot tell which of the project's modules to carry. "
                'Start it with a fixed package, as in f"handlers.{name}", or use `import`.',
            )

    def _is_installed(self, top: str) -> bool:
        return top in STANDARD_LIBRARY or top == "wxokit" or self._requirements.provides(top)

    def _take(self, found: Import, importer: Path) -> bool:
        """Take what an import loads from the project, and say whether it is there."""
        top = found.module.partition(".")[0]
        if found.level:
            folder = _package(importer, found.level)
            self._pending += self._sources.loaded_by(folder, "", (), None) or ()
            return self._take_from(folder, found)
        # As in IBM's own import, what is installed comes before the project's files.
        if self._is_installed(top):
            return False
        if top in self._found_in:
            return self._take_from(self._found_in[top], found)
        for folder in chain(self._roots, [importer.parent], self._added_to_path()):
            if self._take_from(folder, found):
                self._found_in[top], self.homes[top] = folder, folder / top
                return True
        return False

    def _take_from(self, folder: Path, found: Import) -> bool:
        files = self._sources.loaded_by(folder, found.module, found.names, found.start)
        self._pending += files or ()
        return files is not None

    def _added_to_path(self) -> Iterator[Path]:
        """The project's folders that code which edits `sys.path` names."""
        words = {word for module in self.carried.values() if "sys.path" in module.text for word in module.quoted}
        yield from sorted(folder for word in words for folder in self._sources.folders.get(word, ()))


def _package(importer: Path, level: int) -> Path:
    return importer.parents[min(level, len(importer.parents)) - 1]


def _error(importer: Module, found: Import, problem: str) -> ProjectError:
    return ProjectError(f"{shown(importer.path)}:{found.line}: {problem}")


def _refuse_listing(module: Module) -> None:
    if "__path__" in module.text and (listing := _LISTS_MODULES.search(module.text)):
        line = module.text.count("\n", 0, listing.start()) + 1
        raise ProjectError(
            f"{shown(module.path)}:{line}: {listing[1]} would find nothing, since a built file's modules are not on "
            "disk. List their names in the code."
        )
