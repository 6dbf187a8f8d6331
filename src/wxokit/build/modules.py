"""Follows a tool file's imports to the project modules that must travel with it."""

import sys
from pathlib import Path

from wxokit.project.documents import shown
from wxokit.project.errors import ProjectError
from wxokit.project.python_files import Source, import_roots, read_source

from .imports import Import, imports_in
from .requirements import Requirements

# The standard library of the platform's Python 3.12, whichever Python is building.
_GONE_BY_3_12 = {"asynchat", "asyncore", "distutils", "imp", "smtpd"}
_NEW_AFTER_3_12 = {"annotationlib", "compression"}
_GONE_AFTER_3_12 = {"aifc", "audioop", "cgi", "cgitb", "chunk", "crypt", "imghdr", "mailcap", "nntplib", "pipes"}
_GONE_AFTER_3_12 |= {"sndhdr", "sunau", "telnetlib", "uu", "xdrlib"}
STANDARD_LIBRARY = (sys.stdlib_module_names | _GONE_AFTER_3_12) - _GONE_BY_3_12 - _NEW_AFTER_3_12


class Modules:
    """The files that one tool file needs.

    `homes` maps each top-level name that is imported from the project to the file or folder that it means.
    """

    def __init__(self, entry: Path, root: Path, requirements: Requirements) -> None:
        self.sources: dict[Path, Source] = {}
        self.homes: dict[str, Path] = {}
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
                source = self.sources[path] = read_source(path)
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
            elif not found.optional:
                raise ProjectError(f"{where}: {self._requirements.explain_missing(found.module)}")

    def _take_absolute(self, parts: list[str], names: tuple[str, ...], importer: Path) -> bool:
        top = parts[0]
        folders = [self.homes[top].parent] if top in self.homes else []
        for folder in folders or [*import_roots(self._entry, self._root), importer.parent]:
            if self._take(folder, parts, names, relative=False):
                self.homes[top] = folder / top
                return True
        return False

    def _take(self, folder: Path, parts: list[str], names: tuple[str, ...], *, relative: bool = True) -> bool:
        """Take the module at these parts below a folder, if there is one, with the packages on the way to it."""
        target = folder.joinpath(*parts)
        own = _file_of(target) if parts else _existing(target / "__init__.py")
        is_package = own is None or own.name == "__init__.py"
        members = {name: _file_of(target / name) for name in names if is_package}
        # A folder with no Python in it, or none of the names asked for, only happens to share the name.
        if own is None and not any(members.values()) and not any((target / name).is_dir() for name in names):
            return False
        packages = [folder.joinpath(*parts[:depth]) for depth in range(0 if relative else 1, len(parts) + 1)]
        # IBM's import never runs the packages that hold the tool file. They often import it, so only take them at need.
        inits = [package / "__init__.py" for package in packages if not self._entry.is_relative_to(package)]
        needs_own = not names or not all(members.get(name) for name in names)
        files = [*map(_existing, inits), own if needs_own or not is_package else None, *members.values()]
        self._pending += filter(None, files)
        return True


def _existing(path: Path) -> Path | None:
    return path if path.is_file() else None


def _file_of(module: Path) -> Path | None:
    return _existing(module / "__init__.py") or _existing(module.with_name(module.name + ".py"))
