"""Follows a tool file's imports to the project modules that must travel with it."""

import ast
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from wxokit.project.documents import shown
from wxokit.project.errors import ProjectError
from wxokit.project.files import walk
from wxokit.project.imports import COMPUTED, STANDARD_LIBRARY, Import, imports_in
from wxokit.project.python_files import Source, import_roots, read_source

from .requirements import Requirements


class Modules:
    """The files that one tool file needs.

    `homes` maps each top-level name that is imported from the project to the file or folder that it means.
    `unmet` holds the imports that nothing provides, each with where it is.
    """

    def __init__(self, entry: Path, root: Path, requirements: Requirements) -> None:
        self.sources: dict[Path, Source] = {}
        self.homes: dict[str, Path] = {}
        self.unmet: list[tuple[str, Import]] = []
        self.uses_wxokit = False
        self._entry = entry
        self._root = root
        self._requirements = requirements
        self._pending = [entry]
        while self._pending:
            path = self._pending.pop()
            if path not in self.sources:
                if not path.resolve().is_relative_to(root):
                    raise ProjectError(f"{shown(path)}: links to a file outside the project. Copy that file in.")
                source = self.sources[path] = read_source(path, compiled=True)
                for found in imports_in(source.tree):
                    self._follow(found, path)

    def _follow(self, found: Import, importer: Path) -> None:
        where = f"{shown(importer)}:{found.line}"
        parts = found.module.split(".") if found.module else []
        if found.level:
            folder = importer.parents[min(found.level, len(importer.parents)) - 1]
            if not folder.is_relative_to(self._root):
                raise ProjectError(f"{where}: this relative import leaves the project, whose root is {self._root}.")
            if not self._take(folder, parts, found.names) and not found.optional:
                raise ProjectError(f"{where}: there is no module {'.' * found.level}{found.module} beside this file.")
        elif parts[0] == "wxokit":
            if found.dynamic or parts[1:2] not in ([], ["runtime"]):
                raise ProjectError(f"{where}: a built tool carries only what `from wxokit import ...` gives.")
            self.uses_wxokit = True
        # As in IBM's own import, what is installed comes before the project's files.
        elif parts[0] not in STANDARD_LIBRARY and parts[0] not in self._requirements.modules:
            if self._take_absolute(parts, found.names, importer):
                if found.dynamic:
                    raise ProjectError(
                        f"{where}: import_module cannot reach a project module once built. Use `import`."
                    )
            else:
                self.unmet.append((where, found))

    def _take_absolute(self, parts: list[str], names: tuple[str, ...], importer: Path) -> bool:
        top = parts[0]
        folders = [self.homes[top].parent] if top in self.homes else []
        for folder in folders or chain(import_roots(self._entry, self._root), [importer.parent], self._added_to_path()):
            if self._take(folder, parts, names, relative=False):
                self.homes[top] = folder / top
                return True
        return False

    def _added_to_path(self) -> Iterator[Path]:
        """The project's folders that code which edits `sys.path` names."""
        texts = [source.text for source in self.sources.values() if "sys.path" in source.text]
        quoted = {word for text in texts for word in re.findall(r"""(?<=["'/\\])[\w.-]+(?=/?["'])""", text)}
        if quoted:
            yield from sorted(
                {
                    folder
                    for file in walk(self._root, ".py")
                    for folder in file.parents
                    if folder.name in quoted and folder.is_relative_to(self._root)
                }
            )

    def _take(self, folder: Path, parts: list[str], names: tuple[str, ...], *, relative: bool = True) -> bool:
        """Take the module at these parts below a folder, if there is one, with the packages on the way to it."""
        target = folder.joinpath(*parts)
        own = _file_of(target) if parts else _existing(target / "__init__.py")
        is_package = own is None or own.name == "__init__.py"
        if "*" in names and own and is_package:
            names = _exported(read_source(own))
        members = {name: _file_of(target / name) for name in names if is_package}
        # A folder with no Python in it, or none of the names asked for, only happens to share the name.
        if own is None and names == (COMPUTED,) and target.is_dir():
            return any(target.glob("*.py"))
        if own is None and not any(members.values()) and not any((target / name).is_dir() for name in names):
            return False
        packages = [folder.joinpath(*parts[:depth]) for depth in range(0 if relative else 1, len(parts) + 1)]
        inits = [_existing(package / "__init__.py") for package in packages]
        self._pending += filter(None, [*inits, own, *members.values()])
        return True


def _exported(source: Source) -> tuple[str, ...]:
    """The names in a package's `__all__`, which `import *` imports if they are submodules."""
    lists = [node for node in source.tree.body if ast.unparse(node).startswith("__all__")]
    return tuple(str(each.value) for node in lists for each in ast.walk(node) if isinstance(each, ast.Constant))


def _existing(path: Path) -> Path | None:
    return path if path.is_file() else None


def _file_of(module: Path) -> Path | None:
    return _existing(module / "__init__.py") or _existing(module.with_name(module.name + ".py"))
