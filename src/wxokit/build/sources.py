"""A project's Python files, requirements and apps, each read once for a build, however many tools share it."""

import glob
import os
import re
from collections import defaultdict
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from wxokit.project.config import Project
from wxokit.project.documents import shown
from wxokit.project.errors import ProjectError
from wxokit.project.files import walk
from wxokit.project.imports import exported_names, imports_in
from wxokit.project.python_files import declarations, is_passed_over, read_source

from .data import is_private
from .requirements import Requirements

_WORD_IN_QUOTES = re.compile(r"""(?<=["'/\\])[\w.-]+(?=["'/\\{%])""")
_is_importable = re.compile(r"(?:(?!tests?/)[\w-]+/)*(?!test_|conftest|__main__)[\w-]+\.py").fullmatch


class Module:
    """`name` is the one that it is embedded under, and `embedded` is its entry in a built file."""

    def __init__(self, path: Path, root: Path) -> None:
        if not path.resolve().is_relative_to(root):
            raise ProjectError(f"{shown(path)}: links to a file outside the project. Copy that file in.")
        source = read_source(path, compiled=True)
        self.path, self.text, self._root = path, source.text, root
        self.name = embedded_name(path, root)
        self.embedded = embedding(path.relative_to(root).as_posix(), source.text)
        self.imports = list(imports_in(source.tree, dynamic="import_module" in self.text or "__import__" in self.text))
        self.exported = exported_names(source.tree)
        self.declared = declarations(source, root)
        self.is_tool_file = bool(self.declared) and not is_passed_over(path)

    @cached_property
    def quoted(self) -> frozenset[str]:
        """What may be the names of files, folders and modules."""
        return frozenset(_WORD_IN_QUOTES.findall(self.text))

    @cached_property
    def named_files(self) -> list[Path]:
        """The project's files that it may reach from `__file__`, going by the names in its text."""
        above = self.path.parents if "__file__" in self.text else ()
        pending, found = {folder for folder in above if folder.is_relative_to(self._root)}, set()
        while pending:
            folder = pending.pop()
            named = [folder / name for name in self.quoted.intersection(os.listdir(folder))]
            pending |= {path for path in named if path.is_dir() and not path.is_symlink()}
            found |= {path for path in named if path.is_file() and path.resolve().is_relative_to(self._root)}
        return sorted(path for path in found if not is_private(path, self._root))


class Sources:
    def __init__(self, project: Project) -> None:
        self.project = project
        #: The OpenAPI document of each app that has been imported.
        self.apps: dict[str, Any] = {}
        self.module = cache(lambda path: Module(path, project.root))
        self.requirements = cache(Requirements)
        self.loaded_by = cache(self._loaded_by)

    @cached_property
    def folders(self) -> dict[str, set[Path]]:
        """Those that hold Python, by name."""
        found, root = defaultdict(set), self.project.root
        for deepest in {file.parent for file in walk(root, ".py")}:
            for folder in (deepest, *deepest.parents):
                if folder.is_relative_to(root):
                    found[folder.name].add(folder)
        return found

    def _loaded_by(self, folder: Path, module: str, names: tuple[str, ...], start: str | None) -> list[Path] | None:
        """The files that an import from a folder runs, the packages on its way too. None if it finds nothing there."""
        parts = module.split(".") if module else []
        target = folder.joinpath(*parts)
        own = _file_of(target) if parts else _existing(target / "__init__.py")
        members: list[Path | None] = []
        if start is not None:
            members += _modules_below(target, start)
        elif own is None or own.name == "__init__.py":
            names = self.module(own).exported if own and "*" in names else names
            members += [_file_of(target / name) for name in names]
        # A folder with no Python in it, or none of the names asked for, only happens to share the name.
        if own is None and not any(members) and not any((target / name).is_dir() for name in names):
            return None
        packages = [_existing(folder.joinpath(*parts[:depth], "__init__.py")) for depth in range(1, len(parts) + 1)]
        return list(filter(None, [*packages, own, *members]))


def _modules_below(package: Path, start: str) -> list[Path]:
    """Those whose names, from this package, start with this text."""
    found = [path for name in ("*.py", "*/**/*.py") for path in package.glob(glob.escape(start) + name)]
    return sorted(path for path in found if _is_importable(path.relative_to(package).as_posix()))


def _existing(path: Path) -> Path | None:
    return path if os.path.isfile(path) else None


def _file_of(module: Path) -> Path | None:
    return _existing(module / "__init__.py") or _existing(module.with_name(module.name + ".py"))


def embedded_name(path: Path, root: Path) -> str:
    """The dotted name under which a project's file or folder is embedded."""
    parts = list(path.relative_to(root).parts)
    parts[-1] = parts[-1].removesuffix(".py")
    return ".".join(["project", *(part.replace(".", "-") for part in parts if part != "__init__")])


def embedding(path: str, source: str) -> str:
    return f"({path!r}, {literal(source)})"


def literal(source: str) -> str:
    """Source as a string literal that still reads as source."""
    escaped = re.sub(r"\\|'(?='|\Z)", r"\\\g<0>", source)
    return f"'''\\\n{escaped}'''"
