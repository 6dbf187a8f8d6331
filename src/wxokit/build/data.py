"""The data files that a tool declares."""

import glob
import os
import re
from pathlib import Path

from wxokit.project.config import CONFIG_FILE, Project
from wxokit.project.documents import shown
from wxokit.project.errors import ProjectError
from wxokit.project.python_files import is_built

# The platform takes 50 MB zipped. Zipping rarely makes data larger.
MAX_DATA_BYTES = 50_000_000
_PICKLES = (".pkl", ".pickle", ".joblib", ".sav", ".p")
# Pickle's GLOBAL, and since protocol 4 its STACK_GLOBAL, whose second operand may come from the memo.
_PICKLED_CLASS = re.compile(rb"(?s)c([\w.]{1,200})\n[\w.]+\n|\x8c.([\w.]+)\x94(?:\x8c.[\w.]+\x94|h.|j.{4})\x93")


def data_files(project: Project, tool_file: Path) -> list[Path]:
    """What each pattern matches from the project's root or, failing that, from the tool's folder."""
    found: set[Path] = set()
    for pattern in project.settings(tool_file).data:
        where = f"{CONFIG_FILE}: data {pattern!r} of {shown(tool_file)}"
        matches = _matches(project.root, pattern) or _matches(tool_file.parent, pattern)
        for path in matches:
            if not path.is_relative_to(project.root) or not path.resolve().is_relative_to(project.root):
                raise ProjectError(f"{where} reaches outside the project, at {shown(path)}. Copy that file in.")
        kept = [path for path in matches if not is_private(path, project.root) and not _is_output(path, project.root)]
        if not kept:
            why = "only hidden files or secrets, which never travel. Use a connection" if matches else "no file"
            raise ProjectError(f"{where} matches {why}.")
        found.update(kept)
    if sum(path.stat().st_size for path in found) > MAX_DATA_BYTES:
        raise ProjectError(f"{shown(tool_file)}: its data is over the platform's 50 MB. Serve it from a service.")
    return sorted(found)


def pickled_modules(path: Path) -> list[str]:
    """The modules whose classes a pickle names. It is searched, and never loaded."""
    found = _PICKLED_CLASS.findall(path.read_bytes()) if path.suffix.lower() in _PICKLES else []
    return sorted({b"".join(spellings).decode() for spellings in found})


def _matches(folder: Path, pattern: str) -> list[Path]:
    literal = [pattern] if (folder / pattern).exists() else []
    found = []
    for name in literal or glob.glob(pattern, root_dir=folder, recursive=True):
        path = Path(os.path.normpath(folder / name))
        found += [each for each in (path.rglob("*") if path.is_dir() else [path]) if each.is_file()]
    return found


def is_private(path: Path, root: Path) -> bool:
    """Whether a file, or what it links to, is hidden, holds the developer's secrets or is in a virtual environment."""
    for spelling in (path, path.resolve()):
        parts = [part.lower() for part in spelling.relative_to(root).parts]
        if any(part.startswith(".") or part == "__pycache__" for part in parts):
            return True
        if re.search(r"\.env(?:\.|$)|(?:^|\.)secrets(?:\.|$)", parts[-1]):
            return True
    return any((folder / "pyvenv.cfg").exists() for folder in path.parents if folder.is_relative_to(root))


def _is_output(path: Path, root: Path) -> bool:
    """Whether an earlier build wrote this file."""
    return any(is_built(folder / f"{folder.name}.py") for folder in path.parents if folder.is_relative_to(root))
